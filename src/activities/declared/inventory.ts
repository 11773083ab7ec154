// What there is of a declared cluster.
import { ConfigMap, PersistentVolumeClaim, Pod, Secret, Service } from '../../clients/kube/apis/core-v1.ts';
import { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { PodDisruptionBudget } from '../../clients/kube/apis/policy-v1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import type { Resource } from '../../clients/kube/resource.ts';
import type { Kind } from '../../clients/kube/scheme.ts';
import { Ledger } from '../../kafka/declared/ledger.ts';
import { clusterSelector, labelsOf, namesOf } from '../../kafka/declared/names.ts';
import { PawlError } from '../../operations/failure.ts';
import { readPodSets } from '../../services/kafka/podsets.ts';
import type { Step } from '../step.ts';

const KINDS = { PodSet, Pod, Service, PodDisruptionBudget, PersistentVolumeClaim, Secret, ConfigMap };
const LEDGER_KEY = 'ledger.json';

export function resourceOf({ kube, operation }: Step, kind: string): Resource<KubeObject, unknown> {
  const known: Kind = KINDS[kind as keyof typeof KINDS];
  return kube.resource(known, operation.namespace);
}

/** Every object with the cluster's label. */
export async function readInventory(step: Step, cluster: string): Promise<KubeObject[]> {
  const lists = Object.keys(KINDS).map(async (kind) =>
    kind === 'PodSet'
      ? readPodSets(step, cluster)
      : (await resourceOf(step, kind).list({ labelSelector: clusterSelector(cluster) })).items,
  );
  return (await Promise.all(lists)).flat();
}

export async function readLedger({ kube, operation }: Step, cluster: string): Promise<Ledger | undefined> {
  const { ledger: name } = namesOf(cluster);
  const map = await kube.resource(ConfigMap, operation.namespace).get(name);
  try {
    return map && Ledger.parse(JSON.parse(map.data[LEDGER_KEY] ?? ''));
  } catch {
    throw new PawlError('CONFLICT', `the ConfigMap ${name}, which holds the cluster's ids, cannot be read`, {
      object: `configmap/${name}`,
      nextStep: 'Restore it from a backup',
    });
  }
}

/** A write that only takes note of what is so may skip `confirm`, and so need no open window. */
export async function writeLedger(step: Step, cluster: string, ledger: Ledger, { confirm = true } = {}): Promise<void> {
  const maps = step.kube.resource(ConfigMap, step.namespace);
  const { ledger: name } = namesOf(cluster);
  const data = { [LEDGER_KEY]: JSON.stringify(Ledger.parse(ledger)) };
  const present = await maps.get(name);
  if (present?.data[LEDGER_KEY] === data[LEDGER_KEY]) return;
  if (confirm) await step.confirm();
  // Both fail if another attempt has written meanwhile, so a cluster never gets a second id.
  await (present
    ? maps.update({ ...present, data })
    : maps.create({ metadata: { name, labels: labelsOf(cluster) }, data }));
}
