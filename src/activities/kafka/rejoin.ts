import { KafkaError } from '../../clients/kafka/node-client.ts';
import { downReason } from '../../kafka/members.ts';
import { leaderTimeMs, misplacedLeaders, rejoinWait } from '../../kafka/rejoin.ts';
import type { Look, Step } from '../step.ts';
import type { Cluster } from './cluster.ts';
import type { PodIdentity } from './plan.ts';

const ELECTION_PATIENCE_MS = 15_000;

/** Waits until the replacement has been in sync for `settleMs`. False if the cluster no longer has such a pod. */
export function awaitRejoin(
  step: Step,
  cluster: Cluster,
  { name, uid }: PodIdentity,
  settleMs: number,
): Promise<boolean> {
  const waiting = (reason: string, message: string): Look<boolean> => ({
    blocker: { reason, message, object: `pod/${name}` },
  });
  let leaderSinceMs: number | undefined;
  let rejoinedAtMs: number | undefined;

  return step.waitFor(async () => {
    const members = await cluster.members();
    const member = members.find((other) => other.name === name);
    if (!member) return { done: false };
    const down = member.pod?.metadata.uid === uid ? 'is terminating' : downReason(member);
    if (down) {
      leaderSinceMs = rejoinedAtMs = undefined;
      const held = !member.pod && member.obstacle ? `: ${member.obstacle.message}` : '';
      return waiting('PodRestarting', `${name} ${down}${held}`);
    }

    const snapshot = await cluster.glance(members, member);
    leaderSinceMs ??= leaderTimeMs(snapshot);
    const behind = rejoinWait(snapshot, name, leaderSinceMs);
    if (behind) {
      rejoinedAtMs = undefined;
      return waiting('Rejoining', behind);
    }
    rejoinedAtMs ??= performance.now();
    if (performance.now() - rejoinedAtMs >= settleMs) return { done: true };
    return waiting('Settling', `${name} is back in sync, and clients get ${settleMs / 1000}s to reconnect`);
  });
}

/** Hands leadership back by preferred election. The restart stands even if that fails, so it returns warnings. */
export function restoreLeaders(
  step: Step,
  cluster: Cluster,
  name: string,
  later: readonly string[],
): Promise<string[]> {
  const giveUpAtMs = performance.now() + ELECTION_PATIENCE_MS;
  let problem = 'the election had no effect';

  return step.waitFor(async (): Promise<Look<string[]>> => {
    const members = await cluster.members();
    const member = members.find((other) => other.name === name);
    const snapshot = await cluster.glance(members, member);
    const answers = snapshot.some(({ pod, answer }) => pod === name && answer);
    const { all, electable } = misplacedLeaders(snapshot, name, later);
    if (answers && all.length === 0) return { done: [] };
    if (performance.now() > giveUpAtMs)
      return { done: [`after ${name}, some leaders are not on their preferred broker: ${problem}`] };

    try {
      if (!answers || !member?.pod) throw new KafkaError('silent', `${name} does not answer`);
      if (electable.length === 0) throw new KafkaError('rejected', 'the preferred broker is not in sync');
      await (await cluster.link(member.pod)).client.electPreferred(electable);
    } catch (error) {
      if (!(error instanceof KafkaError)) throw error;
      problem = error.message;
    }
    return {
      blocker: {
        reason: 'Electing',
        message: 'leaders are moving back to their preferred brokers',
        object: `pod/${name}`,
      },
    };
  });
}
