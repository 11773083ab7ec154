// What the plan of an apply is made from, and what it tells the workflow.
import type { Change } from '../../kafka/declared/difference.ts';
import type { Policy } from '../../kafka/snapshot.ts';
import type { ApplyKafkaPlan } from '../../operations/apply-kafka.ts';
import type { Failure } from '../../operations/failure.ts';
import type { RollKafkaRequest } from '../../operations/roll-kafka.ts';
import type { Site } from '../../services/kafka/entities/site.ts';
import type { Declared } from './survey.ts';

/** A plan is shown, and never carried out from this list. */
const MAX_CHANGES_SHOWN = 1000;

export interface Asked {
  readonly declared: Declared;
  /** It also says how to connect. */
  readonly roll: RollKafkaRequest;
  readonly policy: Policy;
  /** The throttle is in bytes a second. */
  readonly moving: {
    readonly throttle: number;
    readonly rebalance?: boolean;
    readonly convertQuorum?: boolean;
    readonly allowance?: string;
  };
  /** When the operation was created. */
  readonly timeMs: number;
}

export interface ApplyPlanned {
  readonly plan: ApplyKafkaPlan;
  readonly outline: readonly string[];
  /** The plan's warnings that the result needs too. Nobody reads a resource's plan, and a repeated step finds no work. */
  readonly cautions?: readonly string[];
  readonly level?: number;
  readonly hasClaims?: boolean;
  /** A quorum that is "new" has not had a leader yet. This is absent for a static one. */
  readonly quorum?: 'new' | 'dynamic';
  /** What an approval of the moves is bound to. */
  readonly basis?: string;
  /** Some listener has Services of its own. */
  readonly exposes?: boolean;
  readonly hasTopics?: boolean;
  readonly hasUsers?: boolean;
  /** The cluster of topics and users that have come without its documents. */
  readonly target?: Site['target'];
  readonly clusterWindows?: string[];
  readonly refusal?: Failure;
  readonly outcome: string;
}

export function shown(changes: readonly Change[]): Pick<ApplyKafkaPlan, 'changes' | 'moreChanges'> {
  return {
    changes: changes.slice(0, MAX_CHANGES_SHOWN),
    moreChanges: changes.slice(MAX_CHANGES_SHOWN).length || undefined,
  };
}
