// Reads what a run of an operation has done from its history, without replaying it.
import { defaultPayloadConverter, mapFromPayloads, type Payload, type SerializationContext } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import type { Failure } from '../operations/failure.ts';
import type { Key } from '../operations/key.ts';
import type { Memo } from '../operations/progress.ts';
import type { OperationInput, StepCall, StepReturn } from '../operations/protocol.ts';
import type { CommonRequest } from '../operations/request.ts';
import { SigningCodec } from '../operations/signing-codec.ts';

export type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

export interface PastStep {
  readonly name: string;
  readonly call: StepCall;
  readonly args: Readonly<Record<string, unknown>>;
  /** As it was when the step began. */
  readonly memo: Partial<Memo>;
  returned?: StepReturn<Readonly<Record<string, unknown>>>;
  failure?: Failure;
}

export interface PastSignal {
  readonly name: string;
  readonly data: readonly unknown[];
  /** Whether a workflow task has been completed since it came. */
  readonly isRead: boolean;
}

/** A field named `signed` is in it only where the key's signature holds. */
export interface Past {
  readonly input: OperationInput<CommonRequest>;
  readonly steps: readonly PastStep[];
  readonly signals: readonly PastSignal[];
  /** Each state that the memo has had. */
  readonly memos: readonly Partial<Memo>[];
}

export async function readHistory(
  events: readonly HistoryEvent[],
  { key, namespace, workflowId }: { key: Key; namespace: string; workflowId: string },
): Promise<Past> {
  const decode = async (payloads: Payload[] | null | undefined, activityId?: string) => {
    const context: SerializationContext =
      activityId === undefined
        ? { type: 'workflow', namespace, workflowId }
        : { type: 'activity', namespace, workflowId, activityId, isLocal: false };
    const decoded = await new SigningCodec(key, 'workflow').decode(payloads ?? [], context);
    return decoded.map((payload) => defaultPayloadConverter.fromPayload<unknown>(payload));
  };
  const started = events[0]?.workflowExecutionStartedEventAttributes;
  const memos: Partial<Memo>[] = [{ ...mapFromPayloads(defaultPayloadConverter, started?.memo?.fields) }];
  const steps = new Map<string, PastStep & { activityId: string }>();
  const signals: PastSignal[] = [];
  const lastTask = events.findLastIndex((event) => event.workflowTaskCompletedEventAttributes);

  for (const [index, event] of events.entries()) {
    const { activityTaskScheduledEventAttributes: scheduled, workflowExecutionSignaledEventAttributes: signal } = event;
    const { activityTaskCompletedEventAttributes: completed, activityTaskFailedEventAttributes: failed } = event;
    const upserted = event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields;
    const step = steps.get(String((completed ?? failed)?.scheduledEventId));
    if (upserted) memos.push({ ...memos.at(-1), ...mapFromPayloads(defaultPayloadConverter, upserted) });
    if (signal)
      signals.push({
        name: signal.signalName ?? '',
        data: await decode(signal.input?.payloads),
        isRead: index < lastTask,
      });
    if (step && completed)
      [step.returned] = (await decode(completed.result?.payloads, step.activityId)) as [PastStep['returned']];
    if (step && failed)
      [step.failure] = (await decode(failed.failure?.applicationFailureInfo?.details?.payloads, step.activityId)) as [
        Failure?,
      ];
    if (!scheduled) continue;
    const activityId = scheduled.activityId ?? '';
    const [call, args] = (await decode(scheduled.input?.payloads, activityId)) as [StepCall?, PastStep['args']?];
    const name = scheduled.activityType?.name ?? '';
    if (call && args) steps.set(String(event.eventId), { name, activityId, call, args, memo: memos.at(-1) ?? {} });
  }
  const [input] = (await decode(started?.input?.payloads)) as [Past['input']];
  return { input, steps: [...steps.values()], signals, memos };
}
