// When a Kafka resource needs an apply, and what its conditions are.
import { isDeepStrictEqual } from 'node:util';
import type { OperationStatus, ResourceCondition } from '../clients/kube/apis/pawl-v1alpha1.ts';
import { withFields } from '../kafka/declared/operations.ts';
import type { Desired } from '../kafka/declared/resources.ts';
import type { Declaration } from '../kafka/declared/schema.ts';
import { formatList } from '../kafka/format-list.ts';
import type { ApplyKafkaResult } from '../operations/apply-kafka.ts';
import { describeFailure } from '../operations/failure.ts';
import { isFinal } from '../operations/progress.ts';
import { clip, oneLine } from '../operations/text.ts';
import { LEADER, pauseOf, type Seen } from './operations.ts';

/** Documents arrive one by one, so an apply waits until none has for this long. */
const QUIET_MS = { change: 1000, newCluster: 3000, fewControllers: 20_000 };
const RETRY_MS = { first: 10_000, most: 600_000 };
const MAX_MESSAGE_BYTES = 4000;

export interface Verdict {
  /** The one condition that is true, if any is. */
  readonly holds?: 'Ready' | 'Reconciling' | 'Stalled';
  readonly reason: string;
  readonly message: string;
}

export interface Facts {
  readonly desired: Desired;
  /** When the desired state was first seen. */
  readonly changedAtMs: number;
  readonly isPaused: boolean;
  readonly operation?: OperationStatus;
  /** What has changed since that operation. */
  readonly drift?: string;
  /** What is wrong with the nodes. Undefined if nothing is, and "unknown" before they have been asked. */
  readonly trouble?: Pick<Verdict, 'reason' | 'message'> | 'unknown';
  /** The pods that are outdated because the resource says to skip them. */
  readonly skipped?: readonly string[];
}

/** The controllers of a static quorum cannot be changed, so a new cluster with too few waits longer for further pools. */
export function quietMsOf({ kafka, pools }: Declaration, isNew: boolean): number {
  if (!isNew) return QUIET_MS.change;
  const controllers = pools.reduce((sum, { spec }) => sum + (spec.roles.includes('controller') ? spec.replicas : 0), 0);
  return controllers < 3 && !kafka.spec.operations?.allowQuorumLoss ? QUIET_MS.fewControllers : QUIET_MS.newCluster;
}

/** Undefined if no apply is wanted. One that a person has cancelled is not tried again. */
export function nextApply(
  { desired, changedAtMs, isPaused, operation, drift }: Facts,
  quietMs: number,
  nowMs: number,
): { atMs: number; attempt: number } | undefined {
  if (isPaused || 'problem' in desired) return undefined;
  if (operation?.desiredState !== desired.digest) return { atMs: changedAtMs + quietMs, attempt: 1 };
  const { state, attempt, endTime = '' } = operation;
  const endMs = Date.parse(endTime) || 0;
  const pauseMs = Math.min(RETRY_MS.first * 2 ** (attempt - 1), RETRY_MS.most);
  if (state === 'FAILED') return { atMs: endMs + pauseMs, attempt: attempt + 1 };
  if (state !== 'SUCCEEDED' || drift === undefined) return undefined;
  // Drift that comes back at once is someone else's controller at work, and is fought ever more slowly.
  return nowMs - endMs > 2 * pauseMs + RETRY_MS.first * 3
    ? { atMs: nowMs, attempt: 1 }
    : { atMs: endMs + pauseMs, attempt: attempt + 1 };
}

/** No edit, be it only of a label, may set going again what a person has stopped. Asking for a retry may. */
export function needsApproval(earlier: OperationStatus | undefined, retry: string | undefined): boolean {
  if (!earlier || earlier.state === 'SUCCEEDED' || earlier.retry !== retry) return false;
  return earlier.state === 'CANCELLED' || earlier.pausedBy !== undefined || earlier.requireApproval === true;
}

