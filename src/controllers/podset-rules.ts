// What a PodSet asks of its controller. An outdated pod is never among it: only a roll restarts one.
import type { Pod } from '../clients/kube/apis/core-v1.ts';
import type { PodManifest, PodSet } from '../clients/kube/apis/pawl-v1alpha1.ts';
import { POD_SET_LABEL, REVISION } from '../clients/kube/meta.ts';
import { isOwnedBy, isReady, isTerminating } from '../clients/kube/status.ts';
import { lacksAnswers } from '../kafka/declared/machine.ts';

export type Chore =
  | { readonly verb: 'create'; readonly manifest: PodManifest }
  | { readonly verb: 'delete' | 'adopt' | 'locate'; readonly pod: Pod };

/** `pods` are those with the set's label. */
export function choresOf(set: PodSet, pods: readonly Pod[]): Chore[] {
  if (isTerminating(set)) return [];
  const present = new Set(pods.map(({ metadata }) => metadata.name));
  const wanted = new Set(set.spec.pods.map(({ metadata }) => metadata.name));
  const isSelected = ({ metadata }: Pod) =>
    Object.entries(set.spec.selector.matchLabels).every(([key, value]) => metadata.labels[key] === value);

  const upkeep = (pod: Pod): Chore[] => {
    // A pod of an earlier set of this name is left to the garbage collector.
    const isFree = pod.metadata.ownerReferences.length === 0;
    if (isTerminating(pod) || !(isFree || isOwnedBy(pod, set))) return [];
    if (!wanted.has(pod.metadata.name)) return isSelected(pod) ? [{ verb: 'delete', pod }] : [];
    if (pod.status.phase === 'Failed' || pod.status.phase === 'Succeeded') return [{ verb: 'delete', pod }];
    if (isFree) return [{ verb: 'adopt', pod }];
    return pod.spec.nodeName && lacksAnswers(pod) ? [{ verb: 'locate', pod }] : [];
  };
  return [
    ...set.spec.pods.flatMap((manifest): Chore[] =>
      present.has(manifest.metadata.name) ? [] : [{ verb: 'create', manifest }],
    ),
    ...pods.flatMap(upkeep),
  ];
}

export function ownerReferences({ apiVersion, kind, metadata: { name, uid } }: PodSet) {
  return [{ apiVersion, kind, name, uid, controller: true }];
}

export function podFrom(set: PodSet, { metadata, spec }: PodManifest) {
  const labels = { ...metadata.labels, ...set.spec.selector.matchLabels, [POD_SET_LABEL]: set.metadata.name };
  return { metadata: { ...metadata, labels, ownerReferences: ownerReferences(set) }, spec };
}

export function statusOf(set: PodSet, pods: readonly Pod[], problem: string | undefined): PodSet['status'] {
  const byName = new Map(pods.map((pod) => [pod.metadata.name, pod]));
  const count = (holds: (pod: Pod, manifest: PodManifest) => boolean) =>
    set.spec.pods.filter((manifest) => {
      const pod = byName.get(manifest.metadata.name);
      return pod && !isTerminating(pod) && holds(pod, manifest);
    }).length;
  return {
    observedGeneration: set.metadata.generation,
    pods: set.spec.pods.length,
    readyPods: count(isReady),
    currentPods: count(
      (pod, manifest) => pod.metadata.annotations[REVISION] === manifest.metadata.annotations[REVISION],
    ),
    conditions: problem ? [{ type: 'Error', status: 'True', reason: 'WriteRefused', message: problem }] : [],
  };
}
