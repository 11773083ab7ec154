// The part of every operation that knows about locks, holds, progress and failure.
import { ActivityFailure, ApplicationFailure, CancellationScope } from '@temporalio/workflow';
import type { Blocker } from '../operations/blocker.ts';
import { durationMs } from '../operations/duration.ts';
import { describeFailure, type Failure, failureOf, isFailureType, PawlError } from '../operations/failure.ts';
import type { OperationContext } from '../operations/progress.ts';
import type { OperationInput } from '../operations/protocol.ts';
import type { CommonRequest } from '../operations/request.ts';
import { Admission } from './admission.ts';
import { Controls } from './controls.ts';
import { Reporter } from './reporter.ts';
import { Interruption, Steps, Untrusted } from './steps.ts';

export interface Planned<Plan> {
  readonly plan: Plan;
  /** The Lease, in the operation's namespace, to hold while running. */
  readonly lock: string;
  /** With this, the plan is shown and the operation fails. */
  readonly refusal?: Failure;
  /** What an approval is bound to beside the plan. */
  readonly basis?: string;
  /** There is nothing to do, so nothing to approve or to wait for. */
  readonly isIdle?: boolean;
  readonly clusterWindows?: readonly string[];
}

/** One run of a kind of operation. After a hold, both methods are called again and must not repeat what is done. */
export interface Procedure<Plan, Result> {
  /** Reads only. */
  plan(): Promise<Planned<Plan>>;
  run(plan: Plan): Promise<Result>;
  /** Gives back what `run` has taken, before every hold and every end, and while the lock is still held. */
  handBack?(): Promise<void>;
  /** Asked after a failure or a timeout. What it returns runs under the lock, and says what it has undone. */
  undo?(): (() => Promise<string>) | undefined;
  /** What a person should know and do when the operation is cancelled or times out just now. */
  adviceOnStopping(blocker: Blocker | undefined): string;
  /** What to add to the next step of any other failure. */
  adviceOnFailing?(failure: Failure): string | undefined;
}

export type Op = Pick<Steps, 'run' | 'runRegardless' | 'stopForApproval' | 'mustFinish'>;

