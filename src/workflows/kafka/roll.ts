import type { RollPlanned } from '../../activities/kafka/plan.ts';
import type * as activities from '../../activities/roll-kafka.ts';
import type { Pace } from '../../operations/pace.ts';
import type { RollKafkaResult } from '../../operations/roll-kafka.ts';
import type { Inspection, Op } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';
import { Restarts } from './restarts.ts';

const { pauseOperator, resumeOperator, endLeftoverPause, reviewRoll } = stepsOf<typeof activities>();

/** Restarts the planned pods, each at most once. A workflow that rolls again gives that roll a scope with `op.within`. */
export async function roll(op: Op, planned: Omit<RollPlanned, 'outcome'>, pace: Pace): Promise<RollKafkaResult> {
  const restarts = new Restarts(op, planned, pace);
  const restartAll = async () => {
    if (pace.canary) {
      while (restarts.remaining.length > 0 && !restarts.canary) await restarts.next(1);
      const rest = restarts.remaining.length;
      if (rest > 0)
        await op.approval('canary', `${restarts.canary} is back in sync, and the rest (${rest}) needs approval`);
    }
    while (restarts.remaining.length > 0) await restarts.next(pace.maxParallel);
  };

  const strimzi = planned.pausesOperator ? planned.target.strimzi : undefined;
  if (!strimzi) await restartAll();
  else if (planned.plan.pods.length === 0) await op.step(endLeftoverPause, 'hand back to Strimzi', strimzi);
  else
    await op.borrowing(
      { take: [pauseOperator, 'pause Strimzi'], giveBack: [resumeOperator, 'hand back to Strimzi'], args: strimzi },
      restartAll,
    );
  return restarts.result;
}

/**
 * A hash of what the planned pods would come back with just now. Their UIDs are never read again, as a new one
 * could be a replacement's.
 */
export async function basisOfRoll(
  op: Inspection,
  { target, plan }: Pick<RollPlanned, 'target' | 'plan'>,
): Promise<string> {
  const pods = plan.pods.map(({ name }) => name);
  return (await op.check(reviewRoll, 'look for changes since the plan', { target, pods })).basis;
}
