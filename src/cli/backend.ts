import { readFileSync } from 'node:fs';
import type { OperationsApi } from '../operations/api.ts';
import { PawlError } from '../operations/failure.ts';
import type { Embedded, Host } from '../operations/host.ts';
import type { Naming } from '../operations/request.ts';
import { type ClientFlags, parseHostPort } from './flags.ts';
import type { ConnectOptions } from './remote.ts';

export const INTERRUPTED = 130;

/** A server's API, or the embedded one. */
export interface Backend {
  readonly api: OperationsApi;
  readonly embedded?: Embedded;
  /** Aborts at the first Ctrl-C or SIGTERM. A second one ends the process at once. */
  readonly interrupt: AbortSignal;
}

export async function withBackend(
  host: Host,
  {
    server,
    kubeconfig,
    verbose = false,
    startsOperations = false,
    readsCluster,
  }: ClientFlags & { kubeconfig?: string; startsOperations?: boolean; readsCluster?: boolean },
  use: (backend: Backend) => Promise<number>,
): Promise<number> {
  if (server && !parseHostPort(server)) {
    throw new PawlError('INVALID_REQUEST', `the server address must be HOST:PORT, not "${server}"`, {
      nextStep: 'Correct --server or PAWL_SERVER',
    });
  }
  const interruption = new AbortController();
  let firstAtMs = 0;
  const onSignal = () => {
    // A wrapper such as npm passes on the same Ctrl-C that the terminal has already sent.
    if (interruption.signal.aborted && performance.now() - firstAtMs > 100) process.exit(INTERRUPTED);
    firstAtMs ||= performance.now();
    interruption.abort();
  };
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  const interrupt = interruption.signal;

  if (server) return use({ api: (await import('./remote.ts')).connect(server, securityIn(process.env)), interrupt });
  const embedded = await host.openEmbedded({ kubeconfig, verbose, startsOperations, readsCluster });
  try {
    return await use({ api: embedded.api, embedded, interrupt });
  } finally {
    await embedded.close();
  }
}

/** The token's file is read for each call, as a projected token is replaced while a long watch runs. */
function securityIn(env: NodeJS.ProcessEnv): ConnectOptions {
  const read = (name: string) => {
    try {
      return readFileSync(env[name] ?? '', 'utf8');
    } catch (error) {
      const message = `the file in ${name} cannot be read (${(error as NodeJS.ErrnoException).code})`;
      throw new PawlError('INVALID_REQUEST', message, { nextStep: 'Correct that environment variable' });
    }
  };
  const ca = env.PAWL_SERVER_CA ? read('PAWL_SERVER_CA') : undefined;
  if (ca !== undefined && !/-----BEGIN .*CERTIFICATE-----/.test(ca))
    throw new PawlError('INVALID_REQUEST', 'the file in PAWL_SERVER_CA holds no PEM certificate', {
      nextStep: 'Correct that environment variable',
    });
  return {
    tls: /^(true|1)$/i.test(env.PAWL_TLS ?? ''),
    ca,
    token: env.PAWL_TOKEN || (env.PAWL_TOKEN_FILE && (() => read('PAWL_TOKEN_FILE'))),
  };
}

/** Names request fields as flags, except those in `special`. */
export function flagNames(special: Readonly<Record<string, string>>): Naming {
  return {
    field: (name) => special[name] ?? `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`,
    help: 'See --help',
  };
}
