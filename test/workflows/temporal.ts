// A real Temporal in memory, and real workers whose steps are stand-ins.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import pino from 'pino';
import { activitiesOf } from '../../src/activities/index.ts';
import { Key } from '../../src/operations/key.ts';
import { SEARCH_ATTRIBUTES, taskQueueOf } from '../../src/operations/protocol.ts';
import { SigningCodec } from '../../src/operations/signing-codec.ts';
import { freePorts } from '../../src/worker/dev-server/ports.ts';
import { until } from '../support/wait.ts';
import { noteCall, standIns } from './stand-ins.ts';

export const BUNDLE = fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url));

/**
 * With `carryOverAfter`, Temporal suggests a new run once a history has so many events. Without `isListed` its index
 * falls far behind, which saves a quarter of the time.
 */
export async function startTemporal({ carryOverAfter, isListed } = {}) {
  const { port } = await freePorts();
  const settings = {
    'history.transferProcessorMaxPollRPS': 1000,
    // By default, no timer fires sooner than a second from now.
    'history.timerProcessorMaxTimeShift': '5ms',
    'history.timerProcessorMaxPollRPS': 1000,
    'history.workflowIdReuseMinimalInterval': '0s',
    ...(!isListed && { 'history.visibilityProcessorMaxPollRPS': 1, 'history.visibilityTaskBatchSize': 1 }),
    'matching.numTaskqueueReadPartitions': 1,
    'matching.numTaskqueueWritePartitions': 1,
    ...(carryOverAfter && { 'limit.historyCount.suggestContinueAsNew': carryOverAfter }),
  };
  const server = spawn(
    'temporal',
    [
      'server',
      'start-dev',
      '--headless',
      '--ip=127.0.0.1',
      `--port=${port}`,
      '--log-level=never',
      ...Object.entries(settings).map(([name, value]) => `--dynamic-config-value=${name}=${JSON.stringify(value)}`),
      ...Object.values(SEARCH_ATTRIBUTES).map((name) => `--search-attribute=${name}=Keyword`),
    ],
    { stdio: 'ignore' },
  );
  const address = `127.0.0.1:${port}`;
  const connection = Connection.lazy({ address, channelArgs: { 'grpc.initial_reconnect_backoff_ms': 100 } });
  const query = Object.values(SEARCH_ATTRIBUTES)
    .map((name) => `${name} = 'a'`)
    .join(' AND ');
  await until('Temporal', () => connection.workflowService.countWorkflowExecutions({ namespace: 'default', query }));
  const workers = new Set();

  return {
    /** It has no key. */
    plain: new Client({ connection }),
    /** What pawl's own code takes for its Temporal. `inherited` names the runs that are older than the key. */
    withKey(inherited = []) {
      const key = new Key({ secret: randomBytes(32).toString('base64'), installation: '', inherited });
      const dataConverter = { payloadCodecs: [new SigningCodec(key, 'workflow')] };
      const client = new Client({ connection, dataConverter, workflow: { queryRejectCondition: 'NOT_OPEN' } });
      return { client, key, namespace: 'default' };
    },
    /** Returns what stops it. */
    async startWorker({ client, key }, { queue = 'pawl', workflowBundle = { codePath: BUNDLE }, steps } = {}) {
      installRuntime();
      const native = await NativeConnection.connect({ address });
      const deps = {
        temporal: client,
        key,
        clusters: () => ({ resource: () => ({ get: async () => undefined, patch: async () => ({}) }) }),
        allowed: {},
        ownImages: [],
        installation: 'test',
        log: pino({ level: 'silent' }),
        meter: { attemptEnded() {}, blocked() {} },
      };
      const activities = Object.entries(activitiesOf(deps, [steps ?? (await standIns())]));
      const worker = await Worker.create({
        connection: native,
        taskQueue: taskQueueOf(queue),
        workflowBundle,
        activities: Object.fromEntries(
          activities.map(([name, run]) => [name, (...args) => (noteCall(name, ...args), run(...args))]),
        ),
        dataConverter: { payloadCodecs: [new SigningCodec(key, 'activity')] },
        stickyQueueScheduleToStartTimeout: '1s',
        shutdownGraceTime: 0,
      });
      const ended = worker.run().finally(() => native.close());
      const stop = () => (workers.delete(stop) && worker.shutdown(), ended);
      workers.add(stop);
      return stop;
    },
    async stop() {
      await Promise.allSettled([...workers].map((stop) => stop()));
      await connection.close();
      server.kill('SIGKILL');
    },
  };
}

let hasRuntime = false;

function installRuntime() {
  if (!hasRuntime)
    Runtime.install({ logger: new DefaultLogger('ERROR', () => {}), telemetryOptions: { logging: { filter: 'off' } } });
  hasRuntime = true;
}
