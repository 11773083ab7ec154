// What a roll that has ended early leaves behind, and how to go on from there.
import type * as activities from '../../activities/roll-kafka.ts';
import type { Blocker, BlockerReason } from '../../operations/blocker.ts';
import type { Failure } from '../../operations/failure.ts';
import type { RollKafkaRequest } from '../../operations/roll-kafka.ts';
import type { Inspection } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';
import { restartedBy } from './restarts.ts';

const { planRoll, restartBroker } = stepsOf<typeof activities>();

const AFTER_DELETE: readonly BlockerReason[] = ['PodRestarting', 'LogRecovery', 'Rejoining', 'Settling', 'Electing'];

/** The pods of the restart that has not finished. */
export function podsUnderWay(op: Inspection): string[] {
  return op.underWay(restartBroker)?.batch.map(({ name }) => name) ?? [];
}

/** For a restart that was stopped at this blocker. While the cluster cannot be seen, a delete may have landed unnoticed. */
export function mayHaveDeleted(blocker: Blocker | undefined): boolean {
  return blocker !== undefined && (blocker.reason === 'Retrying' || AFTER_DELETE.includes(blocker.reason));
}

export function adviceOnStopping(op: Inspection<RollKafkaRequest>, blocker: Blocker | undefined): string {
  const advice = mayHaveDeleted(blocker) ? howToGoOn(op, podsUnderWay(op), blocker?.object) : howToGoOn(op, []);
  return advice ?? 'No pod was restarted; run the command again to start over';
}

export function adviceOnFailing(op: Inspection<RollKafkaRequest>, { type, object }: Failure): string | undefined {
  return howToGoOn(op, podsUnderWay(op), type === 'RESTART_FAILED' ? object : undefined);
}

/** Of the pods `underWay`, the one that is `deleted` surely went. Rolling again with --all would restart some a second time. */
function howToGoOn(
  op: Inspection<RollKafkaRequest>,
  underWay: readonly string[],
  deleted?: string,
): string | undefined {
  const done = [...restartedBy(op), ...underWay.filter((name) => deleted === `pod/${name}`)];
  const doubtful = underWay.filter((name) => !done.includes(name));
  if (done.length + doubtful.length === 0) return undefined;
  const planned = op.results(planRoll).flatMap(({ plan }) => plan.pods.map(({ name }) => name));
  const left = planned.filter((name) => !done.includes(name) && !doubtful.includes(name));
  return [
    done.length > 0 && `Already replaced: ${done.join(', ')}`,
    doubtful.length > 0 && `Perhaps replaced, as the pod's age will show: ${doubtful.join(', ')}`,
    left.length === 0 && 'No other pod is left to restart',
    left.length > 0 &&
      (op.request.all || op.request.pods.length > 0
        ? `To restart only the rest, roll with --pod ${left.join(',')}`
        : 'The same command restarts only the pods that still need it'),
  ]
    .filter(Boolean)
    .join('. ');
}
