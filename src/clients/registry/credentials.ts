// Finds a login of Docker or podman. Nothing that is said here may quote a config or a helper's output.
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { decodeText } from '../text.ts';
import type { Reference } from './reference.ts';

export type Login = { readonly username: string; readonly password: string } | { readonly refreshToken: string };

interface Search {
  readonly login?: Login;
  /** Where it was looked for. */
  readonly source: string;
  /** Why a login that may be there could not be read. */
  readonly trouble?: { readonly cause: string; readonly nextStep: string };
}

/** Go reads JSON field names in any case, and `null` as empty. */
const goStruct = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z
    .record(z.string(), z.unknown())
    .nullable()
    .transform((fields): unknown =>
      Object.fromEntries(Object.entries(fields ?? {}).map(([name, value]) => [name.toLowerCase(), value ?? undefined])),
    )
    .pipe(z.object(shape));
const text = z.string().default('');
const Entry = goStruct({ auth: text, username: text, password: text, identitytoken: text });
const DockerConfig = goStruct({
  auths: z.record(z.string(), Entry).default({}),
  credhelpers: z.record(z.string(), z.string()).default({}),
  credsstore: text,
});
type DockerConfig = z.output<typeof DockerConfig>;
const LegacyConfig = z
  .unknown()
  .transform((auths): unknown => ({ auths }))
  .pipe(DockerConfig);
const HelperAnswer = goStruct({ username: text, secret: z.string() });
const DOCKER_HUB = 'https://index.docker.io/v1/';
const RUN_CONTAINERS = '/run/containers/';
const HELPER_TIMEOUT_MS = 30_000;

/** `supplied` is a pull secret's content. Its helpers are ignored, since a Secret must not choose programs to run. */
export async function findLogin(reference: Reference, supplied: string | undefined): Promise<Search> {
  const secret = supplied === undefined ? undefined : parse(DockerConfig, supplied);
  const login = secret && stored(secret, reference);
  if (login) return { login, source: 'the pull secret' };
  const own = await searchAuthFiles(reference);
  if (own.login || supplied === undefined) return own;
  const cause = `the pull secret ${secret ? 'has none for it' : 'is not a valid Docker config'}`;
  return { ...own, trouble: { cause, nextStep: 'Make it again with "kubectl create secret docker-registry"' } };
}

/** operator-sdk tries one file first, and then those of containers/image, where podman logs in. */
function authFiles(): string[] {
  const { REGISTRY_AUTH_FILE, DOCKER_CONFIG, XDG_RUNTIME_DIR, XDG_CONFIG_HOME } = process.env;
  const docker = join(DOCKER_CONFIG || join(homedir(), '.docker'), 'config.json');
  const runtime = XDG_RUNTIME_DIR ? join(XDG_RUNTIME_DIR, 'containers') : `${RUN_CONTAINERS}${process.getuid?.()}`;
  const files = [
    REGISTRY_AUTH_FILE || docker,
    join(process.platform === 'linux' ? runtime : join(homedir(), '.config', 'containers'), 'auth.json'),
    join(XDG_CONFIG_HOME || join(homedir(), '.config'), 'containers', 'auth.json'),
    docker,
    join(homedir(), '.dockercfg'),
  ];
  return [...new Set(files)];
}

async function searchAuthFiles(reference: Reference): Promise<Search> {
  let trouble: Search['trouble'];
  for (const file of authFiles()) {
    const search = await searchAuthFile(file, reference);
    if (search.login) return search;
    trouble ??= search.trouble;
  }
  return { source: "the worker's auth files", trouble };
}

