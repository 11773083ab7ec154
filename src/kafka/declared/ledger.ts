// What must be remembered of a cluster for as long as its data exists: ids, roles and volumes.
import * as z from 'zod';
import { LagFilter } from '../lag.ts';
import { Operations } from './operations.ts';
import type { Declaration, PoolDocument, VolumeSpec } from './schema.ts';
import { authenticates, authority } from './security-fields.ts';

const PoolEntry = z.object({
  name: z.string(),
  ids: z.array(z.int()),
  broker: z.boolean(),
  controller: z.boolean(),
  volumes: z.array(z.object({ name: z.string(), type: z.string(), class: z.string().optional() })),
  metadataVolume: z.string(),
});

/** How a listener is reached. */
const Exposure = z.object({
  type: z.string(),
  /** One without a host is on each machine that runs a broker. */
  bootstrap: z.array(z.object({ host: z.string().optional(), port: z.int() })),
  /** For the certificate of each of `brokers`, beside its own. */
  hosts: z.array(z.string()),
  brokers: z.array(z.object({ id: z.int(), hosts: z.array(z.string()) })),
  /** The address of each load balancer, by the name of its Service. */
  balancers: z.record(z.string(), z.string()).optional(),
});

export type Exposure = z.output<typeof Exposure>;

/** What the leader needs of the documents to look after a cluster without them. */
const Upkeep = z.object({
  generateCertificateAuthority: z.boolean(),
  validityDays: z.number(),
  renewalDays: z.number(),
  maintenanceTimeWindows: z.array(z.string()),
  /** Absent where they are not known. `source` is that of a listener's own certificate. */
  listeners: z
    .array(
      z.object({
        name: z.string(),
        port: z.int(),
        source: z.object({ secretName: z.string(), certificate: z.string(), key: z.string() }).optional(),
        exposure: Exposure.optional(),
        authentication: z.string().optional(),
      }),
    )
    .optional(),
  /** Present if the cluster has a clients CA. */
  clientsCa: z
    .object({ generateCertificateAuthority: z.boolean(), validityDays: z.number(), renewalDays: z.number() })
    .optional(),
  kafkaExporter: LagFilter.optional(),
  operations: z.object(Operations.shape).optional(),
});

export type Upkeep = z.output<typeof Upkeep>;

const Retiring = z.array(z.object({ id: z.int(), pool: z.string() }));

/** The content of a ConfigMap. This is a stored format. */
export const Ledger = z.object({
  clusterId: z.string(),
  /** The level of `metadata.version` with which storage is formatted. Absent for a release that pawl does not know. */
  formatLevel: z.int().optional(),
  /** The level that the cluster was last seen to have. Absent until it has run. */
  metadataLevel: z.int().optional(),
  pools: z.array(PoolEntry),
  /** Former brokers that Kafka may still have registered. */
  retiring: Retiring,
  /** Absent for a static quorum. */
  quorum: z
    .object({
      /** The controllers at which a node looks for the leader, by their names. Some may be gone. */
      bootstrap: z.array(z.string()),
      /** The voters that found the quorum, until it has had a leader. */
      initial: z.array(z.object({ id: z.int(), name: z.string(), directoryId: z.string() })).optional(),
      /** It was static at first. */
      isConverted: z.boolean().optional(),
      /** Former controllers that may still be voters. */
      retiring: Retiring,
    })
    .optional(),
  /** Brokers were added, and the rebalance that was to follow has not finished. */
  isUneven: z.boolean().optional(),
  /** The overrides that pawl has set, or is about to. It removes no other of an option that is not declared. */
  overrides: z.array(z.object({ name: z.string(), value: z.string(), nodeId: z.int().optional() })).optional(),
  /** The last declared options that decide how safely records are kept. Format 1 has them only in its PodSets. */
  durability: z.record(z.string(), z.string()).optional(),
  /** The uid that owns the data by default. Absent in format 1, where it is whatever the image has. */
  user: z.int().optional(),
  /** The principals that are super users while authorization is being turned on. */
  exempt: z.array(z.string()).optional(),
  /** Those that were declared last. */
  superUsers: z.array(z.string()).optional(),
  /** Absent in format 1. */
  upkeep: Upkeep.optional(),
  /** The Kafka resource that the cluster belongs to. Its deletion counts only while `binding` is what `bindingOf` gives. */
  resource: z.object({ uid: z.string(), binding: z.string().optional() }).optional(),
});

