// What a restart leaves in the cluster for people and for the next roll.
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { Event } from '../../clients/kube/apis/events-v1.ts';
import { microTime } from '../../clients/kube/meta.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { RECORD, type RestartRecord } from '../../kafka/record.ts';
import { clip, oneLine } from '../../operations/text.ts';
import type { Step } from '../step.ts';
import type { Chosen, Restart } from './batch.ts';

/** Named after the pod's UID, so that a retry adds no second one. Returns a warning if it is not allowed. */
export async function recordEvent(
  { kube, operation: { id, namespace } }: Step,
  { name, uid, reasons }: Restart['batch'][number],
): Promise<string[]> {
  try {
    await kube.resource(Event, namespace).create({
      metadata: { name: `${name.slice(0, 200)}.pawl-${uid}` },
      eventTime: microTime(),
      type: 'Normal',
      action: 'Restart',
      reason: 'PawlRestart',
      note: clip(oneLine(`Restarted by the operation ${id}: ${reasons.join(', ')}`), 1000),
      regarding: { apiVersion: 'v1', kind: 'Pod', namespace, name, uid },
      reportingController: 'pawl.dev/pawl',
      reportingInstance: id.slice(0, 128),
    });
  } catch (error) {
    if (hasStatus(error, 403, 404, 422)) return [`no Event records the restarts: ${(error as Error).message}`];
    if (!hasStatus(error, 409)) throw error;
  }
  return [];
}

/** Written as soon as the replacement exists, since one that never starts needs it most. */
export async function recordOnReplacement(
  step: Step,
  { metadata }: Pod,
  { nodeId, mounts }: Chosen,
  clusterId: string,
): Promise<void> {
  const record: RestartRecord = { operation: step.operation.id, clusterId, nodeId, mounts };
  const patch = { metadata: { uid: metadata.uid, annotations: { [RECORD]: JSON.stringify(record) } } };
  try {
    await step.kube.resource(Pod, step.namespace).patch(metadata.name, patch);
  } catch (error) {
    if (!hasStatus(error, 404, 409, 422)) throw error;
  }
}
