import type { Partition } from '../clients/kafka/answers.ts';
import { nodeIdsOf, quorumIn, type Snapshot, some, troubleOf } from './snapshot.ts';

/** The quorum leader's present time, if it answered. */
export function leaderTimeMs(snapshot: Snapshot): number | undefined {
  const quorum = quorumIn(snapshot);
  return quorum?.voters.find(({ id }) => id === quorum.leader)?.lastCaughtUpMs;
}

/**
 * Why a replacement has not rejoined; undefined once it has. `sinceMs` is the leader's time at some moment after
 * the old process was gone, so that the old one's last fetch cannot pass for the new one's.
 */
export function rejoinWait(snapshot: Snapshot, pod: string, sinceMs: number | undefined): string | undefined {
  const node = snapshot.find((other) => other.pod === pod) ?? { pod, down: 'does not exist' };
  if (node.down || !node.answer) return troubleOf(node);
  const { identity, metadata } = node.answer;

  // Only its own word counts. Its peers may still list the old process as in sync.
  if (identity.broker) {
    if (!metadata?.brokers.includes(identity.nodeId)) return `${pod} has not registered with the controller yet`;
    const behind = metadata.partitions.filter(
      ({ replicas, isr }) => replicas.includes(identity.nodeId) && !isr.includes(identity.nodeId),
    );
    const topics = [...new Set([...behind.map(({ topic }) => topic), ...metadata.unreadableTopics])].sort();
    if (topics.length > 0) return `${pod} is not yet in sync for ${some(topics)}`;
  }
  if (identity.controller) {
    const quorum = quorumIn(snapshot);
    if (!quorum) return 'no leader of the controller quorum answers';
    const voter = quorum.voters.find(({ id }) => id === identity.nodeId);
    const caughtUp = !voter || voter.id === quorum.leader || (sinceMs !== undefined && voter.lastCaughtUpMs > sinceMs);
    if (!caughtUp) return `${pod} has not yet caught up with the controller quorum`;
  }
  return undefined;
}

/**
 * Partitions that `pod` sees led by another than their preferred replica, unless that one is silent or about to
 * restart. Those whose preferred replica is still catching up are not `electable` yet.
 */
export function misplacedLeaders(
  snapshot: Snapshot,
  pod: string,
  later: readonly string[],
): { all: Partition[]; electable: Partition[] } {
  const staying = nodeIdsOf(
    snapshot,
    snapshot.map((node) => node.pod).filter((other) => !later.includes(other)),
  );
  const partitions = snapshot.find((node) => node.pod === pod)?.answer?.metadata?.partitions ?? [];
  const all = partitions.filter(
    ({ replicas: [preferred = -1], leader }) => preferred !== leader && staying.includes(preferred),
  );
  return { all, electable: all.filter(({ replicas: [preferred = -1], isr }) => isr.includes(preferred)) };
}
