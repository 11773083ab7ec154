// Finds a registry login as Docker does. No error here may quote a config or a helper's output.
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { RegistryError } from './error.ts';
import type { Reference } from './reference.ts';

export type Login = { readonly username: string; readonly password: string } | { readonly refreshToken: string };

const text = z.string().default('');
const DockerConfig = z.object({
  auths: z.record(z.string(), z.object({ auth: text, username: text, password: text, identitytoken: text })).nullish(),
  credHelpers: z.record(z.string(), z.string()).nullish(),
  credsStore: text,
});
type DockerConfig = z.output<typeof DockerConfig>;
const HelperAnswer = z.object({ Username: z.string(), Secret: z.string() });
const DOCKER_HUB = 'https://index.docker.io/v1/';

/** `supplied` is a pull secret's content. It may name no helper, since a Secret must not choose programs to run. */
export async function findLogin(reference: Reference, supplied: string | undefined): Promise<Login | undefined> {
  const fromSecret = supplied === undefined ? undefined : stored(parse(supplied, 'the pull secret'), reference);
  if (fromSecret) return fromSecret;

  const { REGISTRY_AUTH_FILE, DOCKER_CONFIG } = process.env;
  const path = REGISTRY_AUTH_FILE || join(DOCKER_CONFIG || join(homedir(), '.docker'), 'config.json');
  const config = parse(await readFile(path, 'utf8').catch(() => ''), path);
  const server = reference.registry === 'docker.io' ? DOCKER_HUB : reference.registry;
  const helper = config.credHelpers?.[reference.registry] ?? config.credHelpers?.[server] ?? config.credsStore;
  return (helper ? await askHelper(helper, server) : undefined) ?? stored(config, reference);
}

function parse(content: string, name: string): DockerConfig {
  try {
    // trim() also drops a byte order mark.
    return DockerConfig.parse(JSON.parse(content.trim() || '{}'));
  } catch {
    throw new RegistryError('denied', `the registry asks for a login, and ${name} is not a valid Docker config`);
  }
}

/** An entry may be for a whole registry or for a path in it, and the longest match wins. */
function stored({ auths }: DockerConfig, { registry, repository }: Reference): Login | undefined {
  const scopeOf = (key: string) =>
    key
      .replace(/^https?:\/\//, '')
      .replace(/\/v[12]\/?$|\/$/, '')
      .replace(/^index\.docker\.io/, 'docker.io');
  const [, entry] =
    Object.entries(auths ?? {})
      .filter(([key]) => `${registry}/${repository}/`.startsWith(`${scopeOf(key)}/`))
      .sort(([a], [b]) => scopeOf(b).length - scopeOf(a).length)[0] ?? [];
  if (entry?.identitytoken) return { refreshToken: entry.identitytoken };
  const [, username = entry?.username, password = entry?.password] =
    /^([^:]*):(.*)$/s.exec(Buffer.from(entry?.auth ?? '', 'base64').toString()) ?? [];
  return username && password ? { username, password } : undefined;
}

/** Undefined if the helper has no login, which is how it treats public registries. */
function askHelper(helper: string, server: string): Promise<Login | undefined> {
  const program = `docker-credential-${helper}`;
  return new Promise((resolve, reject) => {
    const child = execFile(program, ['get'], { timeout: 30_000 }, (error, stdout) => {
      if (error?.code === 'ENOENT')
        return reject(
          new RegistryError('denied', `the Docker config names the helper ${program}, which is not on PATH`),
        );
      if (error && /credentials not found|no credentials/i.test(stdout)) return resolve(undefined);
      try {
        const { Username, Secret } = HelperAnswer.parse(JSON.parse(stdout));
        resolve(
          Username === '<token>'
            ? { refreshToken: Secret }
            : Secret
              ? { username: Username, password: Secret }
              : undefined,
        );
      } catch {
        reject(
          new RegistryError(
            'denied',
            `${program} gave no login for ${server}; run "echo ${server} | ${program} get" to see why`,
          ),
        );
      }
    });
    child.stdin?.on('error', () => undefined).end(server);
  });
}
