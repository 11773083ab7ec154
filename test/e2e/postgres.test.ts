// What docker-compose.yml runs, without its containers. "npm run test:postgres" builds the parts and runs this.
import { describe, expect, test } from '@jest/globals';
import { pushBundle } from '../support/bundle.ts';
import { createKafka, PODS, quickSessions } from '../support/kafka.ts';
import { createNamespace, watchDeletions } from '../support/kube.ts';
import { olmIn, PATIENT } from '../support/olm.ts';
import { installation } from '../support/pawl.ts';
import { startTemporalOnPostgres } from '../support/postgres.ts';
import { sleep, until } from '../support/wait.ts';

/** Longer than a step may go without a heartbeat, so that Temporal tries the step again. */
const OUTAGE_MS = 40_000;

(process.env.PAWL_POSTGRES ? describe : describe.skip)('on Temporal over PostgreSQL', () => {
  test('[extended] two replicas install and roll, with the database restarted in the middle of each', async () => {
    const [temporal, bundle, home, namespace] = await Promise.all([
      startTemporalOnPostgres(),
      pushBundle(),
      createNamespace(),
      createNamespace(),
    ]);
    const restartDatabase = async (signal) => {
      await temporal.database.stop(signal);
      await sleep(OUTAGE_MS);
      await temporal.database.start();
    };
    const replicas = installation({ TEMPORAL_ADDRESS: temporal.address });
    const flags = ['-n', home.name, '--watch-namespace', home.name];
    const server = await replicas.replica(['server', '--listen', '127.0.0.1:0', ...flags]);
    await server.says(/became the leader/);
    const worker = await replicas.replica(['worker', ...flags]);
    const pawl = installation({ PAWL_SERVER: server.grpc });

    const install = pawl.start(['run', 'bundle', bundle.image, '-n', namespace.name, ...PATIENT]);
    await install.says(/create the catalog/);
    await restartDatabase('SIGINT');
    expect(install.running).toBe(true);
    expect(await install.ended).toExitWith(0);
    await olmIn(namespace).expectRunning(bundle);
    expect(await namespace.list('installplans')).toHaveLength(1);

    // Only the leader runs steps, so this gives the roll to the worker.
    server.signal('SIGTERM');
    expect(await server.ended).toExitWith(0);
    await worker.says(/became the leader/);
    const standby = await replicas.replica(['server', '--listen', server.grpc, ...flags]);

    const kafka = await createKafka({ edit: quickSessions });
    await kafka.healthy();
    const deleted = await watchDeletions(kafka.namespace);
    const roll = pawl.start([...kafka.roll, '--all', '--settle', '2s']);
    await until('the second pod to be deleted', () => deleted().length > 1 || !roll.running);
    await restartDatabase('SIGQUIT');
    expect(deleted()).toHaveLength(2);
    expect(await roll.ended).toExitWith(0);
    expect(deleted().toSorted()).toEqual(PODS);
    await kafka.healthy();

    expect([temporal.server.running, standby.running, worker.running]).toEqual([true, true, true]);
    await until('both to be listed as succeeded', async () => {
      const { operations } = await pawl.json(['ops', 'list']);
      return operations.filter(({ state }) => state.endsWith('SUCCEEDED')).length === 2;
    });
  });
});
