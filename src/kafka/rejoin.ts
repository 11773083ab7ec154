import type { Partition } from '../clients/kafka/answers.ts';
import type { Pod } from '../clients/kube/apis/core-v1.ts';
import { topicsOf } from './assignments.ts';
import { kafkaContainer } from './container.ts';
import { formatList } from './format-list.ts';
import { answersIn, isFollowing, nodeOf, quorumIn, registeredIn, type Snapshot, troubleOf } from './snapshot.ts';

const RECOVERY_SIGN_MS = 10_000;

/**
 * Why a replacement has not rejoined, with the number of partitions that it is behind on; undefined once it has.
 * `sinceMs` is the leader's time at some moment after the old process was gone, so that the old one's last fetch
 * cannot pass for the new one's.
 */
export function rejoinWait(
  snapshot: Snapshot,
  pod: string,
  sinceMs: number | undefined,
): { message: string; behind?: number } | undefined {
  const node = nodeOf(snapshot, pod);
  const trouble = troubleOf(node);
  if (trouble || !node.answer) return { message: trouble ?? '' };
  const { identity, brokers, metadata } = node.answer;

  // Only its own word counts. Its peers may still list the old process as in sync.
  if (identity.broker) {
    if (!metadata || !brokers?.some(({ id }) => id === identity.nodeId))
      return { message: `${pod} has not registered with the controller yet` };
    const behind = metadata.partitions.filter(
      ({ replicas, isr }) => replicas.includes(identity.nodeId) && !isr.includes(identity.nodeId),
    );
    const topics = [...new Set([...topicsOf(behind), ...metadata.unreadableTopics])];
    if (topics.length > 0)
      return { message: `${pod} is not yet in sync for ${formatList(topics)}`, behind: behind.length };
  }
  if (identity.controller) {
    const quorum = quorumIn(snapshot);
    if (!quorum) return { message: 'no leader of the controller quorum answers' };
    const voter = quorum.voters.find(({ id }) => id === identity.nodeId);
    const caughtUp = !voter || voter.id === quorum.leader || (sinceMs !== undefined && voter.lastCaughtUpMs > sinceMs);
    if (!caughtUp) return { message: `${pod} has not yet caught up with the controller quorum` };
  }
  return undefined;
}

/** Kafka may unfence a broker before it knows the broker's new directory, and then elects it only when it is asked to. */
export function leaderlessSoleReplicas(snapshot: Snapshot, pod: string): Partition[] {
  const { identity, metadata } = nodeOf(snapshot, pod).answer ?? {};
  return (metadata?.partitions ?? []).filter(
    ({ leader, replicas }) => leader < 0 && replicas.length === 1 && replicas[0] === identity?.nodeId,
  );
}

/**
 * A broker follows the metadata log from its start, but serves and is unfenced only once its logs are loaded.
 * Where no leader can tell, a process that runs and has never crashed gets the benefit of the doubt.
 */
export function isRecovering(
  snapshot: Snapshot,
  pod: Pod,
  { nodeId, container }: { nodeId?: number; container?: string },
): boolean {
  const status = pod.status.containerStatuses.find(({ name }) => name === kafkaContainer(pod.spec, container)?.name);
  if (!status?.state.running || nodeOf(snapshot, pod.metadata.name).answer) return false;
  if (nodeId === undefined) return status.restartCount === 0;
  return (
    !registeredIn(snapshot).has(nodeId) &&
    (isFollowing(snapshot, nodeId, RECOVERY_SIGN_MS) ?? status.restartCount === 0)
  );
}

/**
 * Partitions that `pod` sees led by another than their preferred replica, unless that one is about to restart, or
 * may be among the pods that are down. Only those whose preferred replica has just answered and is in sync are `electable`.
 */
export function misplacedLeaders(
  snapshot: Snapshot,
  pod: string,
  laterIds: readonly number[],
): { all: Partition[]; electable: Partition[] } {
  const answering = new Set(answersIn(snapshot).map(({ identity }) => identity.nodeId));
  const [later, allUp] = [new Set(laterIds), snapshot.every(({ down }) => !down)];
  const all = (nodeOf(snapshot, pod).answer?.metadata?.partitions ?? []).filter(
    ({ replicas: [preferred = -1], leader }) =>
      preferred !== leader && !later.has(preferred) && (allUp || answering.has(preferred)),
  );
  return {
    all,
    electable: all.filter(({ replicas: [preferred = -1], isr }) => answering.has(preferred) && isr.includes(preferred)),
  };
}