async function searchAuthFile(source: string, reference: Reference): Promise<Search> {
  const nextStep = 'Correct that file where the worker runs';
  const isNamed = source === process.env.REGISTRY_AUTH_FILE;
  let content: string;
  try {
    content = decodeText(await readFile(source));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    // Root's podman closes its directory to other users, who have no login there.
    const isAbsent = code === 'ENOENT' || code === 'ENOTDIR' || source.startsWith(RUN_CONTAINERS);
    if (isAbsent && !isNamed) return { source };
    return {
      source,
      trouble: {
        cause: `${source} cannot be read (${error instanceof TypeError ? 'it is not text' : code})`,
        nextStep,
      },
    };
  }
  const isLegacy = source.endsWith('/.dockercfg') && !isNamed;
  const config = parse(isLegacy ? LegacyConfig : DockerConfig, content.trim() || '{}');
  if (!config) return { source, trouble: { cause: `${source} is not a valid Docker config`, nextStep } };

  const [, helper = config.credsstore] =
    Object.entries(config.credhelpers).find(([key]) => scopeOf(key) === reference.registry.toLowerCase()) ?? [];
  const asked = helper ? await askHelper(helper, reference) : undefined;
  if (asked?.login) return asked;
  return { login: stored(config, reference) ?? storedByUrl(config, reference), source, trouble: asked?.trouble };
}

function parse<T>(schema: z.ZodType<T>, json: string): T | undefined {
  try {
    // trim() also drops a byte order mark.
    return schema.parse(JSON.parse(json.trim()));
  } catch {
    return undefined;
  }
}

/** An entry may be for a registry, a path in it or, as for the kubelet, `*.example.com`. The most specific wins. */
function stored({ auths }: DockerConfig, { registry, repository }: Reference): Login | undefined {
  const image = `${registry.toLowerCase()}/${repository}/`;
  const matches = (scope: string) => new RegExp(`^${RegExp.escape(scope).replaceAll('\\*', '[^./:]*')}/`).test(image);
  const precision = (scope: string) => scope.replaceAll('*', '').length;
  return Object.entries(auths)
    .map(([key, entry]) => ({ scope: scopeOf(key), isUrl: key.includes('://'), login: loginIn(entry) }))
    .filter(({ scope, login }) => login && scope.split('*').length <= 4 && matches(scope))
    .sort((a, b) => precision(b.scope) - precision(a.scope) || Number(a.isUrl) - Number(b.isUrl))[0]?.login;
}

/** `docker login` once saved any URL as it was typed, and such a key stands for its whole host. */
function storedByUrl({ auths }: DockerConfig, { registry }: Reference): Login | undefined {
  return Object.entries(auths)
    .filter(([key]) => key.includes('://') && scopeOf(key).split('/')[0] === registry.toLowerCase())
    .map(([, entry]) => loginIn(entry))
    .find(Boolean);
}

function scopeOf(key: string): string {
  return key
    .trim()
    .toLowerCase()
    .replace(/^https?:\/\//, '')
    .replace(/(?<=^[^/]*)\/v[12]\/?$|\/$/, '')
    .replace(/^(index|registry-1)\.docker\.io/, 'docker.io');
}

function loginIn(entry: z.output<typeof Entry>): Login | undefined {
  if (entry.identitytoken) return { refreshToken: entry.identitytoken };
  // `echo user:password | base64` encodes a line end too.
  const [, username = entry.username, password = entry.password] =
    /^([^:]*):(.*?)\r?\n?$/s.exec(Buffer.from(entry.auth, 'base64').toString()) ?? [];
  return password ? { username, password } : undefined;
}

function askHelper(helper: string, { registry }: Reference): Promise<Search> {
  const source = `docker-credential-${helper}`;
  const server = registry === 'docker.io' ? DOCKER_HUB : registry;
  return new Promise((resolve) => {
    const fail = (cause: string, nextStep: string) => resolve({ source, trouble: { cause, nextStep } });
    const child = execFile(source, ['get'], { env: process.env, timeout: HELPER_TIMEOUT_MS }, (error, stdout) => {
      if (error?.code === 'ENOENT')
        return fail(`the helper ${source} is not on PATH`, 'Install it, or take it out of the Docker config');
      if (error && /credentials not found|no credentials/i.test(stdout)) return resolve({ source });
      const answer = error ? undefined : parse(HelperAnswer, stdout);
      if (!answer) return fail(`the helper ${source} failed`, `Run "echo ${server} | ${source} get" to see why`);
      const { username, secret } = answer;
      const login = username === '<token>' ? { refreshToken: secret } : { username, password: secret };
      resolve({ source, login: secret ? login : undefined });
    });
    child.stdin?.on('error', () => undefined).end(server);
  });
}
