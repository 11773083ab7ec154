import type * as activities from '../activities/rebalance-kafka.ts';
import type { RebalanceKafkaRequest, RebalanceKafkaResult } from '../operations/rebalance-kafka.ts';
import { bytesPerSecond } from '../operations/throttle.ts';
import { lockOf, reachOf } from './kafka/locks.ts';
import { moveReplicas, whatHasMoved } from './kafka/moves.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';
import type { Inspection, Op } from './runtime/op.ts';
import { stepsOf } from './runtime/step-name.ts';

const { planRebalance, reviewRebalance } = stepsOf<typeof activities>();

export const RebalanceKafka = defineWorkflow(
  {
    async plan(op: Op<RebalanceKafkaRequest>) {
      const { name, otherNames, selector } = op.request;
      const args = {
        naming: { name, otherNames, selector, ...reachOf(op.request) },
        ...askedBy(op),
        allowance: op.lastBasis,
      };
      const planned = await op.read(planRebalance, 'plan the moves', args);
      const { target, plan, allowance } = planned;
      const isIdle = plan.estimate.partitions === 0;
      return { ...planned, basis: allowance, lock: lockOf(target, target.clusterId), isIdle, isPatient: true };
    },
    // Every batch is planned afresh, so only an approval can go stale.
    async revalidate(op, { target }, shown) {
      if (!op.request.requireApproval) return undefined;
      const args = { target, ...askedBy(op), allowance: shown.basis };
      const fresh = await op.check(reviewRebalance, 'plan the rest', args);
      const { plan, outline } = fresh.allowance === shown.basis ? shown : fresh;
      return { plan, outline, basis: fresh.allowance };
    },
    adviceOnStopping: (op) => adviceOf(op) ?? 'Nothing was moved; run the command again to start over',
    adviceOnFailing: adviceOf,
  },
  async (op, { target, plan }): Promise<RebalanceKafkaResult> => {
    const { goal } = askedBy(op);
    const expected = plan.estimate.brokers.map(({ id }) => id);
    const { moved, warnings } = await moveReplicas(op, { target, goal, expected, run: 1 }, op.request);
    return { moved, emptied: [...goal.leaving], warnings: [...warnings] };
  },
);

function askedBy({
  request: { removeBrokers, replicas, throttle, allowUnavailable },
}: Inspection<RebalanceKafkaRequest>) {
  const goal = {
    leaving: [...new Set(removeBrokers)],
    replicas,
    balances: removeBrokers.length + replicas.length === 0,
  };
  return { goal, throttle: bytesPerSecond(throttle), allowUnavailable };
}

function adviceOf(op: Inspection): string | undefined {
  const moved = whatHasMoved(op);
  return moved && `${moved}, and the same command moves only the rest`;
}
