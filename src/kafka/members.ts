import type { Pod } from '../clients/kube/apis/core-v1.ts';
import type { PodDisruptionBudget } from '../clients/kube/apis/policy-v1.ts';
import { matchesSelector } from '../clients/kube/selector.ts';
import { type Finding, isReady, isTerminating, refOf, startFailure } from '../clients/kube/status.ts';

/** A place in a Kafka cluster that a pod should fill, whatever kind of object keeps it filled. */
export interface Member {
  readonly name: string;
  readonly pod?: Pod;
  /** The pod would come back from another template. */
  readonly outdated: boolean;
  /** Why its owner would not, or not only, replace this pod now. */
  readonly obstacle?: Finding;
}

const BROKEN_AFTER_MS = 30_000;
const USUAL_PORTS = [9092, 9093];

/** Why Kubernetes counts the member as down. */
export function downReason({ pod }: Member): string | undefined {
  if (!pod) return 'does not exist';
  if (isTerminating(pod)) return 'is terminating';
  if (isReady(pod)) return undefined;
  const failure = startFailure(pod);
  return failure ? `does not start (${failure.message})` : 'is not ready';
}

/** Failing to start for some time, and outdated. It is down already, and only a new pod can mend it. */
export function isBroken({ pod, outdated }: Member, nowMs: number): boolean {
  if (!pod || !outdated || isReady(pod) || !startFailure(pod)) return false;
  // A sidecar that fails makes the pod unready while Kafka runs on.
  if (pod.status.containerStatuses.some(({ ready }) => ready)) return false;
  const since =
    pod.status.conditions.find(({ type }) => type === 'Ready')?.lastTransitionTime ?? pod.metadata.creationTimestamp;
  return nowMs - Date.parse(since ?? '') >= BROKEN_AFTER_MS;
}

/** True once the pod that was planned for is on its way out, whoever deleted it. */
export function isReplaced(pod: Pod | undefined, plannedUid: string): boolean {
  return pod?.metadata.uid !== plannedUid || isTerminating(pod);
}

/** A direct delete ignores disruption budgets, so the roll has to respect them itself. */
export function budgetObstacle(pod: Pod, budgets: readonly PodDisruptionBudget[]): Finding | undefined {
  if (!isReady(pod)) return undefined;
  const exhausted = budgets.find(
    ({ metadata, spec, status }) =>
      spec.selector &&
      matchesSelector(spec.selector, pod.metadata.labels) &&
      (status.disruptionsAllowed < 1 || status.observedGeneration < metadata.generation),
  );
  const message = `the disruption budget ${exhausted?.metadata.name} allows no disruption`;
  return exhausted && { reason: 'DisruptionBudget', message, object: refOf(exhausted) };
}

/** The ports on which a pod may speak Kafka, likeliest first. */
export function candidatePorts(pod: Pod): number[] {
  const declared = pod.spec.containers
    .flatMap(({ ports }) => ports)
    .filter(({ name, protocol }) => protocol === 'TCP' && !/jmx|metric|http|prom|agent/.test(name))
    .filter(
      ({ name, containerPort }) =>
        /kafka|broker|client|plain|intern|control|ctrl/.test(name) || /909\d$/.test(String(containerPort)),
    )
    .toSorted((a, b) => Number(/control|ctrl/.test(a.name)) - Number(/control|ctrl/.test(b.name)));
  return [...new Set([...declared.map(({ containerPort }) => containerPort), ...USUAL_PORTS])];
}