/** A retry keeps the failure of the attempt before it until its own plan stands, so that Stalled does not flicker. */
export function withProgress(operation: OperationStatus, seen: Seen): OperationStatus {
  const { progress, plan, result, endMs } = seen;
  const { warnings = [] } = (result ?? {}) as Partial<ApplyKafkaResult>;
  const pause = pauseOf(seen);
  const { state, step, blocker, planDigest, failure } = progress;
  return {
    ...operation,
    state,
    step,
    blocker: blocker && { reason: blocker.reason, message: blocker.message },
    planDigest,
    failure: failure
      ? { type: failure.type, message: withFields(describeFailure(failure)) }
      : plan
        ? undefined
        : operation.failure,
    endTime: endMs === undefined ? undefined : new Date(endMs).toISOString(),
    warnings: warnings.length > 0 ? warnings.map(withFields) : undefined,
    pausedBy: pause && pause.by !== LEADER ? (pause.by ?? 'someone') : undefined,
  };
}

/** Undefined if it is not known yet whether a cluster that is as declared also serves. */
export function verdictOf(
  { desired, changedAtMs, isPaused, operation, drift, trouble, skipped = [] }: Facts,
  nowMs: number,
): Verdict | undefined {
  if ('problem' in desired) {
    const { lacksPools, problem: message } = desired;
    return lacksPools && nowMs < patienceEndMs(changedAtMs)
      ? { holds: 'Reconciling', reason: 'WaitingForPools', message }
      : { holds: 'Stalled', reason: 'InvalidSpec', message };
  }
  const paused = { reason: 'Paused', message: 'reconciliation is paused, and the cluster is not as declared' };
  if (operation?.desiredState !== desired.digest)
    return isPaused
      ? paused
      : {
          holds: 'Reconciling',
          reason: 'Pending',
          message: 'an apply starts once the resources have stopped changing',
        };
  const { id, state, step, blocker, failure } = operation;
  if (failure) {
    const retry = state === 'CANCELLED' ? ' To try again, give the annotation pawl.dev/retry a new value.' : '';
    return { holds: 'Stalled', reason: pascalCase(failure.type), message: failure.message + retry };
  }
  if (!isFinal(state)) {
    const approve = state === 'AWAITING_APPROVAL' ? `. Run "pawl ops approve ${id}"` : '';
    const message = `${id}: ${withFields(blocker?.message ?? step ?? 'queued')}${approve}`;
    return isPaused ? paused : { holds: 'Reconciling', reason: blocker?.reason ?? 'Applying', message };
  }
  if (drift !== undefined) return isPaused ? paused : { holds: 'Reconciling', reason: 'Drift', message: drift };
  if (trouble === 'unknown') return undefined;
  const except = skipped.length > 0 ? `, but the changes have skipped ${formatList(skipped)}` : '';
  return trouble ?? { holds: 'Ready', reason: 'Applied', message: `every node serves as declared${except}` };
}

/** Until then, missing pools are taken to be on their way. */
export function patienceEndMs(changedAtMs: number): number {
  return changedAtMs + 60_000;
}

export function conditionsOf(
  { holds, reason, message }: Verdict,
  observedGeneration: number,
  before: readonly ResourceCondition[],
  nowMs: number,
): ResourceCondition[] {
  return (['Ready', 'Reconciling', 'Stalled'] as const).map((type) => {
    const status = type === holds ? 'True' : 'False';
    const same = before.find((each) => each.type === type && each.status === status);
    return {
      type,
      status,
      reason,
      message: type === 'Ready' || type === holds ? clip(oneLine(message), MAX_MESSAGE_BYTES) : '',
      observedGeneration,
      lastTransitionTime: same?.lastTransitionTime ?? new Date(nowMs).toISOString().replace(/\.\d+/, ''),
    };
  });
}

/** A field that is undefined is not stored. */
export function isSameStatus(wanted: object, stored: object): boolean {
  return isDeepStrictEqual(JSON.parse(JSON.stringify(wanted)), JSON.parse(JSON.stringify(stored)));
}

export function pascalCase(type: string): string {
  return type.toLowerCase().replace(/(?:^|_)(.)/g, (_, letter: string) => letter.toUpperCase());
}
