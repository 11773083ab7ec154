// What a batch of moves is given, and what it tells the workflow.
import type { BatchLimits } from '../../kafka/rebalance/batch.ts';
import type { Totals } from '../../kafka/rebalance/estimate.ts';
import type { Goal } from '../../kafka/rebalance/moves.ts';
import type { Outcome } from '../../operations/protocol.ts';
import type { Site } from '../../services/kafka/entities/site.ts';

export interface Job extends BatchLimits, Partial<Standing> {
  readonly target: Site['target'];
  readonly goal: Goal;
  readonly allowUnavailable: readonly string[];
  /** The brokers that the plan has counted on. */
  readonly expected?: readonly number[];
  /** Zero stands for no limit. */
  readonly patienceMs: number;
  /** Tells apart the runs of moves of one operation. */
  readonly run: number;
}

/** What one batch hands to the next. */
export interface Standing {
  readonly moved: Totals;
  /** What the first batch found to do. */
  readonly planned?: Totals;
}

export interface BatchResult extends Outcome, Standing {
  readonly isDone?: true;
  /** Another operation waits for the lock. */
  readonly givesWay?: true;
  readonly warnings?: readonly string[];
}
