// The record of a batch is on a Lease, since whoever may roll a cluster may write those.
import * as z from 'zod';
import { Lease } from '../../../clients/kube/apis/coordination-v1.ts';
import { MovesRecord } from '../../../kafka/rebalance/record.ts';
import { PawlError } from '../../../operations/failure.ts';
import { connectionFields } from '../../../operations/roll-kafka.ts';
import { type Site, stemOf } from '../entities/site.ts';

const MOVES = 'pawl.dev/moves';

/** With the cluster's name and the way to reach it, "pawl release" needs no word from the operation. */
const Stored = MovesRecord.extend({
  name: z.string(),
  target: z.object({
    clusterId: z.string(),
    strimzi: z.object({ name: z.string(), apiVersion: z.string() }).optional(),
    podSets: z.string().optional(),
    sets: z.array(z.string()).readonly(),
    reach: z.object(connectionFields),
  }),
});

export type Recorded = z.output<typeof Stored> & { readonly lease?: Lease };

export function recordIn(lease: Lease): Recorded | undefined {
  const { name, annotations } = lease.metadata;
  try {
    return annotations[MOVES] === undefined ? undefined : { ...Stored.parse(JSON.parse(annotations[MOVES])), lease };
  } catch {
    throw new PawlError('CONFLICT', `the Lease ${name}, which says what pawl has throttled, cannot be read`, {
      object: `lease/${name}`,
      nextStep: 'Check the throttles with kafka-configs.sh, and then delete it',
    });
  }
}

/** That of an earlier cluster of the same name has nothing left to do. */
export async function readRecord({ kube, namespace, target }: Site): Promise<Recorded | undefined> {
  const lease = await kube.resource(Lease, namespace).get(nameOf(target));
  const record = lease && recordIn(lease);
  return !record || record.target.clusterId === target.clusterId
    ? record
    : { ...record, batch: [], lists: [], rates: [] };
}

export function isSameVersion(a: Recorded | undefined, b: Recorded): boolean {
  return a?.lease?.metadata.resourceVersion === b.lease?.metadata.resourceVersion;
}

/** It fails with status 409 if someone has written since the record was read. */
export async function writeRecord({ kube, namespace }: Site, { lease, ...record }: Recorded): Promise<Recorded> {
  const [leases, annotations] = [kube.resource(Lease, namespace), { [MOVES]: JSON.stringify(Stored.parse(record)) }];
  const metadata = { name: nameOf(record.target), labels: { 'app.kubernetes.io/managed-by': 'pawl' }, annotations };
  return {
    ...record,
    lease: await (lease
      ? leases.update({ ...lease, metadata: { ...lease.metadata, annotations } })
      : leases.create({ metadata })),
  };
}

export async function deleteRecord({ kube, namespace }: Site, { lease }: Recorded): Promise<void> {
  if (!lease) return;
  const { name, uid, resourceVersion } = lease.metadata;
  await kube.resource(Lease, namespace).delete(name, { preconditions: { uid, resourceVersion } });
}

function nameOf(target: Site['target']): string {
  return `pawl-moves-${stemOf(target)}`;
}
