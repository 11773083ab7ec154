// A lasting process: `pawl worker`, or `pawl server` if it is given an API to serve.
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Clientset } from '../clients/kube/clientset.ts';
import { findKubeconfigs, loadContext } from '../clients/kube/kubeconfig.ts';
import { LeaseHold } from '../clients/kube/lease.ts';
import { Manager } from '../controllers/manager.ts';
import { DEFAULT_OPM_IMAGE } from '../olm/catalog.ts';
import { allowListsIn } from '../operations/allow-lists.ts';
import type { ReplicaOptions } from '../operations/host.ts';
import { KINDS } from '../operations/kinds.ts';
import { taskQueueOf } from '../operations/protocol.ts';
import { createClusters, currentContext, expectCluster } from './clusters.ts';
import { readConfig } from './config.ts';
import { startHousekeeping } from './housekeeping.ts';
import { type Keyed, withLocalKey, withSharedKey } from './key-store.ts';
import { Elector, type Listener, TIMINGS } from './leader.ts';
import { openLocalTemporal } from './local-temporal.ts';
import { createLogger } from './log.ts';
import { Metrics } from './metrics.ts';
import { awaitSearchAttributes, connectTemporal } from './temporal.ts';
import { startWorker } from './worker.ts';

export type StartApi = (parts: {
  temporal: Keyed;
  taskQueue: string;
  cluster: (context: string | undefined) => Clientset;
  ownImages: readonly string[];
  log: Logger;
  countCall: (call: string, outcome: string) => void;
}) => Promise<{ address: string; close(): Promise<void> }>;

const SHUTDOWN_PATIENCE_MS = 20_000;
const CONTROLLERS_PATIENCE_MS = 8000;

/** Runs until SIGTERM or SIGINT. On losing the leader Lease it ends the process with code 1, except with `dev`. */
export async function runReplica(options: ReplicaOptions, startApi?: StartApi): Promise<void> {
  const config = readConfig();
  const log = createLogger(options.verbose ? 'debug' : config.logLevel);
  const kubeconfigs = findKubeconfigs(options.kubeconfig);
  const clusters = createClusters(kubeconfigs);
  // Only a replica that was told of no cluster, and needs none yet, may start without one.
  const needsCluster = options.leaderElection || (options.kubeconfig ?? options.context ?? options.auth);
  const own = needsCluster ? expectCluster(clusters, options.context).context : currentContext(clusters);
  for (const context of options.allowContext ?? []) expectCluster(clusters, context);
  if (config.temporalWarning && !options.dev) log.warn(config.temporalWarning);
  const led = options.leaderElection && own ? { context: own, namespace: options.watchNamespace } : undefined;
  const metrics = new Metrics();
  // Every replica reports, as a pod that is missing for want of a leader must show too.
  const watching = createClusters(kubeconfigs);
  if (own) metrics.watchKafka(() => watching(own), options.watchNamespace);
  const metricsPort = options.metricsListen && (await metrics.serve(options.metricsListen));
  const shutdown = new Promise<string>((resolve) => process.once('SIGTERM', resolve).once('SIGINT', resolve));

  const local = options.dev
    ? await openLocalTemporal(config, { port: 7233, uiPort: 8233 }, undefined, (message) => log.error(message))
    : undefined;
  const connected = local ?? (await connectTemporal(config.temporal));
  metrics.temporal = connected.client;
  try {
    if (!local) await awaitSearchAttributes(connected);
    const temporal = local
      ? await withLocalKey(connected, config)
      : await withSharedKey(connected, config, () => {
          const kube = expectCluster(clusters, own);
          return { kube, namespace: options.namespace ?? kube.defaultNamespace };
        });
    const { opmImage } = config;
    const taskQueue = taskQueueOf(config.taskQueue);
    const ownImages = [opmImage ?? DEFAULT_OPM_IMAGE];
    // Clients of its own, so that checking callers cannot use up the operations' rate limit.
    const apiClusters = createClusters(kubeconfigs);
    const cluster = (context: string | undefined) => expectCluster(apiClusters, context ?? own);
    const api = await startApi?.({
      temporal,
      taskQueue,
      cluster,
      log,
      ownImages,
      countCall: (call, outcome) => metrics.calls.inc({ call, outcome }),
    });
    const worker = await startWorker(
      temporal,
      { taskQueue, kinds: KINDS },
      {
        clusters,
        lasting: true,
        allowed: allowListsIn(options),
        ownContext: own,
        ownImages,
        led,
        opmImage,
        log,
        meter: metrics,
      },
    );
    const housekeeping = startHousekeeping(temporal, config.taskQueue, log);
    let manager: Manager | undefined;
    metrics.watchDeclared(own, () => manager?.report() ?? []);
    const terms = { allowed: allowListsIn(options), isExposed: temporal.isIsolated === false };
    // Clients of its own, so that busy operations cannot use up its rate limit.
    const [prompt, slow] = [createClusters(kubeconfigs), createClusters(kubeconfigs)];
    const elector =
      led &&
      standForLeader(kubeconfigs, { ...options, context: own }, log, {
        elected() {
          metrics.leader.set(1);
          const clients = { kube: () => prompt(led.context), slow: () => slow(led.context), namespace: led.namespace };
          manager = new Manager(clients, { ...temporal, taskQueue, terms }, log);
        },
        lost() {
          // Nothing restarts a development server, so it stays and stands again.
          if (!options.dev) process.exit(1);
          metrics.leader.set(0);
          void manager?.stop({ closesBudgets: false });
          manager = undefined;
        },
      });
    log.info({ grpc: api?.address, temporal: temporal.address, ui: local?.uiUrl, taskQueue, metricsPort }, 'ready');

    const signal = await Promise.race([shutdown, worker.ended]);
    log.info({ signal }, 'shutting down');
    housekeeping.abort();
    await Promise.race([manager?.stop({ closesBudgets: true }), sleep(CONTROLLERS_PATIENCE_MS)]);
    await Promise.all([elector?.resign(), api?.close(), Promise.race([worker.stop(), sleep(SHUTDOWN_PATIENCE_MS)])]);
  } finally {
    await connected.close();
  }
}

function standForLeader(
  kubeconfigs: readonly string[],
  options: ReplicaOptions,
  log: Logger,
  listener: Listener,
): Elector {
  // A client of its own: busy operations cannot use up its rate limit, and a hung renewal leaves time for another.
  const kube = new Clientset(loadContext(kubeconfigs, options.context), { readTimeoutMs: 4000, writeTimeoutMs: 4000 });
  const identity = `${hostname()}_${process.pid}_${randomBytes(3).toString('hex')}`;
  const lease = { namespace: options.namespace ?? kube.defaultNamespace, name: options.leaderLease, identity };
  const leaseLog = log.child({ lease });
  return new Elector(new LeaseHold(kube, { ...lease, durationMs: TIMINGS.leaseDurationMs }), TIMINGS, leaseLog, {
    elected() {
      leaseLog.info('became the leader');
      listener.elected();
    },
    lost(reason) {
      leaseLog.error(`lost the leader Lease: ${reason}`);
      listener.lost(reason);
    },
  });
}
