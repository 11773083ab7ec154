import { msToTs } from '@temporalio/common';
import type { Config } from './config.ts';
import { DevServer, type Ports } from './dev-server.ts';
import type { Temporal } from './temporal.ts';

const RETENTION_SECONDS = 30 * 24 * 3600;

/** A connection to the state directory's own Temporal. Closing it also stops the server if nobody else uses it. */
export async function openLocalTemporal(config: Config, ports?: Ports): Promise<Temporal & { uiUrl: string }> {
  // The client loads while the server starts.
  const [server, { connectTemporal }] = await Promise.all([DevServer.join(config, ports), import('./temporal.ts')]);
  try {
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
