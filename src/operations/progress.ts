import { type Blocker, isHold } from './blocker.ts';
import type { Failure } from './failure.ts';

export const STATES = [
  'QUEUED',
  'RUNNING',
  'WAITING',
  'PAUSED',
  'AWAITING_APPROVAL',
  'SUCCEEDED',
  'FAILED',
  'CANCELLED',
] as const;

export type State = (typeof STATES)[number];

/** Says which operation this is and what it acts on. It keys logs, metrics, search attributes and the lock. */
export interface OperationContext {
  readonly id: string;
  readonly kind: string;
  readonly context: string;
  /** The API server to which the context led at the start. No step acts on another cluster. */
  readonly server?: string;
  readonly namespace: string;
  readonly target: string;
  /** For a run of a schedule: when the schedule was created, which is when its request was made. */
  readonly scheduleTime?: string;
  /** For an apply or a delete that the leader started: the UID of the Kafka resource that it stands for. */
  readonly resource?: string;
}

export interface FinishedStep {
  readonly number: number;
  readonly summary: string;
  readonly outcome: string;
}

/** What someone has asked for. It takes effect only once a deleted pod is back. */
export type PendingControl = 'pause' | 'cancel';

/** What a person did to an operation. */
export interface Action {
  readonly verb: string;
  readonly by?: string;
  /** It came straight to Temporal, and not through the API. */
  readonly unverified: boolean;
  readonly reason?: string;
  readonly time: string;
}

export interface Progress {
  readonly state: State;
  readonly step?: string;
  readonly blocker?: Blocker;
  readonly failure?: Failure;
  /** Of the plan that waits for approval. */
  readonly planDigest?: string;
  /** Of the run that asks for that approval. A run that Temporal has reset shows its original's. */
  readonly runId?: string;
  readonly updateTime: string;
}

/** Where an embedded operation finds its cluster, so that another command can take it over. */
export interface Origin {
  readonly kubeconfigs: readonly string[];
  readonly server: string;
}

/**
 * The workflow's memo, which is readable with every worker down. This is a stored format: add fields, never
 * change one. Parts that change at different times have their own keys, as an update stores a whole key again.
 */
export interface Memo {
  readonly operation: OperationContext;
  /** Tells a repeated request from another one with the same id. */
  readonly fingerprint: string;
  readonly dryRun: boolean;
  readonly origin?: Origin;
  readonly requester?: string;
  readonly schedule?: string;
  readonly progress: Progress;
  readonly actions?: readonly Action[];
  readonly wish?: PendingControl;
  readonly steps?: readonly FinishedStep[];
  readonly plan?: object;
  readonly outline?: readonly string[];
  /** Set once another run has continued the first, whose start this is. */
  readonly createTime?: string;
  readonly result?: object;
}

/** Such as "RollKafka orders in production/streaming for alice". */
export function titleOf({
  operation,
  dryRun,
  schedule,
  requester,
}: Partial<Omit<Memo, 'operation'>> & { operation: Omit<OperationContext, 'id'> }): string {
  const { kind, target, context, namespace } = operation;
  const by = schedule ? ` for the schedule ${schedule}` : requester ? ` for ${requester}` : '';
  return `${dryRun ? 'Dry run: ' : ''}${kind} ${target} in ${context}/${namespace}${by}`;
}

export function isFinal(state: string): boolean {
  return state === 'SUCCEEDED' || state === 'FAILED' || state === 'CANCELLED';
}

/** Undefined for a workflow that pawl did not start. */
export function memoOf({ memo }: { memo?: Record<string, unknown> }): Memo | undefined {
  return memo?.operation && memo.progress ? (memo as unknown as Memo) : undefined;
}

/** A workflow that was ended from outside had no chance to say so. */
export function progressOf(status: string, progress: Progress): Progress {
  if (status === 'RUNNING' || isFinal(progress.state)) return progress;
  const { step, blocker, updateTime } = progress;
  const terminated = status === 'TERMINATED';
  const message = `the workflow ended in Temporal${terminated ? ' as TERMINATED' : ''}${step ? ` at "${step}"` : ''}`;
  const nextStep = isHold(blocker?.reason)
    ? 'No step was under way. Check the finished ones before starting another operation'
    : 'That step may have been carried out too. Check it, and the finished ones, before starting another operation';
  return {
    state: terminated ? 'CANCELLED' : 'FAILED',
    updateTime,
    failure: { type: terminated ? 'CANCELLED' : 'INTERNAL', message, nextStep },
  };
}
