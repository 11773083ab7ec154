import { ApplicationFailure, CancelledFailure, proxyActivities } from '@temporalio/workflow';
import { describeFailure, PawlError } from '../../operations/failure.ts';
import { FinalFailure } from './errors.ts';
import type { Runtime } from './op.ts';

const { cancelOwnRun } = proxyActivities<{ cancelOwnRun(this: void): Promise<void> }>({
  startToCloseTimeout: '5s',
  retry: { maximumInterval: '1s' },
  summary: 'end as cancelled',
});

/** Gives back what the operation holds, publishes its failure, and returns what the workflow must throw. */
export async function endAs(runtime: Runtime, error: PawlError): Promise<Error> {
  const { lock, controls, reporter } = runtime;
  let failure = runtime.explain(error);
  try {
    await lock.release();
  } catch (second) {
    if (!(second instanceof PawlError)) throw second;
    // What could not be given back needs a person, so it must not be lost behind the first failure.
    if (!(second instanceof FinalFailure))
      failure = { ...failure, nextStep: `${failure.nextStep}. Also, ${second.message}` };
  }

  const isCancelled = failure.type === 'CANCELLED';
  if (isCancelled) await controls.cancelInTemporal(cancelOwnRun);
  reporter.show({ state: isCancelled ? 'CANCELLED' : 'FAILED', failure });
  if (isCancelled) return new CancelledFailure(describeFailure(failure));
  const thrown = ApplicationFailure.nonRetryable(describeFailure(failure), failure.type, failure);
  thrown.stack = '';
  return thrown;
}
