// How one run of a workflow hands an operation to the next, which bounds its history.
import { defaultPayloadConverter, RawValue } from '@temporalio/common';
import { makeContinueAsNewFunc, workflowInfo } from '@temporalio/workflow';
import type * as activities from '../../activities/runtime.ts';
import { PawlError } from '../../operations/failure.ts';
import { SIGNATURE } from '../../operations/protocol.ts';
import { resultKey } from '../../operations/record.ts';
import type { Runtime } from './op.ts';
import { Interrupted } from './runner.ts';
import { stepsOf } from './step-name.ts';

const { signRecord } = stepsOf<typeof activities>();

/** Returns only if a cancel has come meanwhile. */
export async function continueAsNew({ input, record, runner, reporter, lock }: Runtime): Promise<void> {
  // A plan that is made again may not borrow what this one has.
  if (!record.hasWritten) await lock.release();
  const { progress } = reporter.memo;
  const next = { operation: input.operation, request: input.request, digestScope: input.digestScope, carried: record };
  while (!record.cancelled) {
    const sent = JSON.stringify(record);
    const signing = await runner.run(signRecord, 'hand over to a new run', next, { limit: 'none' });
    // A signal that came meanwhile has changed the record.
    if (JSON.stringify(record) !== sent) continue;
    if (progress) reporter.show(progress);
    const { metadata, data } = defaultPayloadConverter.toPayload({ ...next, signed: signing.terms });
    const payload = { metadata: { ...metadata, [SIGNATURE]: Uint8Array.from(signing.signature) }, data };
    await makeContinueAsNewFunc<(input: RawValue) => Promise<never>>({
      memo: { ...reporter.memo, createTime: new Date(record.createTimeMs).toISOString() },
      typedSearchAttributes: workflowInfo()
        .typedSearchAttributes.getAll()
        .filter(({ key }) => key.name.startsWith('Pawl')),
    })(RawValue.fromPayload(payload));
  }
}

/** Takes up what the earlier run left under way. */
export async function takeOver(runtime: Runtime): Promise<void> {
  const { record, runner, journal } = runtime;
  const { undoing, pending } = record;
  if (undoing) runtime.inherited = new PawlError(undoing.type, undoing.message, undoing);
  if (!pending) return;
  // It may have deleted a pod, which no pause or cancel may leave unwatched.
  const { name, summary, args, calendar } = pending;
  try {
    journal.finish(resultKey(name), await runner.run(name, summary, args, { calendar, isResumed: true }));
  } catch (error) {
    if (error instanceof PawlError)
      Object.assign(runtime, { inherited: error, underWay: { key: resultKey(name), args } });
    else if (!(error instanceof Interrupted)) throw error;
  }
  record.pending = undefined;
}
