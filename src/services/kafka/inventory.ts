// What there is of a declared cluster.
import { ConfigMap, PersistentVolumeClaim, Pod, Secret, Service } from '../../clients/kube/apis/core-v1.ts';
import { Ingress, NetworkPolicy } from '../../clients/kube/apis/networking-v1.ts';
import { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { PodDisruptionBudget } from '../../clients/kube/apis/policy-v1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import type { Resource } from '../../clients/kube/resource.ts';
import type { Kind } from '../../clients/kube/scheme.ts';
import { Ledger } from '../../kafka/declared/ledger.ts';
import { clusterSelector, namesOf } from '../../kafka/declared/names.ts';
import { ofKind } from '../../kafka/declared/of-kind.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Namespaced } from '../namespace.ts';
import { readPodSets } from './podsets.ts';

const KINDS = {
  PodSet,
  Pod,
  Ingress,
  Service,
  NetworkPolicy,
  PodDisruptionBudget,
  PersistentVolumeClaim,
  Secret,
  ConfigMap,
};
export const LEDGER_KEY = 'ledger.json';

export function resourceOf({ kube, namespace }: Namespaced, kind: string): Resource<KubeObject, unknown> {
  const known: Kind = KINDS[kind as keyof typeof KINDS];
  return kube.resource(known, namespace);
}

/** Every object with the cluster's label, or those of some kinds. */
export async function readInventory(
  place: Namespaced,
  cluster: string,
  kinds: readonly string[] = Object.keys(KINDS),
): Promise<KubeObject[]> {
  const lists = kinds.map(async (kind) =>
    kind === 'PodSet'
      ? readPodSets(place, cluster)
      : (await resourceOf(place, kind).list({ labelSelector: clusterSelector(cluster) })).items,
  );
  return (await Promise.all(lists)).flat();
}

export async function readClaims(place: Namespaced, cluster: string): Promise<PersistentVolumeClaim[]> {
  return ofKind('PersistentVolumeClaim', await readInventory(place, cluster, ['PersistentVolumeClaim']));
}

export async function readLedger({ kube, namespace }: Namespaced, cluster: string): Promise<Ledger | undefined> {
  const map = await kube.resource(ConfigMap, namespace).get(namesOf(cluster).ledger);
  return map && ledgerIn(map);
}

export function ledgerAmong(cluster: string, present: readonly KubeObject[]): KubeObject | undefined {
  return present.find(({ kind, metadata }) => kind === 'ConfigMap' && metadata.name === namesOf(cluster).ledger);
}

export function ledgerIn({ metadata: { name }, data }: KubeObject & { data?: Record<string, string> }): Ledger {
  try {
    return Ledger.parse(JSON.parse(data?.[LEDGER_KEY] ?? ''));
  } catch {
    throw new PawlError('CONFLICT', `the ConfigMap ${name}, which holds the cluster's ids, cannot be read`, {
      object: `configmap/${name}`,
      nextStep: 'Restore it from a backup',
    });
  }
}
