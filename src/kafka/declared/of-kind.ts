import type { ConfigMap, PersistentVolumeClaim, Pod, Secret, Service } from '../../clients/kube/apis/core-v1.ts';
import type { Ingress, NetworkPolicy } from '../../clients/kube/apis/networking-v1.ts';
import type { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';

interface Kinds {
  ConfigMap: ConfigMap;
  Ingress: Ingress;
  NetworkPolicy: NetworkPolicy;
  PersistentVolumeClaim: PersistentVolumeClaim;
  Pod: Pod;
  PodSet: PodSet;
  Secret: Secret;
  Service: Service;
}

/** The objects must have been read with their kinds' schemas, as those of an inventory are. */
export function ofKind<Kind extends keyof Kinds>(kind: Kind, objects: readonly KubeObject[]): Kinds[Kind][] {
  return objects.filter((object): object is Kinds[Kind] => object.kind === kind);
}
