// The whole judgement, by Kafka's rules and Kubernetes'.
import type { PodDisruptionBudget } from '../clients/kube/apis/policy-v1.ts';
import type { Blocker } from '../operations/blocker.ts';
import { hostedBy } from './assignments.ts';
import { budgetObstacle } from './budgets.ts';
import { isBroken, isFailing, isOutdated, type Member } from './members.ts';
import { lossOf } from './only-copy.ts';
import { judgeReplacement, judgeRestart } from './safety.ts';
import { hasExpired, nodeOf, type Policy, type Snapshot, troubleOf } from './snapshot.ts';

export interface Situation {
  readonly members: readonly Member[];
  readonly snapshot: Snapshot;
  readonly budgets: readonly PodDisruptionBudget[];
  readonly nowMs: number;
  /** The container that runs Kafka, if the request names it. */
  readonly container?: string;
}

/** Whether the member is down in a way that only a new pod mends, so that it goes first. */
export function needsReplacing(
  member: Member,
  { snapshot, nowMs }: Omit<Situation, 'budgets'>,
  policy: Policy,
): boolean {
  return (
    isBroken(member, nowMs) ||
    (isOutdated(member) && hasExpired(snapshot, member.name)) ||
    (policy.replaceUnresponsive.includes(member.name) && isUnresponsive(member, snapshot))
  );
}

/** Not if it turns us away, or is ready and only out of our reach: it may then be serving as usual. */
export function isUnresponsive({ name, pod }: Member, snapshot: Snapshot): boolean {
  const { silence, down } = nodeOf(snapshot, name);
  if (!pod || !silence) return false;
  return (
    ['silent', 'refused', 'rejected'].includes(silence.problem) ||
    (silence.problem === 'no-route' && down !== undefined)
  );
}

/** What restarting these members together must wait for, if anything. */
export function restartBlocker(batch: readonly Member[], situation: Situation, policy: Policy): Blocker | undefined {
  const { snapshot, budgets, nowMs } = situation;
  const obstacle = batch.find((member) => member.obstacle)?.obstacle;
  const [first] = batch;
  if (obstacle || !first) return obstacle;

  if (batch.length === 1 && !nodeOf(snapshot, first.name).answer) {
    if (needsReplacing(first, situation, policy)) {
      const verdict = judgeReplacement(snapshot, first.name, policy);
      return verdict.kind === 'blocked' ? verdict.blocker : onlyCopy(batch, situation, policy);
    }
    if (isFailing(first, nowMs) && !isOutdated(first))
      return casualty(first, `${troubleOf(nodeOf(snapshot, first.name))}`);
  }
  const verdict = judgeRestart(
    snapshot,
    batch.map(({ name }) => name),
    policy,
  );
  if (verdict.kind === 'blocked') return verdict.blocker;
  const pods = batch.flatMap(({ pod }) => pod ?? []);
  return (
    onlyCopy(batch, situation, policy) ??
    findCasualty(batch, situation, policy) ??
    (policy.ignorePdb ? undefined : budgetObstacle(pods, budgets))
  );
}

/** A topic may have been created since the plan, or have lost its other replicas. */
function onlyCopy(batch: readonly Member[], situation: Situation, policy: Policy): Blocker | undefined {
  const loss = lossOf(batch, situation, policy);
  return loss && { reason: 'OnlyCopy', message: loss.message, object: `pod/${batch[0]?.name}` };
}

/** A pod that has failed for some time on the present template and configuration. */
export function lastingCasualty(
  { members, nowMs }: Pick<Situation, 'members' | 'nowMs'>,
  policy: Policy,
): Member | undefined {
  const isExempt = ({ name }: Member) => policy.skip.includes(name) || policy.replaceUnresponsive.includes(name);
  return members.find((member) => isFailing(member, nowMs) && !isOutdated(member) && !isExempt(member));
}

/**
 * A pod that already runs what the others would get, and is not well on it. Kafka's rules may allow another restart
 * all the same, which is how a bad change takes one broker after another.
 */
function findCasualty(batch: readonly Member[], { members, snapshot }: Situation, policy: Policy): Blocker | undefined {
  const bringsChange = batch.some((member) => isOutdated(member) || member.doubt);
  for (const member of members) {
    if (batch.includes(member) || isOutdated(member) || policy.skip.includes(member.name)) continue;
    const node = nodeOf(snapshot, member.name);
    const id = node.answer?.identity.nodeId ?? -1;
    // Some followers of a busy cluster always lag, so that counts only against a pod that is known to have the change.
    const lags = bringsChange && !member.doubt && hostedBy(snapshot, id).some(({ isr }) => !isr.includes(id));
    const trouble = troubleOf(node) ?? (lags ? `${member.name} is not in sync` : undefined);
    if (trouble) return casualty(member, trouble);
  }
  return undefined;
}

function casualty({ name }: Member, trouble: string): Blocker {
  return { reason: 'Casualty', message: `${trouble}, and a restarted pod might fare no better`, object: `pod/${name}` };
}
