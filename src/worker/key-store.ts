// Where the signing key is kept. Whoever first needs it makes it.
import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, linkSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@temporalio/client';
import { Secret } from '../clients/kube/apis/core-v1.ts';
import type { Clientset } from '../clients/kube/clientset.ts';
import { hasStatus } from '../clients/kube/rest.ts';
import { messageOf, PawlError } from '../operations/failure.ts';
import { Key, StoredKey } from '../operations/key.ts';
import { SEARCH_ATTRIBUTES } from '../operations/protocol.ts';
import { inheritedName, isScheduleAction } from '../operations/schedule.ts';
import { SigningCodec } from '../operations/signing-codec.ts';
import type { Config } from './config.ts';
import type { Temporal } from './temporal.ts';

const SECRET_NAME = 'pawl-key';

/** Its client signs what it sends to workflows. */
export type Keyed<T extends Temporal = Temporal> = T & { readonly key: Key };

interface KeyStore {
  readonly title: string;
  read(): Promise<string | undefined>;
  /** Does nothing if someone else was first. */
  create(text: string): Promise<void>;
}

/** For the state directory's own Temporal. */
export async function withLocalKey<T extends Temporal>(temporal: T, config: Config): Promise<Keyed<T>> {
  const path = localPath(config);
  const stored = await obtain(inFile(path), temporal, config);
  // After a new database, a worker that joins this Temporal must still find that the key is for it.
  if (stored.installation !== temporal.installation)
    publish(path, JSON.stringify({ ...stored, installation: temporal.installation }), renameSync);
  return keyed(temporal, stored);
}

/** For a replica on the Temporal at TEMPORAL_ADDRESS. `home` is asked only if no file has the key. */
export async function withSharedKey(
  temporal: Temporal,
  config: Config,
  home: () => { kube: Clientset; namespace: string },
): Promise<Keyed> {
  const local = config.keyFile ? undefined : await localKeyFor(temporal, config);
  const store = config.keyFile ? inFile(config.keyFile) : inSecret(home);
  return keyed(temporal, local ?? (await obtain(store, temporal, config)));
}

/** For `pawl ops` with no server, which works without a key too. Its signals are then unverified. */
export async function withKeyAtHand(temporal: Temporal, config: Config): Promise<Temporal & { key?: Key }> {
  const stored = await (config.keyFile ? load(inFile(config.keyFile)) : localKeyFor(temporal, config));
  return stored ? keyed(temporal, stored) : temporal;
}

function keyed<T extends Temporal>(temporal: T, stored: StoredKey): Keyed<T> {
  const key = new Key(stored);
  const { connection, options } = temporal.client;
  const client = new Client({
    connection,
    namespace: options.namespace,
    workflow: options.workflow,
    dataConverter: { payloadCodecs: [new SigningCodec(key, 'workflow')] },
  });
  return { ...temporal, client, key };
}

async function localKeyFor({ installation }: Temporal, config: Config): Promise<StoredKey | undefined> {
  const stored = await load(inFile(localPath(config)));
  return stored?.installation === installation ? stored : undefined;
}

/**
 * The Temporal namespace's data notes the key's id. A replica with another key would fail every
 * operation that it touches, and a lost key can still be restored as long as no new one has been used.
 */
async function obtain(store: KeyStore, temporal: Temporal, config: Config): Promise<StoredKey> {
  const entry = `pawl-key/${config.taskQueue}`;
  const { namespace, client } = temporal;
  const noted = (await client.workflowService.describeNamespace({ namespace })).namespaceInfo?.data?.[entry];
  const mayDiffer = !noted || noted === config.replacedKey;
  const stored = (await load(store)) ?? (mayDiffer ? await create(store, temporal) : undefined);
  const id = stored && new Key(stored).id;
  if (!stored || (id !== noted && !mayDiffer))
    throw new PawlError(
      'CONFLICT',
      `operations in this Temporal are signed with the key ${noted}, but ${store.title} ${id ? `holds the key ${id}` : 'is missing'}`,
      {
        nextStep: `Restore that key, or point pawl at it with --context and -n, or PAWL_KEY_FILE. If it is lost, set PAWL_REPLACE_KEY=${noted}; operations and schedules with documents then fail`,
      },
    );
  // A hosted Temporal denies this, and replicas then go unchecked.
  if (id && id !== noted)
    await client.workflowService
      .updateNamespace({ namespace, updateInfo: { data: { [entry]: id } } })
      .catch(() => undefined);
  return stored;
}

/** Returns the key of whoever was first. */
async function create(store: KeyStore, { client, installation }: Temporal): Promise<StoredKey | undefined> {
  const fresh = { secret: randomBytes(32).toString('base64'), installation, inherited: await findUnfinished(client) };
  await store.create(JSON.stringify(fresh)).catch(cannotUse(store));
  return load(store);
}

async function load(store: KeyStore): Promise<StoredKey | undefined> {
  const text = await store.read().catch(cannotUse(store));
  try {
    return text === undefined ? undefined : StoredKey.parse(JSON.parse(text));
  } catch {
    throw new PawlError('INVALID_REQUEST', `${store.title} holds no key that pawl has made`, {
      nextStep: 'Restore it from a backup. If there is none, remove it, and pawl says how to go on',
    });
  }
}

function cannotUse({ title }: KeyStore): (error: unknown) => never {
  return (error) => {
    const type = hasStatus(error, 401, 403) ? 'FORBIDDEN' : 'UNREACHABLE';
    throw new PawlError(type, `cannot keep the signing key in ${title}: ${messageOf(error)}`, {
      nextStep: 'Let pawl get and create it, or name a file that all servers and workers share in PAWL_KEY_FILE',
    });
  };
}

/** What is open when the key is made goes on, so that neither an upgrade nor a new key strands it. */
async function findUnfinished(client: Client): Promise<string[]> {
  const names: string[] = [];
  const query = `ExecutionStatus = 'Running' AND ${SEARCH_ATTRIBUTES.kind} IS NOT NULL`;
  for await (const { runId } of client.workflow.list({ query })) names.push(runId);
  for await (const { scheduleId, action } of client.schedule.list())
    if (isScheduleAction(action)) names.push(inheritedName(await client.schedule.getHandle(scheduleId).describe()));
  return names;
}

function localPath({ stateDir }: Config): string {
  return join(stateDir, 'key');
}

function inFile(path: string): KeyStore {
  return {
    title: path,
    read: async () => (existsSync(path) ? readFileSync(path, 'utf8') : undefined),
    async create(text) {
      try {
        publish(path, text, linkSync);
      } catch (error) {
        if (!existsSync(path)) throw error;
      }
    },
  };
}

/** No reader, and no crash, sees half a key. */
function publish(path: string, text: string, place: (draft: string, path: string) => void): void {
  const draft = `${path}.${randomUUID()}`;
  try {
    writeFileSync(draft, text, { mode: 0o600, flush: true });
    place(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

function inSecret(home: () => { kube: Clientset; namespace: string }): KeyStore {
  const secrets = () => {
    const { kube, namespace } = home();
    return kube.resource(Secret, namespace);
  };
  return {
    title: `the Secret ${SECRET_NAME}`,
    async read() {
      const secret = await secrets().get(SECRET_NAME);
      return secret && Buffer.from(secret.data.key ?? '', 'base64').toString();
    },
    async create(text) {
      await secrets()
        .create({ metadata: { name: SECRET_NAME }, data: { key: Buffer.from(text).toString('base64') } })
        .catch((error: unknown) => hasStatus(error, 409) || Promise.reject(error));
    },
  };
}
