// One kubeconfig file. It holds credentials, so no error may quote a value from it.
import { closeSync, ftruncateSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { boolYaml11Tag, CORE_SCHEMA, dump, loadAll, mergeTag, YAMLException } from 'js-yaml';
import * as z from 'zod';
import { decodeText } from '../text.ts';

export class KubeconfigError extends Error {}

/** Go reads `null` as it reads a field that is missing. */
const orEmpty = <T extends z.ZodType>(schema: T, empty: z.input<T>) => z.preprocess((value) => value ?? empty, schema);
const struct = <Shape extends z.ZodRawShape>(shape: Shape) => z.preprocess((value) => value ?? {}, z.object(shape));
const list = <T extends z.ZodType>(item: T) => orEmpty(z.array(item), []);
const text = orEmpty(z.string(), '');
const flag = orEmpty(z.boolean(), false);
const name = orEmpty(z.coerce.string(), '');

// As in kubectl, only the entries in use have to be complete, so each is parsed when it is chosen.
const body = z.unknown().optional();
const File = struct({
  'current-context': name,
  contexts: list(struct({ name, context: body })),
  clusters: list(struct({ name, cluster: body })),
  users: list(struct({ name, user: body })),
});
export type KubeconfigFile = z.output<typeof File> & { readonly path: string };

const Context = struct({ cluster: name, user: name, namespace: text });

const Cluster = struct({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': flag,
  extensions: list(struct({ name, extension: body })),
});
export type Cluster = z.output<typeof Cluster>;

const Exec = z.object({
  apiVersion: text,
  command: text,
  args: list(text),
  env: list(struct({ name, value: text })),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: z.enum(['Never', 'IfAvailable', 'Always', '']).nullish(),
});
export type Exec = z.output<typeof Exec>;

const User = struct({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  exec: Exec.nullish(),
  'auth-provider': z.object({ name, config: orEmpty(z.record(z.string(), name), {}) }).nullish(),
  as: text,
  'as-uid': text,
  'as-groups': list(text),
  'as-user-extra': orEmpty(z.record(z.string(), list(text)), {}),
});
export type User = z.output<typeof User>;

/** Kubernetes tools read `yes` as YAML 1.1 does. */
const SCHEMA = CORE_SCHEMA.withTags(boolYaml11Tag, mergeTag);
const EXPECTED: Readonly<Record<string, string>> = {
  string: 'text; put it in quotes',
  boolean: 'true or false',
  array: 'a list',
};
const LOCK_TRIES = 20;

export function readKubeconfig(path: string): KubeconfigFile {
  return { ...parse(File, readYaml(path), `the kubeconfig ${path}`), path };
}

export function contextIn(files: readonly KubeconfigFile[], wanted: string): z.output<typeof Context> | undefined {
  const entry = first(files, (file) => file.contexts, wanted);
  return entry && parse(Context, entry.context, `context "${wanted}" in ${entry.path}`);
}

export function clusterIn(files: readonly KubeconfigFile[], wanted: string): Cluster {
  const { cluster: fields, path = '' } = first(files, (file) => file.clusters, wanted) ?? {};
  const cluster = parse(Cluster, fields, `cluster "${wanted}" in ${path}`);
  return { ...cluster, 'certificate-authority': beside(path, cluster['certificate-authority']) };
}

/** A user that no file has is anonymous. */
export function userIn(files: readonly KubeconfigFile[], wanted: string): { user: User; path: string } {
  const { user: fields, path = '' } = first(files, (file) => file.users, wanted) ?? {};
  const user = parse(User, fields, `user "${wanted}" in ${path}`);
  for (const key of ['tokenFile', 'client-certificate', 'client-key'] as const) user[key] = beside(path, user[key]);
  if (user.exec?.command.includes('/')) user.exec.command = beside(path, user.exec.command);
  return { user, path };
}

/** Sets fields of a user's auth-provider. As when kubectl does so, the file's comments are lost. */
export async function saveAuthProviderConfig(path: string, user: string, fields: object): Promise<void> {
  const unlock = await lock(path);
  try {
    const document = readYaml(path);
    const entry = (document as Partial<z.output<typeof File>> | undefined)?.users?.find(
      (each) => String(each?.name) === user,
    );
    const config = (entry?.user as Partial<User> | undefined)?.['auth-provider']?.config;
    if (!config) throw new KubeconfigError(`user "${user}" has no auth-provider any more`);
    Object.assign(config, fields);
    overwrite(path, Buffer.from(dump(document, { lineWidth: -1, noRefs: true })));
  } finally {
    unlock();
  }
}

/** Takes kubectl's lock, which is held only for a write. One that stays was abandoned, and is passed by. */
async function lock(path: string): Promise<() => void> {
  for (let tries = 0; tries < LOCK_TRIES; tries++) {
    try {
      writeFileSync(`${path}.lock`, '', { flag: 'wx' });
      return () => rmSync(`${path}.lock`, { force: true });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') break;
      await sleep(50);
    }
  }
  return () => undefined;
}

/** Writing in place keeps the file's owner, mode, links and mounts. The padding keeps it valid if we are killed. */
function overwrite(path: string, content: Buffer): void {
  const padded = Buffer.alloc(Math.max(content.length, readFileSync(path).length), '\n');
  content.copy(padded);
  const file = openSync(path, 'r+');
  try {
    writeFileSync(file, padded);
    ftruncateSync(file, content.length);
  } finally {
    closeSync(file);
  }
}

function readYaml(path: string): unknown {
  try {
    return loadAll(decodeText(readFileSync(path)), { schema: SCHEMA, json: true }).find((each) => each != null);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') throw new KubeconfigError(`the kubeconfig ${path} does not exist`);
    // A reason may go on to quote an alias or a tag, which is what a password that begins with * or ! looks like.
    const cause =
      error instanceof YAMLException
        ? `line ${(error.mark?.line ?? 0) + 1} is not valid YAML (${error.reason.split(/["!:]/)[0]?.trim()})`
        : message.split('\n')[0];
    throw new KubeconfigError(`the kubeconfig ${path} cannot be read: ${cause}`);
  }
}

/** As in kubectl, the first file to have an entry of that name wins. */
function first<T extends { name: string }>(
  files: readonly KubeconfigFile[],
  entriesOf: (file: KubeconfigFile) => T[],
  wanted: string,
): (T & { path: string }) | undefined {
  return files
    .flatMap((file) => entriesOf(file).map((entry) => ({ ...entry, path: file.path })))
    .find((entry) => entry.name === wanted);
}

function beside(kubeconfig: string, path: string): string {
  return path && resolve(dirname(kubeconfig), path);
}

function parse<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const field = issue?.path.length ? `${issue.path.join('.')} of ` : '';
  const expected =
    issue?.code === 'invalid_value'
      ? `one of ${issue.values.filter(Boolean).join(', ')}`
      : issue?.code === 'invalid_type' && EXPECTED[issue.expected];
  throw new KubeconfigError(`${field}${what} must be ${expected || 'a mapping'}`);
}
