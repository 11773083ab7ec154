// The part of every operation that knows about locks, holds, progress and failure.
import { ActivityFailure, ApplicationFailure, CancellationScope } from '@temporalio/workflow';
import { durationMs } from '../operation/duration.ts';
import { describeFailure, type Failure, failureOf, isFailureType, PawlError } from '../operation/failure.ts';
import type { Blocker } from '../operation/progress.ts';
import type { OperationInput } from '../operation/protocol.ts';
import type { CommonRequest } from '../operation/request.ts';
import { Controls } from './controls.ts';
import { Reporter } from './reporter.ts';
import { Interruption, Steps } from './steps.ts';

/** One run of a kind of operation. After a hold, both methods are called again and must not repeat what is done. */
export interface Procedure<Plan, Result> {
  /** Reads only. `lock` names the Lease, in the operation's namespace, to hold while running. */
  plan(): Promise<{ plan: Plan; lock: string }>;
  run(plan: Plan): Promise<Result>;
  /** What a person should know and do when the operation is cancelled or times out just now. */
  adviceOnStopping(blocker: Blocker | undefined): string;
}

export type Op = Pick<Steps, 'run'>;

export function defineOperation<Request extends CommonRequest, Plan extends object, Result extends object>(
  begin: (request: Request, op: Op) => Procedure<Plan, Result>,
): (input: OperationInput<Request>) => Promise<Plan | Result> {
  return (input) => {
    const controls = new Controls();
    const reporter = new Reporter();
    // Temporal's own cancellation would abandon a deleted pod, so it reaches the steps only as a cancel signal does.
    return CancellationScope.nonCancellable(async () => {
      try {
        const { operation, request } = input;
        const steps = new Steps(operation, durationMs(request.timeout), controls, reporter);
        const outcome = await drive(begin(request, steps), { request, steps, controls, reporter });
        reporter.show({ state: 'SUCCEEDED' });
        return outcome;
      } catch (error) {
        const failure = failureIn(error);
        reporter.show({ state: failure.type === 'CANCELLED' ? 'CANCELLED' : 'FAILED', failure });
        const thrown = ApplicationFailure.nonRetryable(describeFailure(failure), failure.type, failure);
        thrown.stack = '';
        throw thrown;
      }
    });
  };
}

interface Shell {
  readonly request: CommonRequest;
  readonly steps: Steps;
  readonly controls: Controls;
  readonly reporter: Reporter;
}

async function drive<Plan extends object, Result extends object>(
  procedure: Procedure<Plan, Result>,
  shell: Shell,
): Promise<Plan | Result> {
  const { request, controls, reporter } = shell;
  for (;;) {
    try {
      return await planAndRun(procedure, shell);
    } catch (error) {
      if (!(error instanceof Interruption)) throw error;
      const { reason, summary, blocker } = error;
      if (reason === 'cancelled') {
        throw new PawlError('CANCELLED', controls.cancelMessage, { nextStep: procedure.adviceOnStopping(blocker) });
      }
      if (reason === 'timed-out') {
        const where = blocker ? `at "${summary}": ${blocker.message}` : `before "${summary}"`;
        throw new PawlError('TIMED_OUT', `the timeout of ${request.timeout} passed ${where}`, {
          object: blocker?.object,
          nextStep: procedure.adviceOnStopping(blocker),
        });
      }
      if (reason === 'overtaken') reporter.finishStep(summary, 'the lock was lost, so the operation queues again');
      await controls.hold((held) => reporter.show({ state: 'PAUSED', step: summary, blocker: held }));
    }
  }
}

/** Holds the lock no longer than it runs, so every hold and every end is without it. */
async function planAndRun<Plan extends object, Result extends object>(
  procedure: Procedure<Plan, Result>,
  { request, steps, reporter }: Shell,
): Promise<Plan | Result> {
  const makePlan = async () => {
    const planned = await procedure.plan();
    steps.impatient = false;
    reporter.note({ plan: planned.plan });
    return planned;
  };

  const { plan, lock } = await makePlan();
  if (request.dryRun) return plan;
  try {
    const waited = await steps.acquire(lock);
    // Whoever had the lock may have changed what the plan saw.
    const result = await procedure.run(waited ? (await makePlan()).plan : plan);
    reporter.note({ result });
    return result;
  } finally {
    await steps.release(lock);
  }
}

function failureIn(error: unknown): Failure {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  if (cause instanceof ApplicationFailure && isFailureType(cause.type) && cause.details?.[0]) {
    return cause.details[0] as Failure;
  }
  return failureOf(cause);
}