export type Ledger = z.output<typeof Ledger>;
export type Volume = VolumeSpec & { readonly name: string };

export interface Node {
  readonly id: number;
  /** Of its pod, ConfigMap and Secret. */
  readonly name: string;
  readonly pool: PoolDocument;
  readonly broker: boolean;
  readonly controller: boolean;
}

export function volumesOf({ spec: { storage } }: { spec: Pick<PoolDocument['spec'], 'storage'> }): {
  volumes: Volume[];
  metadataVolume: string;
} {
  const volumes =
    storage.type === 'jbod'
      ? storage.volumes
          .toSorted((a, b) => (a.id ?? 0) - (b.id ?? 0))
          .map((each) => ({ ...each, name: `data-${each.id}` }))
      : [{ ...storage, name: 'data' }];
  return { volumes, metadataVolume: (volumes.find((each) => each.kraftMetadata) ?? volumes[0])?.name ?? '' };
}

/** A node keeps its id. A pool shrinks by its highest, and grows by the lowest that are free. */
export function nextLedger({ pools }: Declaration, before: Ledger): Ledger {
  const idsOf = (pool: string) => before.pools.find(({ name }) => name === pool)?.ids ?? [];
  const former = [...before.retiring, ...(before.quorum?.retiring ?? [])].toSorted((a, b) => a.id - b.id);
  const taken = new Set([...before.pools.flatMap(({ ids }) => ids), ...former.map(({ id }) => id)]);
  const entries = pools.map((pool) => {
    const { name } = pool.metadata;
    const { replicas, roles } = pool.spec;
    const returning = former.filter((each) => each.pool === name).map(({ id }) => id);
    const ids = [...new Set([...idsOf(name), ...returning])].slice(0, replicas);
    for (let id = 0; ids.length < replicas; id++) {
      if (!taken.has(id)) ids.push(id);
      taken.add(id);
    }
    const { volumes, metadataVolume } = volumesOf(pool);
    return {
      name,
      ids: ids.sort((a, b) => a - b),
      broker: roles.includes('broker'),
      controller: roles.includes('controller'),
      volumes: volumes.map((each) => ({
        name: each.name,
        type: each.type,
        ...('class' in each && { class: each.class }),
      })),
      metadataVolume,
    };
  });
  const retiringFrom = (role: 'broker' | 'controller', earlier: Ledger['retiring']) => {
    const staying = idsWith({ pools: entries }, role);
    const present = before.pools.flatMap((pool) => (pool[role] ? pool.ids.map((id) => ({ id, pool: pool.name })) : []));
    return [...earlier, ...present].filter(({ id }) => !staying.includes(id));
  };
  const quorum = before.quorum && { ...before.quorum, retiring: retiringFrom('controller', before.quorum.retiring) };
  return { ...before, pools: entries, retiring: retiringFrom('broker', before.retiring), ...(quorum && { quorum }) };
}

export function upkeepOf({ kafka: { spec } }: Declaration): Upkeep {
  const { clusterCa, maintenanceTimeWindows, kafkaExporter, operations } = spec;
  const listeners = spec.kafka.listeners.map((listener) => ({
    name: listener.name,
    port: listener.port,
    source: listener.configuration?.brokerCertChainAndKey,
    authentication: authenticates(listener) ? listener.authentication?.type : undefined,
  }));
  const isMutual = listeners.some(({ authentication }) => authentication === 'tls');
  const clientsCa = spec.clientsCa ?? (isMutual ? authority.parse({}) : undefined);
  return { ...clusterCa, maintenanceTimeWindows, listeners, clientsCa, kafkaExporter, operations };
}

export function idsWith({ pools }: Pick<Ledger, 'pools'>, role: 'broker' | 'controller'): number[] {
  return pools.flatMap((pool) => (pool[role] ? pool.ids : [])).sort((a, b) => a - b);
}

export function nodesOf({ name, pools }: Declaration, ledger: Ledger): Node[] {
  return pools.flatMap((pool) => {
    const {
      ids = [],
      broker = false,
      controller = false,
    } = ledger.pools.find((each) => each.name === pool.metadata.name) ?? {};
    return ids.map((id) => ({ id, name: `${name}-${pool.metadata.name}-${id}`, pool, broker, controller }));
  });
}
