import type * as activities from '../activities/roll-kafka.ts';
import type { RollKafkaRequest } from '../operations/roll-kafka.ts';
import { lockOf } from './kafka/locks.ts';
import { policyOf } from './kafka/restarts.ts';
import { adviceOnFailing, adviceOnStopping } from './kafka/roll-advice.ts';
import { basisOfRoll, roll } from './kafka/roll.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';
import type { Op } from './runtime/op.ts';
import { stepsOf } from './runtime/step-name.ts';

const { planRoll } = stepsOf<typeof activities>();

export const RollKafka = defineWorkflow(
  {
    async plan(op: Op<RollKafkaRequest>) {
      const planned = await op.read(planRoll, 'plan the roll', { request: op.request, policy: policyOf(op.request) });
      const { target, plan } = planned;
      return { ...planned, lock: lockOf(target, plan.clusterId), isIdle: plan.pods.length === 0 };
    },
    // Every restart judges the cluster afresh, so only an approval can go stale.
    revalidate: async (op, planned) =>
      op.request.requireApproval || op.request.canary ? { basis: await basisOfRoll(op, planned) } : undefined,
    adviceOnStopping,
    adviceOnFailing,
  },
  (op, planned) => roll(op, planned, op.request),
);
