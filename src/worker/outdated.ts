// Reads an operation's history, and asks its cluster and registry whether that has been overtaken.
import type { Client } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { expectSameCluster } from '../activities/cluster-identity.ts';
import { classify } from '../activities/faults.ts';
import { type Course, whyCleanupIsOutdated, whyInstallIsOutdated } from '../activities/olm/outdated.ts';
import type { Clusters } from '../clients/kube/clientset.ts';
import { PawlError } from '../operation/failure.ts';
import { cleanup, runBundle, upgradeBundle } from '../operation/kinds.ts';
import type { Memo } from '../operation/progress.ts';
import type { StepReturn } from '../operation/protocol.ts';

const CHECKS = {
  [runBundle.name]: whyInstallIsOutdated,
  [upgradeBundle.name]: whyInstallIsOutdated,
  [cleanup.name]: whyCleanupIsOutdated,
};

export async function whyOutdated(
  client: Client,
  clusters: Clusters,
  { operation }: Memo,
): Promise<string | undefined> {
  const check = CHECKS[operation.kind];
  if (!check) return undefined;
  try {
    const place = { kube: clusters(operation.context), operation };
    const course = await courseOf(client, operation.id);
    await expectSameCluster(place, course.cluster);
    return await check(place, course);
  } catch (error) {
    const { type, message, object } = classify(error, { impatient: true }).failure;
    throw new PawlError(type, `cannot tell whether ${operation.id} is outdated: ${message}`, {
      object,
      nextStep: `Run the command again, go on with that operation as it is with "pawl ops resume ${operation.id}", or end it with "pawl ops cancel ${operation.id}"`,
    });
  }
}

async function courseOf(client: Client, id: string): Promise<Course & { cluster?: string }> {
  const events = (await client.workflow.getHandle(id).fetchHistory()).events ?? [];
  const names = new Map<string, string>();
  let cluster: string | undefined;
  const [begun, done]: [Record<string, unknown>, Record<string, unknown>] = [{}, {}];
  for (const event of events) {
    const { activityTaskScheduledEventAttributes: scheduled, activityTaskCompletedEventAttributes: completed } = event;
    const [args, result] = [scheduled?.input?.payloads?.[1], completed?.result?.payloads?.[0]];
    if (args) {
      const name = scheduled?.activityType?.name ?? '';
      names.set(String(event.eventId), name);
      begun[name] = defaultPayloadConverter.fromPayload(args);
    }
    const returned = result && defaultPayloadConverter.fromPayload<StepReturn<unknown>>(result);
    if (!returned || !('done' in returned)) continue;
    done[names.get(String(completed?.scheduledEventId)) ?? ''] = returned.done;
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
