import type { PersistentVolumeClaim, Pod, Secret } from '../../clients/kube/apis/core-v1.ts';
import type { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';

interface Kinds {
  PersistentVolumeClaim: PersistentVolumeClaim;
  Pod: Pod;
  PodSet: PodSet;
  Secret: Secret;
}

/** The objects must have been read with their kinds' schemas, as those of an inventory are. */
export function ofKind<Kind extends keyof Kinds>(kind: Kind, objects: readonly KubeObject[]): Kinds[Kind][] {
  return objects.filter((object): object is Kinds[Kind] => object.kind === kind);
}
