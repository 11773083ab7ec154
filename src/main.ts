// Wires cli, api and worker together. Imports are lazy, because the libraries take seconds to load.
import type { Placement } from './api/request.ts';
import { runCli } from './cli/program.ts';
import type { Embedded, Host } from './operations/host.ts';
import type { Memo } from './operations/progress.ts';
import type { RunningWorker } from './worker/worker.ts';

process.umask(0o077);

const host: Host = {
  async stateDir() {
    return (await import('./worker/config.ts')).readConfig().stateDir;
  },

  release: async (target, options) => (await import('./worker/release.ts')).release(target, options),
  diagnose: async (options) => (await import('./worker/doctor.ts')).diagnose(options),

  async runReplica(options) {
    const { runReplica } = await import('./worker/replica.ts');
    const { listen } = options;
    if (!listen) return runReplica(options);

    const [{ serve }, { createService }, { guard }, { createAudit }, { allowListsIn }] = await Promise.all([
      import('./api/server.ts'),
      import('./api/service.ts'),
      import('./api/guard.ts'),
      import('./api/audit.ts'),
      import('./operations/allow-lists.ts'),
    ]);
    return runReplica(options, async ({ temporal, taskQueue, cluster, ownImages, log, countCall }) => {
      const placement: Placement = {
        taskQueue: () => taskQueue,
        key: temporal.key,
        hasWorker: true,
        terms: { allowed: allowListsIn(options), isExposed: temporal.isIsolated === false },
        locate(name: string | undefined) {
          const { context, server, defaultNamespace } = cluster(name);
          return { context, server, namespace: defaultNamespace };
        },
        whyOutdated: async (memo: Memo) => (await import('./worker/outdated.ts')).whyOutdated(temporal, cluster, memo),
        kafkaStatus: async (request, unfinished) =>
          (await import('./worker/kafka-status.ts')).kafkaStatus(cluster, request, unfinished),
      };
      const api = createService(temporal.client, placement);
      const gatekeeping = { ...options, placement, ownImages, reviews: (context: string) => cluster(context).reviews };
      const isGuarded = options.auth ?? options.allowContext ?? options.allowRegistry ?? options.allowInsecureRegistry;
      const server = await serve(
        (bearer) => (isGuarded ? guard(api, gatekeeping, bearer) : api),
        `${listen.host}:${listen.port}`,
        { ...options, log, audit: createAudit(log, countCall) },
      );
      return { address: `${listen.host}:${server.port}`, close: () => server.close() };
    });
  },

  async openEmbedded({ kubeconfig, verbose, startsOperations, readsCluster }): Promise<Embedded> {
    const config = (await import('./worker/config.ts')).readConfig();
    const preload = () => Promise.all([import('./worker/clusters.ts'), import('./worker/worker.ts')]);
    // With every server down, this is how on-call still sees and steers their operations.
    const asksServers = config.namesTemporal && !startsOperations;
    const connected = asksServers
      ? await (await import('./worker/temporal.ts')).connectTemporal(config.temporal)
      : await (await import('./worker/local-temporal.ts')).openLocalTemporal(
          config,
          undefined,
          startsOperations ? preload : undefined,
        );
    const { withKeyAtHand, withLocalKey } = await import('./worker/key-store.ts');
    const temporal = await (asksServers ? withKeyAtHand : withLocalKey)(connected, config).catch((error: unknown) =>
      connected.close().then(() => Promise.reject(error)),
    );
    const { key, restartMs: deadlineMs } = temporal;
    const [placeIn, { createService }, { Store }, { unfinishedOn }, embedded, { SIGNALS }] = await Promise.all([
      startsOperations || readsCluster
        ? import('./worker/clusters.ts').then(({ localPlacement }) => localPlacement(kubeconfig))
        : undefined,
      import('./api/service.ts'),
      import('./api/store.ts'),
      import('./api/local.ts'),
      import('./worker/embedded.ts'),
      import('./operations/protocol.ts'),
    ]);
    const store = new Store(temporal.client, key, deadlineMs);
    const locate = (context: string | undefined) => {
      if (!placeIn) throw new Error('this command starts no operations');
      return placeIn(context);
    };
    const isUnattended = ({ origin, operation }: Memo) =>
      origin !== undefined && !embedded.isAttended(config, operation.id);
    let worker: RunningWorker | undefined;

    return {
      api: createService(temporal.client, {
        locate,
        taskQueue: embedded.embeddedQueue,
        key,
        deadlineMs,
        terms: { isExposed: temporal.isIsolated === false },
        isUnattended,
        async kafkaStatus(request, unfinished) {
          const { localClusters, kafkaStatus } = await import('./worker/kafka-status.ts');
          return kafkaStatus(localClusters(kubeconfig), request, unfinished);
        },
        async whyOutdated(memo) {
          const [{ createClusters }, { whyOutdated }] = await Promise.all([
            import('./worker/clusters.ts'),
            import('./worker/outdated.ts'),
          ]);
          return whyOutdated({ ...temporal, key: store.key }, createClusters(memo.origin?.kubeconfigs ?? []), memo);
        },
      }),
      locate(name) {
        const { context, namespace, server } = locate(name);
        return { context, namespace, server };
      },
      async findAbandoned(subject) {
        const unfinished = await unfinishedOn(store, subject, locate(subject.context).server);
        return unfinished.find(({ id }) => !embedded.isAttended(config, id));
      },
      isUnattended: async (id) => isUnattended((await store.get(id)).memo),
      async attend(id) {
        const { operation, origin } = (await store.get(id)).memo;
        if (!origin) throw new Error(`${id} belongs to a lasting server`);
        await worker?.stop();
        await store.signal(id, SIGNALS.wake);
        worker = await embedded.attend(config, { ...temporal, key: store.key }, { operation, origin, verbose });
        return worker;
      },
      suspend: (id) => store.signal(id, SIGNALS.suspend),
      async close() {
        await worker?.stop().catch(() => undefined);
        await temporal.close();
      },
    };
  },
};

const exitCode = await runCli(process.argv.slice(2), host);
// Pooled connections would keep the process alive. Exiting would cut off output that a pipe has not taken yet.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
);
process.exit(exitCode);
