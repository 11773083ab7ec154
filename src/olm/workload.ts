// What is wrong with a Deployment's pods. Only its newest ReplicaSet counts: the pods being replaced may be broken.
import type { Deployment, ReplicaSet } from '../clients/kube/apis/apps-v1.ts';
import type { Pod } from '../clients/kube/apis/core-v1.ts';
import { isOwnedBy, isTerminating, refOf, startFailure } from '../clients/kube/status.ts';
import type { Symptom } from './diagnosis.ts';

export interface Workload {
  readonly deployment: Deployment;
  readonly replicaSet?: ReplicaSet;
  readonly pods: readonly Pod[];
}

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

export function workloadTrouble({ deployment, replicaSet, pods }: Workload): Symptom | undefined {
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
  return pods.map((pod) => podTrouble(pod, `the pod of ${name}`)).find(Boolean);
}

export function podTrouble(pod: Pod, whose: string): Symptom | undefined {
  const object = refOf(pod);
  const looping = containersOf(pod).find(
    ({ restartCount, state }) => restartCount >= CRASH_LOOP_RESTARTS && (state.terminated?.exitCode || state.waiting),
  );
  if (looping) {
    const message = `${whose} keeps crashing: ${describeCrash(looping)}`;
    return { reason: 'CrashLoop', message, object, final: { afterMs: 0, nextStep: readLog(pod, looping.name) } };
  }
  const failure = startFailure(pod);
  if (!failure) return undefined;
  const message = `${whose} does not start: ${failure.message}`;
  // The kubelet tries again after about 10 and 30 s.
  const final = { afterMs: 40_000, nextStep: "Check the image's name, and that the cluster may pull it" };
  return failure.kind === 'pull'
    ? { reason: 'ImagePull', message, object, final }
    : { reason: 'PodFailing', message, object };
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
