// Gives back what an operation holds on the cluster, with no word to Temporal.
import { setTimeout as sleep } from 'node:timers/promises';
import { classify } from '../activities/faults.ts';
import { Lease } from '../clients/kube/apis/coordination-v1.ts';
import type { Clientset } from '../clients/kube/clientset.ts';
import { findKubeconfigs } from '../clients/kube/kubeconfig.ts';
import { LOCK_TARGET } from '../clients/kube/lease.ts';
import { hasStatus } from '../clients/kube/rest.ts';
import { refOf } from '../clients/kube/status.ts';
import { handBackPatch, PAUSED_BY } from '../kafka/strimzi-pause.ts';
import { PawlError } from '../operations/failure.ts';
import type { ClusterOptions, Released } from '../operations/host.ts';
import { Cluster } from '../services/kafka/cluster.ts';
import { deleteRecord, recordIn } from '../services/kafka/rebalance/record.ts';
import { leftoverWarnings, windUp } from '../services/kafka/rebalance/wind-up.ts';
import { findKafka } from '../services/kafka/strimzi.ts';
import { parseHolder } from '../services/lock-holder.ts';
import { createClusters, expectCluster } from './clusters.ts';

/** A holder renews every 5 s. */
const WATCH_MS = 7000;
const SURELY_STALE_MS = 120_000;
const MANAGED = 'app.kubernetes.io/managed-by=pawl';

export async function release(target: string, options: ClusterOptions & { force?: boolean }): Promise<Released[]> {
  const kube = expectCluster(createClusters(findKubeconfigs(options.kubeconfig)), options.context);
  const namespace = options.namespace || kube.defaultNamespace;
  try {
    // The lock first: if its holder turns out to be alive, the pause must stay.
    return [
      ...(await freeLocks(kube, namespace, target, options.force ?? false)),
      ...(await endMoves(kube, namespace, target)),
      ...(await endPause(kube, namespace, target)),
    ];
  } catch (error) {
    const { failure } = classify(error, { failFast: true });
    throw new PawlError(failure.type, failure.message, failure);
  }
}

async function freeLocks(kube: Clientset, namespace: string, target: string, force: boolean): Promise<Released[]> {
  const leases = kube.resource(Lease, namespace);
  const locks = (await leases.list({ labelSelector: MANAGED })).items.filter(
    ({ metadata }) => LOCK_TARGET in metadata.annotations,
  );
  const chosen = locks.filter(({ metadata: { name, annotations } }) =>
    [name, name.replace(/^pawl-/, ''), annotations[LOCK_TARGET]].includes(target),
  );
  if (chosen.length === 0 && locks.length > 0 && !(await findKafka({ kube, namespace }, target))) {
    const others = locks.map(({ metadata }) => `${metadata.name} (for ${metadata.annotations[LOCK_TARGET]})`);
    throw new PawlError('NOT_FOUND', `there is no lock for ${target} in namespace ${namespace}`, {
      nextStep: `Name one of: ${others.join(', ')}`,
    });
  }

  if (!force && chosen.some(({ spec }) => !(Date.now() - Date.parse(spec.renewTime ?? '') > SURELY_STALE_MS)))
    await sleep(WATCH_MS);
  const released: Released[] = [];
  for (const lease of chosen) {
    const { name, uid, resourceVersion } = lease.metadata;
    const holder = parseHolder(lease.spec.holderIdentity ?? '').id;
    try {
      if (await leases.delete(name, { preconditions: force ? { uid } : { uid, resourceVersion } }))
        released.push({ object: refOf(lease), holder });
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      throw new PawlError('CONFLICT', `a worker still renews the lock for ${holder}, and may be waiting for a broker`, {
        object: refOf(lease),
        nextStep: `End it with "pawl ops cancel ${holder}", stop that worker, or pass --force`,
      });
    }
  }
  return released;
}

async function endMoves(kube: Clientset, namespace: string, name: string): Promise<Released[]> {
  const { items } = await kube.resource(Lease, namespace).list({ labelSelector: MANAGED });
  const found = items.map(recordIn).find((record) => record?.name === name);
  if (!found?.lease) return [];
  const site = { kube, namespace, target: found.target };
  // The cluster may go by another name in the lock of an operation that is at work.
  if (items.some(({ spec }) => parseHolder(spec.holderIdentity ?? '').id === found.operation))
    throw new PawlError('CONFLICT', `the operation ${found.operation} still holds a lock`, {
      nextStep: 'Release that first',
    });
  const record = await Cluster.observe(site, found.target, (cluster) => windUp(site, cluster, found));
  const [leftover] = leftoverWarnings(record);
  if (leftover)
    throw new PawlError('UNREACHABLE', leftover, { nextStep: `If it is gone for good, delete ${refOf(found.lease)}` });
  await deleteRecord(site, record);
  return [{ object: `the throttles in ${refOf(found.lease)}`, holder: found.operation }];
}

async function endPause(kube: Clientset, namespace: string, name: string): Promise<Released[]> {
  for (;;) {
    const kafka = await findKafka({ kube, namespace }, name);
    const owner = kafka?.metadata.annotations[PAUSED_BY];
    if (!kafka || owner === undefined) return [];
    const metadata = { resourceVersion: kafka.metadata.resourceVersion, annotations: handBackPatch(kafka, owner) };
    try {
      await kube.resource(kube.scheme.kindOf(kafka), namespace).patch(name, { metadata });
      return [{ object: refOf(kafka), holder: parseHolder(owner).id }];
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
}
