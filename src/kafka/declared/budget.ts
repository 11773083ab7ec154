// Which of a declared cluster's pods may be evicted, and the disruption budgets that say so. Kubernetes knows only
// whether a pod is ready, and a broker is ready long before it is in sync. So the budget is closed, and allows no
// eviction, unless the leader has just seen that one is safe.
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import type { PodDisruptionBudget } from '../../clients/kube/apis/policy-v1.ts';
import { isReady } from '../../clients/kube/status.ts';
import type { Blocker } from '../../operations/blocker.ts';
import { budgetObstacle } from '../budgets.ts';
import { downReason, isFailing, type Member } from '../members.ts';
import { lossOf } from '../only-copy.ts';
import type { Situation } from '../restart.ts';
import { judgeReplacement, judgeRestart } from '../safety.ts';
import { nodeOf, type Policy } from '../snapshot.ts';
import { LABELS, MAX_UNAVAILABLE } from './names.ts';
import type { Operations } from './operations.ts';

export interface Allowance {
  readonly minAvailable: number;
  /** Kubernetes then evicts a pod that is not ready whatever the count. */
  readonly allowsUnready: boolean;
  /** The pods that are left to a second budget, which allows nothing. Undefined if it does not matter. */
  readonly unevictable?: readonly string[];
}

/** A pod that two budgets cover cannot be evicted at all, so a label puts it under one or the other. */
export function budgetSelector(cluster: string, operator: 'Exists' | 'DoesNotExist' = 'DoesNotExist') {
  return { matchLabels: { [LABELS.cluster]: cluster }, matchExpressions: [{ key: LABELS.unevictable, operator }] };
}

export function isUnevictable({ metadata }: Pod): boolean {
  return LABELS.unevictable in metadata.labels;
}

/** A budget of format 1 lacks this, and its count is as the documents declared it. */
export function followsKafka({ metadata }: PodDisruptionBudget): boolean {
  return MAX_UNAVAILABLE in metadata.annotations;
}

/** `size` is the number of pods that the cluster has, or should have if that is more. */
export function isClosed({ spec }: PodDisruptionBudget, size: number): boolean {
  return typeof spec.minAvailable === 'number' && spec.minAvailable >= size && !spec.unhealthyPodEvictionPolicy;
}

/** The budgets that a restart is judged by: other people's, and the cluster's own as its documents declare it. */
export function asDeclared(
  cluster: string,
  budgets: readonly PodDisruptionBudget[],
  members: readonly Member[],
): PodDisruptionBudget[] {
  return budgets.flatMap((budget) => {
    const { labels, annotations, generation } = budget.metadata;
    if (labels[LABELS.cluster] !== cluster) return [budget];
    if (!followsKafka(budget)) return budget.spec.selector?.matchExpressions.length ? [] : [budget];
    const desiredHealthy = Math.max(members.length - (Number(annotations[MAX_UNAVAILABLE]) || 0), 0);
    const status = {
      observedGeneration: generation,
      expectedPods: members.length,
      desiredHealthy,
      disruptionsAllowed: Math.max(members.filter((member) => !downReason(member)).length - desiredHealthy, 0),
    };
    const selector = { matchLabels: { [LABELS.cluster]: cluster }, matchExpressions: [] };
    return [{ ...budget, spec: { selector }, status }];
  });
}

/** An eviction has no request, so only the documents can consent to anything. */
export function evictionPolicyOf(declared: Operations): Policy {
  const { allowUnavailable = [], allowDataLoss, allowQuorumLoss = false, isrMargin = 0 } = declared;
  return {
    allowUnavailable,
    allowDataLoss,
    allowQuorumLoss,
    isrMargin,
    ignorePdb: false,
    skip: [],
    replaceUnresponsive: [],
  };
}

/** Why the member must not be evicted just now, by the rules of a restart. */
export function evictionBlocker(member: Member, situation: Situation, policy: Policy): Blocker | undefined {
  const { name, pod } = member;
  const { snapshot, budgets, nowMs } = situation;
  const isLost = isFailing(member, nowMs) && !isPending(member) && !nodeOf(snapshot, name).answer;
  if (!pod || !(isReady(pod) || isLost)) return { reason: 'NodeDown', message: `${name} ${downReason(member)}` };
  const verdict = isLost ? judgeReplacement(snapshot, name, policy) : judgeRestart(snapshot, [name], policy);
  if (verdict.kind === 'blocked') return verdict.blocker;
  const loss = lossOf([member], situation, policy);
  return loss ? { reason: 'OnlyCopy', message: loss.message } : budgetObstacle([pod], budgets);
}

/** The budget cannot be open to a failing pod and to ready ones at once. A pending pod is in neither list. */
export function judgeEvictions(situation: Situation, policy: Policy) {
  const judged = situation.members.map((member) => ({
    ...member,
    blocker: evictionBlocker(member, situation, policy),
  }));
  const failing = judged.find((member) => !member.blocker && downReason(member));
  const first = failing && { reason: 'NodeDown', message: `${failing.name} ${downReason(failing)}` };
  const all = judged.map((member) => ({
    ...member,
    blocker: member.blocker ?? (downReason(member) ? undefined : first),
  }));
  return {
    evictable: all.filter(({ blocker }) => !blocker),
    refused: all.flatMap(({ blocker, ...member }) => (blocker && !isPending(member) ? [{ ...member, blocker }] : [])),
  };
}

/** Kubernetes evicts such a pod whatever the budgets say. */
function isPending({ pod }: Member): boolean {
  return pod?.status.phase === 'Pending';
}

/** Each of the `evictable` pods is safe only by itself, so the budget never allows two. */
export function allowanceFor(pods: readonly Pod[], evictable: readonly string[], size: number): Allowance {
  const { safe = [], unsafe = [] } = Object.groupBy(pods, ({ metadata }) =>
    evictable.includes(metadata.name) ? 'safe' : 'unsafe',
  );
  const namesOf = (each: readonly Pod[]) => each.map(({ metadata }) => metadata.name).sort();
  if (safe.length === 0) return { minAvailable: size, allowsUnready: false };
  if (safe.every(isReady)) return { minAvailable: safe.length - 1, allowsUnready: false, unevictable: namesOf(unsafe) };
  // A failing pod that recovered would add to an open budget before it is in sync.
  const unevictable = namesOf(unsafe.filter((pod) => !isReady(pod) || isUnevictable(pod)));
  return { minAvailable: size, allowsUnready: true, unevictable };
}
