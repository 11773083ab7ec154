// The Kafka cluster whose topics and users are meant, and the ConfigMap with what pawl has set there.
import { gunzipSync, gzipSync } from 'node:zlib';
import { ifAnswered, KafkaError } from '../../../clients/kafka/error.ts';
import type { Link } from '../../../clients/kafka/session.ts';
import { ConfigMap } from '../../../clients/kube/apis/core-v1.ts';
import type { ObjectOf } from '../../../clients/kube/scheme.ts';
import { hashOf } from '../../../kafka/declared/hash.ts';
import { type EntityLedger, formatLedger, StoredLedger } from '../../../kafka/entities/ledger.ts';
import { USERS_OF } from '../../../kafka/entities/user-secret.ts';
import { PawlError } from '../../../operations/failure.ts';
import type { Namespaced } from '../../namespace.ts';
import type { Cluster } from '../cluster.ts';
import type { Target } from '../target.ts';

const KEY = 'ledger.json.gz';
const MAX_BYTES = 1_000_000;
const MAX_UNPACKED_BYTES = 64 << 20;
/** A broker asks for metadata twice a second. */
const BEHIND_AFTER_MS = 5000;

export interface Site extends Namespaced {
  readonly target: Target & { readonly clusterId: string };
}

export interface StoredEntities extends EntityLedger {
  readonly map?: ObjectOf<typeof ConfigMap>;
  readonly text: string;
}

/** It names what pawl keeps for the cluster. One that pawl has not declared can be named in many ways, and so goes by its id. */
export function stemOf({ podSets, clusterId }: Target): string {
  return podSets ?? `kafka-${hashOf(clusterId)}`;
}

export function ledgerNameOf(stem: string): string {
  return `${stem}-kafka-entities`;
}

/** That of an earlier cluster of the same name counts as empty. */
export async function readEntities({ kube, namespace, target }: Site): Promise<StoredEntities> {
  const name = ledgerNameOf(stemOf(target));
  const map = await kube.resource(ConfigMap, namespace).get(name);
  const empty = { topics: new Map(), users: new Map() };
  const none = { ...empty, map, text: formatLedger(target.clusterId, empty) };
  if (!map) return none;
  try {
    const bytes = Buffer.from(map.binaryData[KEY] ?? '', 'base64');
    const text = gunzipSync(bytes, { maxOutputLength: MAX_UNPACKED_BYTES }).toString();
    const { clusterId, topics, users } = StoredLedger.parse(JSON.parse(text));
    return clusterId === target.clusterId ? { topics: new Map(topics), users: new Map(users), map, text } : none;
  } catch {
    throw new PawlError(
      'CONFLICT',
      `the ConfigMap ${name}, which says what pawl has set of topics and users, cannot be read`,
      {
        object: `configmap/${name}`,
        nextStep: 'Restore it from a backup. Without it, pawl takes all that it has set for the work of others',
      },
    );
  }
}

/** It fails with status 409 if someone has written since `before` was read, so two can never claim one name. */
export async function writeEntities(
  { kube, namespace, target }: Site,
  before: StoredEntities,
  { topics, users }: EntityLedger,
  beforeWrite?: () => Promise<void>,
): Promise<StoredEntities> {
  const text = formatLedger(target.clusterId, { topics, users });
  if (text === before.text) return before;
  const bytes = gzipSync(text);
  if (bytes.length > MAX_BYTES)
    throw new PawlError(
      'UNSUPPORTED',
      `a ConfigMap cannot hold what pawl would set of ${topics.size} topics and ${users.size} users`,
      {
        nextStep: 'Declare fewer, or replace ACLs by prefixes',
      },
    );
  const [maps, binaryData, stem] = [
    kube.resource(ConfigMap, namespace),
    { [KEY]: bytes.toString('base64') },
    stemOf(target),
  ];
  const metadata = { name: ledgerNameOf(stem), labels: { 'app.kubernetes.io/managed-by': 'pawl', [USERS_OF]: stem } };
  await beforeWrite?.();
  const map = await (before.map ? maps.update({ ...before.map, binaryData }) : maps.create({ metadata, binaryData }));
  return { topics, users, map, text };
}

/** A broker that is cut off from the controllers answers from the past, so only one that follows them is asked. */
export async function currentBroker(cluster: Cluster): Promise<Link> {
  for (const link of await cluster.brokers()) {
    const quorum = await ifAnswered(link.client.quorum());
    const timeOf = (id = -1) =>
      [...(quorum?.voters ?? []), ...(quorum?.observers ?? [])].find((each) => each.id === id)?.lastCaughtUpMs ?? NaN;
    if (timeOf(quorum?.leader) - timeOf(link.identity.nodeId) < BEHIND_AFTER_MS) return link;
  }
  throw new KafkaError('silent', 'no broker answers that has caught up with the controllers');
}
