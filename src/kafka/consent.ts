import { hostedBy, replicasNeeded, topicsOf } from './assignments.ts';
import { nodeIdsOf, type Policy, quorumIn, type Snapshot, some } from './snapshot.ts';

/** What no amount of waiting makes safe about restarting these pods, and the flags that would accept it. */
export function missingConsent(
  snapshot: Snapshot,
  pods: readonly string[],
  policy: Policy,
): { message: string; nextStep: string } | undefined {
  const ids = nodeIdsOf(snapshot, pods);
  const needed = replicasNeeded(policy);
  const short = ids.flatMap((id) =>
    hostedBy(snapshot, id).filter((each) => each.minIsr !== undefined && each.replicas.length <= needed(each)),
  );
  const stopping = topicsOf(short.filter(({ replicas, minIsr = 0 }) => replicas.length <= minIsr));
  const tight = topicsOf(short).filter((topic) => !stopping.includes(topic));
  const voters = quorumIn(snapshot)?.voters ?? [];
  const losesQuorum = voters.length <= 2 && !policy.allowQuorumLoss && voters.some(({ id }) => ids.includes(id));

  const problems = [
    stopping.length > 0 &&
      `a restart would stop writes to ${some(stopping, 10)}, which cannot spare a replica above min.insync.replicas`,
    tight.length > 0 && `there are too few replicas of ${some(tight, 10)} for an ISR margin of ${policy.isrMargin}`,
    losesQuorum &&
      `a restart would lose the quorum, which has only ${voters.length === 1 ? 'one controller' : 'two controllers'}`,
  ].filter(Boolean);
  const flags = [
    short.length > 0 &&
      `--allow-unavailable ${[...policy.allowUnavailable, ...stopping, ...tight].slice(0, 200).join(',')}`,
    losesQuorum && '--allow-quorum-loss',
  ].filter(Boolean);
  return problems.length > 0
    ? {
        message: problems.join('; '),
        nextStep: `${short.length > 0 ? 'Add redundancy, or accept' : 'Accept'} it with ${flags.join(' ')}`,
      }
    : undefined;
}
