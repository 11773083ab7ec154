import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { RegistryError } from './error.ts';

const DockerConfig = z.object({ auths: z.record(z.string(), z.object({ auth: z.string().optional() })).default({}) });

/** The base64 "user:password" that `docker login` or `podman login` stored for a registry. */
export async function findLogin(registry: string): Promise<string | undefined> {
  const { REGISTRY_AUTH_FILE, DOCKER_CONFIG } = process.env;
  const path = REGISTRY_AUTH_FILE || join(DOCKER_CONFIG || join(homedir(), '.docker'), 'config.json');
  const text = await readFile(path, 'utf8').catch(() => '{}');
  let config: z.output<typeof DockerConfig>;
  try {
    // trim() also drops a byte order mark.
    config = DockerConfig.parse(JSON.parse(text.trim() || '{}'));
  } catch {
    // The parser's own message would quote the file.
    throw new RegistryError(
      'denied',
      `the registry ${registry} asks for a login, and ${path} is not a valid Docker config`,
    );
  }
  const hostOf = (key: string) =>
    key
      .replace(/^https?:\/\//, '')
      .replace(/\/v[12]\/?$|\/$/, '')
      .replace(/^index\.docker\.io$/, 'docker.io');
  return Object.entries(config.auths).find(([key]) => hostOf(key) === registry)?.[1].auth || undefined;
}
