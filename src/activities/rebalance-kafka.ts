// The steps of a rebalance.
import { defineStep } from './define-step.ts';
import { CLUSTER, REBALANCES } from './kafka/rights.ts';
import * as planning from './moves/plan.ts';

export * from './moves/steps.ts';

export const planRebalance = defineStep({ disruptive: false, rights: [CLUSTER, REBALANCES] }, planning.planRebalance);
export const reviewRebalance = defineStep(
  { disruptive: false, rights: [CLUSTER, REBALANCES] },
  planning.reviewRebalance,
);
