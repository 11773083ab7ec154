import type { Config } from './config.ts';
import type { Ports } from './dev-server/ports.ts';
import { START_TIMEOUT_MS } from './dev-server/processes.ts';
import { DevServer } from './dev-server.ts';
import type { Temporal } from './temporal.ts';

const RETENTION_SECONDS = 30 * 24 * 3600;
/** The margin covers the time in which its end is noticed and the connection is made again. */
const RESTART_MS = START_TIMEOUT_MS + 5000;

export interface LocalTemporal extends Temporal {
  readonly uiUrl: string;
  /** False where no network namespace can be made, so that other users of this machine can reach it. */
  readonly isIsolated: boolean;
}

/** A connection to the state directory's own Temporal. Closing it also stops the server if nobody else uses it. */
export async function openLocalTemporal(
  config: Config,
  ports?: Ports,
  preload?: () => Promise<unknown>,
  warn: (message: string) => void = (message) => void process.stderr.write(`pawl: ${message}\n`),
): Promise<LocalTemporal> {
  // Loading libraries blocks this thread, so it begins only once the server is starting on another core.
  const onSpawn = () => void Promise.allSettled([import('./temporal.ts'), preload?.()]);
  const server = await DevServer.join(config, { ports, onSpawn, warn });
  try {
    const [{ connectTemporal }, { msToTs }] = await Promise.all([
      import('./temporal.ts'),
      import('@temporalio/common'),
    ]);
    const temporal = await connectTemporal({ address: server.address, namespace: 'default', restartMs: RESTART_MS });
    const { workflowService } = temporal.client;
    const { config: present } = await workflowService.describeNamespace({ namespace: 'default' });
    // The default of one day is too short to remember request ids.
    if (Number(present?.workflowExecutionRetentionTtl?.seconds) < RETENTION_SECONDS) {
      await workflowService.updateNamespace({
        namespace: 'default',
        config: { workflowExecutionRetentionTtl: msToTs(RETENTION_SECONDS * 1000) },
      });
    }
    const { uiUrl, isIsolated } = server;
    return { ...temporal, uiUrl, isIsolated, close: () => temporal.close().finally(() => server.leave()) };
  } catch (error) {
    await server.leave();
    throw error;
  }
}
