import type { Job } from '../../activities/moves/job.ts';
import type * as activities from '../../activities/moves/steps.ts';
import type { Totals } from '../../kafka/rebalance/estimate.ts';
import { durationMs } from '../../operations/duration.ts';
import { bytesPerSecond } from '../../operations/throttle.ts';
import type { Inspection, Op } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';

const { moveBatch, restoreThrottles } = stepsOf<typeof activities>();

export interface Moved {
  readonly moved: Totals;
  readonly warnings: readonly string[];
}

interface Pace {
  readonly throttle: string;
  readonly batchSize: number;
  readonly patience: string;
  readonly allowUnavailable: readonly string[];
}

/** Moves replicas, batch by batch, until the goal is met. A workflow that does so again gives that a scope and a `run`. */
export function moveReplicas(
  op: Op,
  task: Pick<Job, 'target' | 'goal' | 'expected' | 'run'>,
  { throttle, batchSize, patience, allowUnavailable }: Pace,
): Promise<Moved> {
  const job = {
    ...task,
    throttle: bytesPerSecond(throttle),
    batchSize,
    allowUnavailable,
    patienceMs: durationMs(patience),
  };
  const moveAll = async () => {
    for (;;) {
      const results = op.results(moveBatch);
      const { isDone, moved, planned, warnings = [] } = results.at(-1) ?? {};
      if (isDone && moved) return { moved, warnings };
      const result = await op.attempt(moveBatch, `move batch ${results.length + 1}`, { ...job, moved, planned });
      if (result?.givesWay) op.giveWay();
    }
  };
  const restoring = [restoreThrottles, 'put the throttles back'] as const;
  return op.borrowing(
    { take: [restoreThrottles, 'look for throttles left behind'], giveBack: restoring, args: task.target },
    moveAll,
  );
}

/** Undefined if no batch has been begun in this scope. */
export function whatHasMoved(op: Inspection): string | undefined {
  const { replicas = 0 } = op.results(moveBatch).at(-1)?.moved ?? {};
  return op.hasBegun(moveBatch) ? `Finished moves stay (replicas copied in whole batches: ${replicas})` : undefined;
}
