// A direct delete ignores disruption budgets, so the roll has to respect them itself.
import type { Pod } from '../clients/kube/apis/core-v1.ts';
import type { PodDisruptionBudget } from '../clients/kube/apis/policy-v1.ts';
import { matchesSelector } from '../clients/kube/selector.ts';
import { isReady, refOf } from '../clients/kube/status.ts';
import type { Blocker } from '../operations/blocker.ts';

/** A budget that does not allow these pods to go just now. */
export function budgetObstacle(pods: readonly Pod[], budgets: readonly PodDisruptionBudget[]): Blocker | undefined {
  const exhausted = budgets.find((budget) => {
    const { metadata, status } = budget;
    return (
      covered(budget, pods.filter(isReady)) >
      (status.observedGeneration < metadata.generation ? 0 : status.disruptionsAllowed)
    );
  });
  const message = `the disruption budget ${exhausted?.metadata.name} allows no disruption`;
  return exhausted && { reason: 'DisruptionBudget', message, object: refOf(exhausted) };
}

/** A budget that would not allow these pods to go together even with every other pod ready. */
export function tooSmallBudget(
  pods: readonly Pod[],
  budgets: readonly PodDisruptionBudget[],
): PodDisruptionBudget | undefined {
  return budgets.find(
    (budget) => covered(budget, pods) > Math.max(1, budget.status.expectedPods - budget.status.desiredHealthy),
  );
}

function covered({ spec: { selector } }: PodDisruptionBudget, pods: readonly Pod[]): number {
  return selector ? pods.filter(({ metadata }) => matchesSelector(selector, metadata.labels)).length : 0;
}
