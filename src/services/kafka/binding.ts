import { CustomResourceDefinition } from '../../clients/kube/apis/apiextensions-v1.ts';
import { ConfigMap } from '../../clients/kube/apis/core-v1.ts';
import { KafkaResource } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import type { Clientset } from '../../clients/kube/clientset.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { ifAllowed } from '../../clients/kube/rest.ts';
import type { Kind } from '../../clients/kube/scheme.ts';
import { isTerminating } from '../../clients/kube/status.ts';
import { hashOf } from '../../kafka/declared/hash.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import type { Namespaced } from '../namespace.ts';
import { LEDGER_KEY, ledgerAmong, ledgerIn } from './inventory.ts';

/**
 * A resource is also missing after its CRD was deleted, or while a backup is restored, and neither asks for the cluster
 * to go. Both change this hash, which the ledger notes. `present` must have the cluster's ConfigMaps.
 */
export async function bindingOf(
  { kube }: Namespaced,
  cluster: string,
  present: readonly KubeObject[],
): Promise<string | undefined> {
  const ledger = ledgerAmong(cluster, present);
  if (!ledger || !(await kube.discover(KafkaResource))) return undefined;
  const crd = await ifAllowed(crdUidOf(kube, KafkaResource));
  return crd && hashOf([ledger.metadata.uid, crd]);
}

/** Whether the ledger among `present` notes the binding that holds now, without which a deletion does not count. */
export async function isBound(place: Namespaced, cluster: string, present: readonly KubeObject[]): Promise<boolean> {
  const map = ledgerAmong(cluster, present);
  const binding = map && ledgerIn(map).resource?.binding;
  return Boolean(binding) && binding === (await bindingOf(place, cluster, present));
}

/** Whether someone has deleted the cluster's Kafka resource, and the leader is therefore to stop the cluster. */
export async function isResourceDeleted(place: Namespaced, cluster: string): Promise<boolean> {
  const { kube, namespace } = place;
  const map = await kube.resource(ConfigMap, namespace).get(namesOf(cluster).ledger);
  if (!map || !(await isBound(place, cluster, [map]))) return false;
  const kafka = await kube.resource(KafkaResource, namespace).get(cluster);
  return !kafka || isTerminating(kafka);
}

/** Undefined for a CRD that is gone or going. */
export async function crdUidOf(kube: Clientset, { plural, group }: Kind): Promise<string | undefined> {
  const crd = await kube.resource(CustomResourceDefinition).get(`${plural}.${group}`);
  return crd && !isTerminating(crd) ? crd.metadata.uid : undefined;
}

/** Without a binding, the cluster runs on when its resource is gone. It fails if the ledger has changed since it was read. */
export async function writeBinding(
  { kube, namespace }: Namespaced,
  cluster: string,
  present: readonly KubeObject[],
  binding: string | undefined,
): Promise<void> {
  const map = ledgerAmong(cluster, present);
  const ledger = map && ledgerIn(map);
  if (!map || !ledger?.resource || ledger.resource.binding === binding) return;
  const { name, resourceVersion } = map.metadata;
  const data = { [LEDGER_KEY]: JSON.stringify({ ...ledger, resource: { ...ledger.resource, binding } }) };
  await kube.resource(ConfigMap, namespace).patch(name, { metadata: { resourceVersion }, data });
}
