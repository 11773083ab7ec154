// How much one apply may declare. A worker drafts every node's objects in one go, and nothing else runs meanwhile.
import { expectSearchable } from '../../windows/calendar.ts';
import { BadWindow } from '../../windows/quartz.ts';
import { isExposed } from './addresses.ts';
import { volumesOf } from './ledger.ts';
import type { KafkaDocument, PoolDocument } from './schema.ts';

const MAX_LENGTH = 200_000;
const MAX_VALUES = 20_000;
const MAX_ITEMS = 500;
const MAX_POOLS = 50;
const MAX_NODES = 300;
const MAX_VOLUMES = 2000;
const MAX_LISTENERS = 20;
/** Each has a Service, and a place in the ledger. */
const MAX_ADDRESSES = 900;
/** Each node gets a copy of the options and of its templates. */
const MAX_LENGTH_OF_COPIES = 2_000_000;

/** What can be told before the schema, whose time grows with each value. */
export function excessInDocuments(documents: readonly unknown[]): string | undefined {
  if (documents.length > MAX_POOLS + 1) return `there are over ${MAX_POOLS + 1} documents`;
  const values = [...documents];
  for (const value of values) {
    if (typeof value !== 'object' || value === null) continue;
    const inner: unknown[] = Object.values(value);
    if (inner.length > MAX_ITEMS) return `a list or map has over ${MAX_ITEMS} items`;
    if (values.length + inner.length > MAX_VALUES) return `the documents have over ${MAX_VALUES} values`;
    values.push(...inner);
  }
  return JSON.stringify(documents).length > MAX_LENGTH
    ? `there are over ${MAX_LENGTH / 1000} kB of documents`
    : undefined;
}

export function excessInCluster({ spec }: KafkaDocument, pools: readonly PoolDocument[]): string | undefined {
  const overNodes = (each: (pool: PoolDocument) => number) =>
    pools.reduce((sum, pool) => sum + pool.spec.replicas * each(pool), 0);
  const shared = JSON.stringify(spec.kafka).length;
  if (overNodes(() => 1) > MAX_NODES) return `the pools have over ${MAX_NODES} nodes`;
  if (overNodes((pool) => volumesOf(pool).volumes.length) > MAX_VOLUMES)
    return `the nodes have over ${MAX_VOLUMES} volumes`;
  if (spec.kafka.listeners.length > MAX_LISTENERS) return `there are over ${MAX_LISTENERS} listeners`;
  const exposed = spec.kafka.listeners.filter(isExposed).length;
  if (overNodes((pool) => (pool.spec.roles.includes('broker') ? exposed : 0)) > MAX_ADDRESSES)
    return `the listeners give the brokers over ${MAX_ADDRESSES} addresses of their own`;
  if (overNodes((pool) => shared + JSON.stringify(pool.spec).length) > MAX_LENGTH_OF_COPIES)
    return `a copy of spec.kafka and of its pool's spec for each node makes over ${MAX_LENGTH_OF_COPIES / 1e6} MB`;
  try {
    expectSearchable({ windows: spec.maintenanceTimeWindows });
    return undefined;
  } catch (error) {
    if (!(error instanceof BadWindow)) throw error;
    return `spec.maintenanceTimeWindows cannot be used: ${error.message}`;
  }
}
