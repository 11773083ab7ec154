// Reads an operation's history, and asks its cluster and registry whether that has been overtaken.
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import { expectSameCluster } from '../activities/cluster-identity.ts';
import { classify } from '../activities/faults.ts';
import { type Course, whyCleanupIsOutdated, whyInstallIsOutdated } from '../activities/olm/outdated.ts';
import type { Clusters } from '../clients/kube/clientset.ts';
import { PawlError } from '../operations/failure.ts';
import { cleanup, runBundle, upgradeBundle } from '../operations/kinds.ts';
import type { Memo } from '../operations/progress.ts';
import type { StepCall, StepReturn } from '../operations/protocol.ts';
import { SigningCodec } from '../operations/signing-codec.ts';
import type { Keyed } from './key-store.ts';

const CHECKS = {
  [runBundle.name]: whyInstallIsOutdated,
  [upgradeBundle.name]: whyInstallIsOutdated,
  [cleanup.name]: whyCleanupIsOutdated,
};

export async function whyOutdated(
  temporal: Keyed,
  clusters: Clusters,
  { operation }: Memo,
): Promise<string | undefined> {
  const check = CHECKS[operation.kind];
  if (!check) return undefined;
  try {
    const place = { kube: clusters(operation.context), namespace: operation.namespace, operation };
    const course = await courseOf(temporal, operation.id);
    await expectSameCluster(place, course.cluster);
    return await check(place, course);
  } catch (error) {
    const { type, message, object } = classify(error, { failFast: true }).failure;
    throw new PawlError(type, `cannot tell whether ${operation.id} is outdated: ${message}`, {
      object,
      nextStep: `Run the command again, go on with that operation as it is with "pawl ops resume ${operation.id}", or end it with "pawl ops cancel ${operation.id}"`,
    });
  }
}

/** It leaves out steps that no worker has signed, as their arguments say what pawl would pull. */
async function courseOf({ client, key, namespace }: Keyed, id: string): Promise<Course & { cluster?: string }> {
  const events = (await client.workflow.getHandle(id).fetchHistory()).events ?? [];
  const isInherited = key.inherits(events[0]?.workflowExecutionStartedEventAttributes?.originalExecutionRunId ?? '');
  const decode = async (activityId: string, payloads: Payload[] | null | undefined) => {
    const context = { type: 'activity', namespace, workflowId: id, activityId, isLocal: false } as const;
    const decoded = await new SigningCodec(key, 'activity').decode(payloads ?? [], context);
    const values = decoded.map((payload) => defaultPayloadConverter.fromPayload<unknown>(payload));
    return isInherited || (values[0] as Pick<StepCall, 'signed'> | null | undefined)?.signed ? values : [];
  };
  const steps = new Map<string, { name: string; activityId: string }>();
  let cluster: string | undefined;
  const [begun, done]: [Record<string, unknown>, Record<string, unknown>] = [{}, {}];
  for (const event of events) {
    const { activityTaskScheduledEventAttributes: scheduled, activityTaskCompletedEventAttributes: completed } = event;
    if (scheduled) {
      const step = { name: scheduled.activityType?.name ?? '', activityId: scheduled.activityId ?? '' };
      const [, args] = await decode(step.activityId, scheduled.input?.payloads);
      if (!args) continue;
      steps.set(String(event.eventId), step);
      begun[step.name] = args;
    }
    const step = steps.get(String(completed?.scheduledEventId));
    const [returned] = (
      step ? await decode(step.activityId, completed?.result?.payloads) : []
    ) as StepReturn<unknown>[];
    if (!step || !returned || !('done' in returned)) continue;
    done[step.name] = returned.done;
    cluster ??= returned.cluster;
  }
  const last = events.at(-1);
  const hasFailed = last?.workflowExecutionFailedEventAttributes ?? last?.workflowExecutionTerminatedEventAttributes;
  return {
    state: last?.workflowExecutionCompletedEventAttributes ? 'succeeded' : hasFailed ? 'failed' : 'open',
    begun,
    done,
    cluster,
  };
}
