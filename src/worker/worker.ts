import { fileURLToPath } from 'node:url';
import { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import type { Logger } from 'pino';
import type { Deps } from '../activities/deps.ts';
import { createActivities } from '../activities/index.ts';
import type { Kind } from '../operations/kind.ts';
import { SigningCodec } from '../operations/signing-codec.ts';
import type { Keyed } from './key-store.ts';
import { connectionOptions } from './temporal.ts';

export interface RunningWorker {
  /** Rejects if the worker fails. */
  readonly ended: Promise<void>;
  /** Hands running steps to other workers. It waits only for a deleted pod whose operation was terminated. */
  stop(): Promise<void>;
}

let hasRuntime = false;

export async function startWorker(
  temporal: Keyed,
  { taskQueue, kinds }: { taskQueue: string; kinds: readonly Kind[] },
  deps: Omit<Deps, 'temporal' | 'installation' | 'key' | 'isExposed'>,
): Promise<RunningWorker> {
  // A process can have only one, and a command that ends an outdated operation starts a second worker.
  if (!hasRuntime) installRuntime(deps.log);
  hasRuntime = true;
  const { client, installation, key } = temporal;
  const connection = await NativeConnection.connect(connectionOptions(temporal));
  const worker = await Worker.create({
    connection,
    namespace: temporal.namespace,
    taskQueue,
    workflowBundle: { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) },
    activities: await createActivities(
      {
        ...deps,
        temporal: client,
        installation,
        key,
        isExposed: temporal.isIsolated === false,
      },
      kinds,
    ),
    dataConverter: { payloadCodecs: [new SigningCodec(key, 'activity')] },
    // A waiting step keeps its slot, so the default of 100 would let waiting operations starve new ones.
    maxConcurrentActivityTaskExecutions: 1000,
    maxCachedWorkflows: 1000,
    // After a crash, these two add to the time until another worker takes over.
    stickyQueueScheduleToStartTimeout: '1s',
    maxHeartbeatThrottleInterval: '1s',
    shutdownGraceTime: 0,
  });
  const ended = worker.run().finally(() => connection.close());
  return {
    ended,
    async stop() {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await ended;
    },
  };
}

function installRuntime(log: Logger): void {
  Runtime.install({
    shutdownSignals: [],
    // Steps log their own failures, and the SDK would repeat each as a warning.
    logger: new DefaultLogger('WARN', ({ level, message, meta }) => {
      const routine = /^(Activity|Workflow) failed$/.test(message);
      log[routine ? 'debug' : level === 'ERROR' ? 'error' : 'warn']({ temporal: meta }, message);
    }),
    telemetryOptions: {
      logging: { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} },
    },
  });
}
