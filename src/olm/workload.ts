// What is wrong with a Deployment's pods. Only its newest ReplicaSet counts: the pods being replaced may be broken.
import type { Deployment, ReplicaSet } from '../clients/kube/apis/apps-v1.ts';
import type { CoreEvent, Pod } from '../clients/kube/apis/core-v1.ts';
import { isOwnedBy, isReady, isTerminating, refOf, startFailure } from '../clients/kube/status.ts';
import { hide, valuesIn } from '../yaml/secrets.ts';
import type { Symptom } from './diagnosis.ts';

export interface Workload {
  readonly deployment: Deployment;
  readonly replicaSet?: ReplicaSet;
  readonly pods: readonly Pod[];
  /** Events of type Warning, which may also be about other pods. */
  readonly warnings?: readonly CoreEvent[];
}

const SANDBOX_FAILURES = [
  'FailedMount',
  'FailedAttachVolume',
  'FailedMapVolume',
  'FailedCreatePodSandBox',
  'NetworkNotReady',
];
const REVISION = 'deployment.kubernetes.io/revision';
/** One or two crashes are common in an install that then succeeds. */
const CRASH_LOOP_RESTARTS = 3;

export function currentWorkload(
  deployment: Deployment,
  replicaSets: readonly ReplicaSet[],
  pods: readonly Pod[],
): Workload {
  const { metadata, status } = deployment;
  if (status.observedGeneration < metadata.generation) return { deployment, pods: [] };
  const replicaSet = replicaSets.find(
    (set) => isOwnedBy(set, deployment) && set.metadata.annotations[REVISION] === metadata.annotations[REVISION],
  );
  return {
    deployment,
    replicaSet,
    pods: pods.filter((pod) => replicaSet && isOwnedBy(pod, replicaSet) && !isTerminating(pod)),
  };
}

export function workloadTrouble({ deployment, replicaSet, pods, warnings }: Workload): Symptom | undefined {
  const { name } = deployment.metadata;
  const refused = replicaSet?.status.conditions.find(
    ({ type, status }) => type === 'ReplicaFailure' && status === 'True',
  );
  if (replicaSet && refused) {
    // Each try has another pod name. A missing service account or a full quota may pass; a policy will not.
    const cause = refused.message.replace(/^pods "[^"]*" is forbidden: /, '');
    const final = cause.includes('PodSecurity')
      ? {
          afterMs: 3000,
          nextStep: "Give the pod the security context that it names, or relax the namespace's Pod Security level",
        }
      : { afterMs: 40_000, nextStep: 'Remove the cause and run the command again' };
    return {
      reason: 'PodRefused',
      message: `the cluster refuses the pod of ${name}: ${cause}`,
      object: refOf(replicaSet),
      final,
    };
  }
  return pods.map((pod) => podTrouble(pod, `the pod of ${name}`, warnings)).find(Boolean);
}

export function podTrouble(pod: Pod, whose: string, warnings: readonly CoreEvent[] = []): Symptom | undefined {
  const object = refOf(pod);
  const looping = containersOf(pod).find(
    ({ restartCount, state }) => restartCount >= CRASH_LOOP_RESTARTS && (state.terminated?.exitCode || state.waiting),
  );
  if (looping) {
    const message = `${whose} keeps crashing: ${describeCrash(looping)}`;
    return { reason: 'CrashLoop', message, object, final: { afterMs: 0, nextStep: readLog(pod, looping.name) } };
  }
  const failure = startFailure(pod);
  const events = warnings
    .filter(({ involvedObject }) => involvedObject.uid === pod.metadata.uid)
    .toSorted((a, b) => (a.lastTimestamp ?? '').localeCompare(b.lastTimestamp ?? ''));
  if (!failure) return eventTrouble(pod, whose, events);
  const pull =
    failure.kind === 'pull' ? events.findLast((event) => event.message.startsWith('Failed to pull')) : undefined;
  // A container runtime quotes a variable that it cannot set.
  const cause = failure.kind === 'setup' ? hide(failure.message, valuesIn(pod.spec)) : failure.message;
  const message = `${whose} does not start: ${cause}${pull ? ` (${pull.message})` : ''}`;
  // The kubelet tries again after about 10 and 30 s.
  const final = { afterMs: 40_000, nextStep: "Check the image's name, and that the cluster may pull it" };
  return failure.kind === 'pull'
    ? { reason: 'ImagePull', message, object, final }
    : { reason: 'PodFailing', message, object };
}

/** What only Events tell. They outlast their cause, so each counts only while the pod is still at that stage. */
function eventTrouble(pod: Pod, whose: string, events: readonly CoreEvent[]): Symptom | undefined {
  if (isReady(pod)) return undefined;
  const object = refOf(pod);
  if (containersOf(pod).every(({ state }) => state.waiting)) {
    const event = events.findLast(({ reason }) => SANDBOX_FAILURES.includes(reason));
    return (
      event && { reason: 'PodFailing', message: `${whose} does not start: ${event.reason}: ${event.message}`, object }
    );
  }
  // The rest of the message is the probe's output, which may hold a secret.
  const probe = events
    .findLast(({ reason }) => reason === 'Unhealthy')
    ?.message.match(/^\w+ probe (failed|errored)/)?.[0];
  return probe === undefined ? undefined : { reason: 'PodUnready', message: `${whose} is not ready: ${probe}`, object };
}

/** Restart counts by pod and container. */
export function restartsOf(workloads: readonly Workload[]): Record<string, number> {
  return Object.fromEntries(
    workloads.flatMap(({ pods }) =>
      pods.flatMap((pod) =>
        pod.status.containerStatuses.map(({ name, restartCount }) => [`${pod.metadata.name}/${name}`, restartCount]),
      ),
    ),
  );
}

/** A container that has stopped since `before`. Without a probe, its CSV can stay Succeeded all the while. */
export function crashSince(
  before: Readonly<Record<string, number>>,
  workloads: readonly Workload[],
): Symptom | undefined {
  for (const pod of workloads.flatMap(({ pods }) => pods)) {
    const crashed = pod.status.containerStatuses.find(
      ({ name, restartCount, state }) =>
        restartCount > (before[`${pod.metadata.name}/${name}`] ?? 0) ||
        state.terminated ||
        state.waiting?.reason === 'CrashLoopBackOff',
    );
    if (!crashed) continue;
    const message = `the operator crashed after it had succeeded: ${describeCrash(crashed)}`;
    return {
      reason: 'Unstable',
      message,
      object: refOf(pod),
      final: { afterMs: 0, nextStep: readLog(pod, crashed.name) },
    };
  }
  return undefined;
}

function containersOf({ status }: Pod): Pod['status']['containerStatuses'] {
  return [...status.initContainerStatuses, ...status.containerStatuses];
}

/** Without the termination message, which is the program's own output and may hold a secret. */
function describeCrash({ name, state, lastState }: Pod['status']['containerStatuses'][number]): string {
  const ending = state.terminated ?? lastState.terminated;
  return `its container ${name} ${ending ? `exited with code ${ending.exitCode} (${ending.reason})` : 'has stopped'}`;
}

function readLog({ metadata }: Pod, container: string): string {
  return `See why with "kubectl logs --previous -n ${metadata.namespace} ${metadata.name} -c ${container}"`;
}
