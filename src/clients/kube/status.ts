// Reads what an object's status says. No I/O, so that rules can use it.
import type { Pod } from './apis/core-v1.ts';
import type { KubeObject } from './meta.ts';

/** The form that kubectl takes, such as "pod/kafka-0". */
export function refOf({ kind, metadata }: Pick<KubeObject, 'kind'> & { metadata: { name: string } }): string {
  return `${kind.toLowerCase()}/${metadata.name}`;
}

export function isTerminating({ metadata }: KubeObject): boolean {
  return metadata.deletionTimestamp !== undefined;
}

/** A terminating pod can still show the Ready condition. */
export function isReady(pod: Pod): boolean {
  return !isTerminating(pod) && pod.status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
}

const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName'];
const SETUP_FAILURES = ['CreateContainerConfigError', 'CreateContainerError', 'RunContainerError'];

export interface StartFailure {
  readonly kind: 'schedule' | 'pull' | 'setup' | 'crash';
  /** Stays the same while the kubelet backs off and retries. */
  readonly message: string;
}

/** Why the pod fails to start, if it does. */
export function startFailure({ status }: Pod): StartFailure | undefined {
  const unscheduled = status.conditions.find(
    ({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable',
  );
  if (unscheduled) return { kind: 'schedule', message: `it cannot be scheduled: ${unscheduled.message}` };
  for (const { name, image, state } of [...status.initContainerStatuses, ...status.containerStatuses]) {
    const { reason = '', message = '' } = state.waiting ?? {};
    if (PULL_FAILURES.includes(reason)) return { kind: 'pull', message: `its image ${image} cannot be pulled` };
    if (SETUP_FAILURES.includes(reason))
      return { kind: 'setup', message: `its container ${name} cannot be created: ${message}` };
    if (reason === 'CrashLoopBackOff') return { kind: 'crash', message: `its container ${name} keeps crashing` };
  }
  return undefined;
}

export function isOwnedBy({ metadata }: KubeObject, owner: KubeObject): boolean {
  return metadata.ownerReferences.some(({ uid }) => uid === owner.metadata.uid);
}
