import type { Pod } from '../clients/kube/apis/core-v1.ts';
import { assignmentsIn } from './assignments.ts';
import { isHostOf } from './container.ts';
import { type Answer, answersIn, quorumIn, registeredIn, type Snapshot } from './snapshot.ts';

/**
 * Stands in for the answer of a controller that has just shown a sign of life, but for which there are no
 * credentials. The quorum's address for a voter tells which node the pod is. A broker is never vouched for.
 */
export function vouchFor(pod: Pod, snapshot: Snapshot): Answer | undefined {
  const quorum = quorumIn(snapshot);
  const answers = answersIn(snapshot);
  const nodeId = quorum?.addresses.find(({ host }) => isHostOf(host, pod))?.id;
  const [source] = answers;
  if (nodeId === undefined || !source || !quorum?.voters.some(({ id }) => id === nodeId)) return undefined;
  if (registeredIn(snapshot).has(nodeId) || assignmentsIn(snapshot).has(nodeId)) return undefined;
  if (answers.some(({ identity }) => identity.nodeId === nodeId)) return undefined;
  const { clusterId, fetchTimeoutMs } = source.identity;
  return { identity: { clusterId, nodeId, broker: false, controller: true, fetchTimeoutMs, directories: [] } };
}
