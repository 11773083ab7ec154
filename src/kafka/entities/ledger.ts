// What pawl has set of a cluster's topics and users. It removes nothing else. This is a stored format.
import * as z from 'zod';

/** The values that pawl has given each setting. While one changes, there are two. */
const Values = z.record(z.string(), z.array(z.string()));

const Owned = z.object({
  /** The UID of its custom resource, or else the request that declared it last. */
  resource: z.string().optional(),
  /** The loss of a user's resource counts only while this is the hash of the ledger's UID and its CRD's. */
  binding: z.string().optional(),
  request: z.object({ id: z.string(), digest: z.string(), timeMs: z.number() }).optional(),
  /** A hash of its document. It is absent once pawl has been asked to delete it. */
  digest: z.string().optional(),
});

const TopicEntry = Owned.extend({
  /** The name of its KafkaTopic. */
  document: z.string().optional(),
  id: z.string().optional(),
  /** The number of replicas that it last had as declared. */
  replicas: z.int().optional(),
  options: Values.optional(),
});

const UserEntry = Owned.extend({
  principal: z.string().optional(),
  acls: z.array(z.string()).optional(),
  /** By "QUOTA NAME", as the name differs between the ways to log in. */
  quotas: Values.optional(),
  /** Present from just before pawl sets a password. `secret` is the version of the Secret that Kafka has got. */
  scram: z.object({ secret: z.string().optional(), iterations: z.int().optional() }).optional(),
  /** Which credentials its Secret holds. */
  secret: z.enum(['password', 'certificate']).optional(),
});

/** Pairs, since a topic may have the name of any property. */
export const StoredLedger = z.object({
  clusterId: z.string(),
  topics: z.array(z.tuple([z.string(), TopicEntry])),
  users: z.array(z.tuple([z.string(), UserEntry])),
});

export type Owned = z.output<typeof Owned>;
export type Values = z.output<typeof Values>;
export type TopicEntry = z.output<typeof TopicEntry>;
export type UserEntry = z.output<typeof UserEntry>;

export interface EntityLedger {
  readonly topics: ReadonlyMap<string, TopicEntry>;
  readonly users: ReadonlyMap<string, UserEntry>;
}

/** They only keep an older request from bringing back what was deleted. */
const MAX_DELETED = 2000;

/** It is sorted, so that equal ledgers give equal text, and has only the latest of the deleted. */
export function formatLedger(clusterId: string, { topics, users }: EntityLedger): string {
  const listOf = <Entry extends Owned>(entries: ReadonlyMap<string, Entry>) => {
    const timeOf = ([, { request }]: [string, Entry]) => request?.timeMs ?? 0;
    const gone = [...entries]
      .filter(([, entry]) => isGone(entry) && entry.request)
      .sort((a, b) => timeOf(b) - timeOf(a));
    const kept = [...entries].filter(([, entry]) => !isGone(entry));
    return [...kept, ...gone.slice(0, MAX_DELETED)].sort(([a], [b]) => (a < b ? -1 : 1));
  };
  return JSON.stringify(StoredLedger.parse({ clusterId, topics: listOf(topics), users: listOf(users) }));
}

/** The users that a command has deleted while Kafka, having no authorizer, could not remove their ACLs. */
export function leftoversIn({ users }: EntityLedger): [string, UserEntry][] {
  return [...users].filter(([, entry]) => entry.request && entry.acls && isGone({ ...entry, acls: undefined }));
}

/** Whether it was deleted, and nothing of it is left to remove. */
export function isGone({ digest, acls, quotas, scram, secret }: TopicEntry & UserEntry): boolean {
  return (digest ?? acls ?? quotas ?? scram ?? secret) === undefined;
}
