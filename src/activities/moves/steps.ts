// The steps that move replicas, for a rebalance and an apply.
import { defineStep } from '../define-step.ts';
import { CLUSTER, REBALANCES } from '../kafka/rights.ts';
import { leases } from '../rights.ts';
import * as batch from './batch.ts';

const RECORD = leases('get create update delete');

export const moveBatch = defineStep({ disruptive: true, rights: [CLUSTER, REBALANCES, RECORD] }, batch.moveBatch);
export const restoreThrottles = defineStep(
  { disruptive: false, ignoresHolds: true, rights: [CLUSTER, RECORD] },
  batch.restoreThrottles,
);
