import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure } from '@temporalio/activity';
import { describeFailure, type Failure } from '../operations/failure.ts';
import { NOT_ADMITTED, type StepCall, type StepReturn } from '../operations/protocol.ts';
import { type AdmittedRuns, NotAdmitted } from './admitted-runs.ts';
import { expectAdmitted, expectCreatorsRights } from './authorize.ts';
import { identityOf } from './cluster-identity.ts';
import type { StepDefinition } from './define-step.ts';
import type { Deps } from './deps.ts';
import { classify } from './faults.ts';
import { Step, Stop } from './step.ts';

const RETRY_PAUSE_MS = 1000;

/** Makes a Temporal activity of a step's body: the one place where errors become retries, stops or failures. */
export function asActivity<Args, Result>(
  deps: Deps,
  runs: AdmittedRuns,
  name: string,
  { body, disruptive, ignoresHolds, keepsEncrypted }: StepDefinition<Args, Result>,
) {
  return async (call: StepCall, args: Args): Promise<StepReturn<Result>> => {
    const startedMs = performance.now();
    const step = new Step(deps, disruptive ? call : { ...call, calendar: undefined });
    if (ignoresHolds) step.commit();
    let ending: 'done' | 'stopped' | 'retried' | 'failed' = 'retried';
    try {
      const run = async () => {
        await expectAdmitted(step, call, runs);
        await step.checkCluster();
        if (call.failFast) await expectCreatorsRights(step);
        return body(step, keepsEncrypted ? args : deps.key.decrypt(args, call.operation));
      };
      const done = await run().catch((error: unknown) => handle(error, step, call));
      // Without it, the operation only cannot move to a worker that has another address for the cluster.
      const cluster = call.cluster === undefined ? await identityOf(step).catch(() => undefined) : undefined;
      ending = 'done';
      step.log.info('done');
      return { done, cluster, spentMs: step.spentMs, signed: true };
    } catch (error) {
      if (error instanceof ApplicationFailure && error.nonRetryable) ending = 'failed';
      if (!(error instanceof Stop)) throw error;
      ending = 'stopped';
      step.log.info({ reason: error.reason }, 'stopped');
      return { stopped: error.reason, blocker: step.blocker, spentMs: step.spentMs, signed: true };
    } finally {
      await step.close();
      deps.meter.attemptEnded(call.operation, name, ending, (performance.now() - startedMs) / 1000);
    }
  };
}

async function handle(error: unknown, step: Step, call: StepCall): Promise<never> {
  if (error instanceof Stop) throw error;
  if (error instanceof NotAdmitted) {
    step.log.error({ failure: error.failure }, 'refused');
    throw temporalFailure(error.failure, true, NOT_ADMITTED);
  }
  // Not Temporal's own cancellation failure, after which the step would not be tried again.
  if (step.isAbandoned)
    throw temporalFailure(
      { type: 'UNREACHABLE', message: 'the worker gave up this attempt', nextStep: 'Another takes over' },
      false,
    );

  // Nobody waits for the answer of a schedule's run, and the schedule will not start another in this opening.
  const failFast = call.failFast && Date.now() >= (step.run?.terms?.openingEndMs ?? 0);
  const { failure: found, patienceMs } = classify(error, { ...call, failFast });
  const failure = { ...found, message: step.withoutLiterals(found.message) };
  const stack =
    failure.type === 'INTERNAL' && error instanceof Error ? { stack: step.withoutLiterals(error.stack ?? '') } : {};
  if (patienceMs === 0 || (await step.noteError(failure.message, patienceMs)) >= patienceMs) {
    step.log.error({ failure, ...stack }, 'failed');
    throw temporalFailure(failure, true);
  }
  step.log.warn({ failure, ...stack }, 'will retry');
  // Pausing here, and not in Temporal's backoff, makes the time count towards the timeout and the patience.
  await sleep(RETRY_PAUSE_MS);
  if (call.failFast && patienceMs === Infinity && step.run?.terms?.openingEndMs) step.restartClock();
  step.checkTimeout();
  if (step.mayStopBlind) {
    await step.checkStop(0).catch((reason: unknown) => {
      if (reason instanceof Stop) throw reason;
    });
  }
  throw temporalFailure(failure, false);
}

/** On-call reads this in the history, so it is a cause and a next step, with no stack. */
function temporalFailure(failure: Failure, nonRetryable: boolean, type: string = failure.type): ApplicationFailure {
  const error = ApplicationFailure.create({
    message: describeFailure(failure),
    type,
    nonRetryable,
    // A signed failure that is only to be retried could be sent again as a final one.
    details: nonRetryable ? [failure, { signed: true }] : [failure],
  });
  error.stack = '';
  return error;
}
