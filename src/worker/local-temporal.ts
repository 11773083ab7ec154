import type { Config } from './config.ts';
import { DevServer, type Ports } from './dev-server.ts';
import type { Temporal } from './temporal.ts';

const RETENTION_SECONDS = 30 * 24 * 3600;

/** A connection to the state directory's own Temporal. Closing it also stops the server if nobody else uses it. */
export async function openLocalTemporal(
  config: Config,
  ports?: Ports,
  preload?: () => Promise<unknown>,
): Promise<Temporal & { uiUrl: string }> {
  // Loading libraries blocks this thread, so it begins only once the server is starting on another core.
  const load = () => void Promise.allSettled([import('./temporal.ts'), preload?.()]);
  const server = await DevServer.join(config, ports, load);
  try {
    const [{ connectTemporal }, { msToTs }] = await Promise.all([
      import('./temporal.ts'),
      import('@temporalio/common'),
    ]);
    const temporal = await connectTemporal({ address: server.address, namespace: 'default' });
    const { workflowService } = temporal.client;
    const { config: present } = await workflowService.describeNamespace({ namespace: 'default' });
    // The default of one day is too short to remember request ids.
    if (Number(present?.workflowExecutionRetentionTtl?.seconds) < RETENTION_SECONDS) {
      await workflowService.updateNamespace({
        namespace: 'default',
        config: { workflowExecutionRetentionTtl: msToTs(RETENTION_SECONDS * 1000) },
      });
    }
    return { ...temporal, uiUrl: server.uiUrl, close: () => temporal.close().finally(() => server.leave()) };
  } catch (error) {
    await server.leave();
    throw error;
  }
}
