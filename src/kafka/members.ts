import type { Pod } from '../clients/kube/apis/core-v1.ts';
import type { OwnerReference } from '../clients/kube/meta.ts';
import { isReady, isTerminating, startFailure } from '../clients/kube/status.ts';
import type { Blocker } from '../operations/blocker.ts';
import { hide, valuesIn } from '../yaml/secrets.ts';
import type { Mounts } from './mounts.ts';

/** A place in a Kafka cluster that a pod should fill, whatever kind of object keeps it filled. */
export interface Member {
  readonly name: string;
  readonly pod?: Pod;
  readonly owner: OwnerReference;
  /** The pod would come back from another template. */
  readonly oldRevision: boolean;
  /** Names what a new pod would be made from, so that an approval can be bound to it. */
  readonly template?: unknown;
  /** What else would be different in a new pod. */
  readonly changes: readonly string[];
  /** Why it cannot be told whether its configuration has changed. */
  readonly doubt?: string;
  /** What a new pod would load, where pawl keeps the record of that. */
  readonly mounts?: Mounts;
  /** What controls its StatefulSet, as "kind/name". */
  readonly operator?: string;
  /** Its owner brings pods back one at a time. */
  readonly serial?: boolean;
  /** Why its owner would not, or not only, replace this pod now. */
  readonly obstacle?: Blocker;
}

const BROKEN_AFTER_MS = 30_000;

export function isOutdated({ oldRevision, changes }: Member): boolean {
  return oldRevision || changes.length > 0;
}

/** Why the pod fails to start, in words that stay the same through a crash loop. */
export function failureOf(pod: Pod): string | undefined {
  const { initContainerStatuses, containerStatuses } = pod.status;
  const crashed = [...initContainerStatuses, ...containerStatuses].find(
    ({ state, restartCount }) =>
      state.terminated &&
      (state.terminated.exitCode !== 0 || (restartCount > 0 && containerStatuses.some((each) => each.state === state))),
  );
  if (isTerminating(pod)) return undefined;
  const failure = startFailure(pod);
  // A container runtime quotes a variable that it cannot set.
  if (failure?.kind === 'setup') return hide(failure.message, valuesIn(pod.spec));
  return failure?.message ?? (crashed && `its container ${crashed.name} keeps crashing`);
}

/** Why Kubernetes counts the member as down. */
export function downReason({ pod }: Member): string | undefined {
  if (!pod) return 'does not exist';
  if (isTerminating(pod)) return 'is terminating';
  if (isReady(pod)) return undefined;
  const failure = failureOf(pod);
  return failure ? `does not start (${failure})` : 'is not ready';
}

/** Unready for some time, and not for want of time. */
export function isFailing({ pod }: Member, nowMs: number): boolean {
  if (!pod || isReady(pod) || !failureOf(pod)) return false;
  const since =
    pod.status.conditions.find(({ type }) => type === 'Ready')?.lastTransitionTime ?? pod.metadata.creationTimestamp;
  return nowMs - Date.parse(since ?? '') >= BROKEN_AFTER_MS;
}

/** Failing and outdated, so that only a new pod can mend it. If just a sidecar fails, Kafka may still be serving. */
export function isBroken(member: Member, nowMs: number): boolean {
  return isOutdated(member) && isFailing(member, nowMs);
}

/** True once the pod that was planned for is on its way out, whoever deleted it. */
export function isReplaced(pod: Pod | undefined, plannedUid: string): boolean {
  return pod?.metadata.uid !== plannedUid || isTerminating(pod);
}
