// What a restart is given.
import type { Mounts } from '../../kafka/mounts.ts';
import type { Planned } from '../../kafka/order.ts';
import type { Policy } from '../../kafka/snapshot.ts';
import type { Target } from '../../services/kafka/target.ts';

export interface Chosen extends Planned {
  readonly nodeId?: number;
  /** False if the pod was on its way out already. */
  readonly intact: boolean;
  /** In history, so that an attempt which finds the pod deleted still knows what they were before. */
  readonly mounts?: Mounts;
}

export interface RestartOptions {
  readonly settleMs: number;
  /** Zero stands for no limit. */
  readonly patienceMs: number;
  readonly gracePeriodSeconds?: number;
  readonly elect: boolean;
}

export interface Restart {
  readonly target: Target;
  /** The UIDs come from history, so no attempt, however late, can delete a replacement. */
  readonly batch: readonly (Chosen & { readonly reasons: readonly string[] })[];
  /** The pods whose turn is still to come. */
  readonly later: readonly (Planned & { readonly nodeId?: number })[];
  readonly policy: Policy;
  readonly options: RestartOptions;
}
