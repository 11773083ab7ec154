import { hostedBy, replicasNeeded, topicsOf } from './assignments.ts';
import { formatList } from './format-list.ts';
import type { Member } from './members.ts';
import { ALL_TOPICS, type Consent, type Loss, lossOf } from './only-copy.ts';
import { needsReplacing, type Situation } from './restart.ts';
import { identityOf, nodeIdsOf, type Policy, quorumIn } from './snapshot.ts';

/** What no amount of waiting makes safe about restarting these pods, and the flags that would accept it. */
export function missingConsent(
  situation: Situation,
  members: readonly Member[],
  policy: Policy,
): { message: string; nextStep: string } | undefined {
  const { snapshot } = situation;
  const losses = members.flatMap((member) => {
    const awaitsSync = identityOf(snapshot, member.name) !== undefined;
    // Any other silent pod is waited for, and judged once it answers.
    const isJudged = awaitsSync || needsReplacing(member, situation, policy);
    return (isJudged && lossOf([member], situation, policy, { awaitsSync })) || [];
  });
  const lost = [...new Set(losses.flatMap(({ topics }) => topics))];

  const ids = nodeIdsOf(
    snapshot,
    members.map(({ name }) => name),
  );
  const needed = replicasNeeded({ ...policy, allowDataLoss: [...(policy.allowDataLoss ?? []), ...lost] });
  const short = ids.flatMap((id) =>
    hostedBy(snapshot, id).filter((each) => each.minIsr !== undefined && each.replicas.length <= needed(each)),
  );
  const stopping = topicsOf(short.filter(({ replicas, minIsr = 0 }) => replicas.length <= minIsr));
  const tight = topicsOf(short).filter((topic) => !stopping.includes(topic));
  const voters = quorumIn(snapshot)?.voters ?? [];
  const losesQuorum = voters.length <= 2 && !policy.allowQuorumLoss && voters.some(({ id }) => ids.includes(id));

  const problems = [
    ...losses.slice(0, 3).map(({ message }) => message),
    stopping.length > 0 &&
      `a restart would stop writes to ${formatList(stopping, 10)}, which cannot spare a replica above min.insync.replicas`,
    tight.length > 0 &&
      `there are too few replicas of ${formatList(tight, 10)} for an ISR margin of ${policy.isrMargin}`,
    losesQuorum &&
      `a restart would lose the quorum, which has only ${voters.length === 1 ? 'one controller' : 'two controllers'}`,
  ].filter(Boolean);
  const flags = [
    lost.length > 0 && lossFlag({ topics: lost }, policy),
    short.length > 0 &&
      `--allow-unavailable ${[...policy.allowUnavailable, ...stopping, ...tight].slice(0, 200).join(',')}`,
    losesQuorum && '--allow-quorum-loss',
  ].filter(Boolean);
  return problems.length > 0
    ? {
        message: problems.join('; '),
        nextStep: `${short.length + lost.length > 0 ? 'Add redundancy, or accept' : 'Accept'} it with ${flags.join(' ')}`,
      }
    : undefined;
}

export function lossFlag({ topics }: Pick<Loss, 'topics'>, { allowDataLoss = [] }: Consent): string {
  const named = topics.includes(ALL_TOPICS) ? `'${ALL_TOPICS}'` : [...allowDataLoss, ...topics].slice(0, 200).join(',');
  return `--allow-data-loss ${named}`;
}
