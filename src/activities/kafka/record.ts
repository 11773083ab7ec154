// What a restart leaves in the cluster for people and for the next roll.
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { RECORD, type RestartRecord } from '../../kafka/record.ts';
import { createEvent } from '../../services/events.ts';
import type { Step } from '../step.ts';
import type { Chosen, Restart } from './batch.ts';

/** Named after the pod's UID, so that a retry adds no second one. Returns a warning if it is not allowed. */
export async function recordEvent(
  { kube, operation: { id, namespace } }: Step,
  { name, uid, reasons }: Restart['batch'][number],
): Promise<string[]> {
  try {
    await createEvent(
      kube,
      { apiVersion: 'v1', kind: 'Pod', namespace, name, uid },
      {
        id: uid,
        type: 'Normal',
        action: 'Restart',
        reason: 'PawlRestart',
        message: `Restarted by the operation ${id}: ${reasons.join(', ')}`,
        reporter: id,
      },
    );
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