export function defineOperation<Request extends CommonRequest, Plan extends object, Result extends object>(
  begin: (request: Request, op: Op, operation: OperationContext) => Procedure<Plan, Result>,
): (input: OperationInput<Request>) => Promise<Plan | Result> {
  return (input) => {
    const reporter = new Reporter();
    const controls = new Controls((wish, action) => reporter.showWish(wish, action), input?.signed);
    // Temporal's own cancellation would abandon a deleted pod, so it reaches the steps only as a cancel signal does.
    return CancellationScope.nonCancellable(async () => {
      try {
        const { operation, request } = input;
        const steps = new Steps(input, controls, reporter);
        const outcome = await drive(begin(request, steps, operation), { ...input, steps, controls, reporter });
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

/** A short timeout is often what made the operation fail. */
const MIN_UNDO_MS = 120_000;

interface Shell extends OperationInput<CommonRequest> {
  readonly steps: Steps;
  readonly controls: Controls;
  readonly reporter: Reporter;
}

/** Holds the lock no longer than it works, so that every hold and every end is without it. */
async function drive<Plan extends object, Result extends object>(
  procedure: Procedure<Plan, Result>,
  shell: Shell,
): Promise<Plan | Result> {
  const { request, steps, controls, reporter } = shell;
  const admission = new Admission(shell, steps, controls, reporter);
  const makePlan = async () => {
    const planned = await procedure.plan();
    steps.failFast = false;
    reporter.note({ plan: planned.plan });
    if (planned.refusal) throw new PawlError(planned.refusal.type, planned.refusal.message, planned.refusal);
    return planned;
  };
  let undoing: { failure: Failure; undo: () => Promise<string> } | undefined;

  const runOrUndo = async (plan: Plan): Promise<Result> => {
    try {
      if (!undoing) return await procedure.run(plan);
    } catch (error) {
      if (error instanceof Untrusted) throw error;
      const failure = endingOf(error, procedure, shell);
      // What a later operation has made is not this one's to undo.
      const undo = failure && !['CANCELLED', 'SUPERSEDED'].includes(failure.type) ? procedure.undo?.() : undefined;
      if (!failure || !undo) throw error;
      undoing = {
        failure:
          error instanceof Interruption
            ? { ...failure, nextStep: 'Remove the cause, or allow a longer timeout' }
            : failure,
        undo,
      };
      reporter.finishStep('give up', failure.message);
      steps.mustFinish = true;
      steps.allow(Math.max(durationMs(request.timeout), MIN_UNDO_MS));
    }
    const { type, message, object, nextStep } = undoing.failure;
    throw new Undone({ type, message, object, nextStep: `${await undoing.undo()}. ${nextStep}` });
  };

  for (;;) {
    try {
      let planned = await makePlan();
      const { lock } = planned;
      if (request.dryRun) return await admission.rehearse(planned).then(() => planned.plan);
      if (!steps.mustFinish && !(await admission.admit(planned))) continue;
      try {
        // Whoever had the lock may have changed what the plan saw, and the window may have closed.
        if (await steps.acquire(lock)) {
          planned = await makePlan();
          if (
            !steps.mustFinish &&
            (admission.lacksApproval(planned) || (!planned.isIdle && (await admission.closure())))
          )
            continue;
        }
        admission.ranWith = planned.basis;
        const result = await runOrUndo(planned.plan);
        reporter.note({ result });
        return result;
      } finally {
        await (procedure.handBack?.() ?? Promise.resolve()).finally(() => steps.release(lock));
      }
    } catch (error) {
      if (error instanceof Undone || error instanceof Untrusted) throw error;
      const ending = endingOf(error, procedure, shell);
      if (ending && undoing) {
        const nextStep = `The rollback did not finish either: ${ending.message}. ${ending.nextStep}`;
        throw new PawlError(undoing.failure.type, undoing.failure.message, {
          object: undoing.failure.object,
          nextStep,
        });
      }
      if (ending) throw new PawlError(ending.type, ending.message, ending);
      const { reason, summary } = error as Interruption;
      if (reason === 'overtaken') reporter.finishStep(summary, 'the lock was lost, so the operation queues again');
      if (reason === 'window-closed') reporter.finishStep(summary, 'not begun, as the window has closed');
      await controls.hold((held) => reporter.show({ state: 'PAUSED', step: summary, blocker: held }));
    }
  }
}

/** The original failure, once its rollback is through. */
class Undone extends PawlError {
  constructor(failure: Failure) {
    super(failure.type, failure.message, failure);
  }
}

/** The failure with which an error ends the operation. Undefined if it only makes it hold or queue. */
function endingOf(
  error: unknown,
  procedure: Procedure<unknown, unknown>,
  { request, controls }: Shell,
): Failure | undefined {
  if (!(error instanceof Interruption)) {
    const failure = failureIn(error);
    const advice = procedure.adviceOnFailing?.(failure);
    return advice ? { ...failure, nextStep: `${failure.nextStep}. ${advice}` } : failure;
  }
  const { reason, summary, blocker } = error;
  const nextStep = procedure.adviceOnStopping(blocker);
  if (reason === 'cancelled' || reason === 'abandoned')
    return { type: 'CANCELLED', message: controls.cancelMessage, nextStep };
  if (reason !== 'timed-out') return undefined;
  const where = blocker ? `at "${summary}": ${blocker.message}` : `before "${summary}"`;
  return {
    type: 'TIMED_OUT',
    message: `the timeout of ${request.timeout} passed ${where}`,
    object: blocker?.object,
    nextStep,
  };
}

function failureIn(error: unknown): Failure {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  if (cause instanceof ApplicationFailure && isFailureType(cause.type) && cause.details?.[0]) {
    return cause.details[0] as Failure;
  }
  return failureOf(cause);
}
