import { describe, expect, test } from '@jest/globals';
import { forbidRestarts } from '../support/budget.ts';
import { PODS } from '../support/kafka.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { activitiesIn, historyOf, offerHistory } from '../support/temporal.ts';
import { later, sleep, until } from '../support/wait.ts';

// With Kafka's default timings, under which a frozen broker stays in the ISR for nine seconds or more.
const kafka = useKafka();

test('under acks=all load, a roll loses nothing, keeps min ISR and leaves every leader on its preferred broker', async () => {
  const pawl = installation();
  const server = await pawl.serve(['--no-leader-election', '--metrics-listen', '127.0.0.1:0']);
  const active = await kafka.activeController();
  const load = startLoad(kafka);

  const { id, state, result } = await pawl.json([...kafka.roll, '--all']);
  const misplaced = await kafka.misplacedLeaders();
  const measured = await load.stop();

  expect({ state, misplaced }).toEqual({ state: 'SUCCEEDED', misplaced: 0 });
  expect(measured).toMatchObject(NO_HARM);
  expect(Math.min(measured.acknowledgedWrites, measured.samples)).toBeGreaterThan(200);
  expect(kafka.deleted().toSorted()).toEqual(PODS);
  expect(kafka.deleted()).toEqual(result.rollKafka.restarted);
  expect(kafka.deleted().at(-1)).toBe(active);
  expect(activitiesIn(await historyOf(server, id)).filter((name) => name === 'restartBroker')).toHaveLength(3);

  // One operation context keys the log and the metrics.
  const context = { id, kind: 'RollKafka', context: 'lab', namespace: kafka.namespace.name, target: 'kafka' };
  const logged = server.stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(logged.filter(({ msg }) => msg === 'deleted the pod').map(({ operation }) => operation)).toEqual([
    context,
    context,
    context,
  ]);
  expect(await (await fetch(`http://127.0.0.1:${server.metricsPort}/metrics`)).text()).toContain(
    `pawl_step_attempts_total{kind="RollKafka",cluster="lab",namespace="${context.namespace}",target="kafka",step="restartBroker",ending="done"} 3`,
  );
  await offerHistory(server, id, 'roll-kafka');
});

test('[extended] killed again and again, also after it has finished, the same command finishes the same roll', async () => {
  const pawl = installation();
  const args = [...kafka.roll, '--all', '--settle', '1s'];
  for (const delayMs of [700, 2000, 3500, 9000, 12_000]) {
    const command = pawl.start(args);
    await sleep(delayMs);
    await command.kill();
  }
  // A frozen command cannot report the end, which a second worker on the same operation reaches.
  const frozen = pawl.start(args);
  const [, id] = await frozen.says(/peration (\S+)/);
  frozen.signal('SIGSTOP');
  expect(await pawl.run([...args, '--request-id', id])).toExitWith(0);
  await frozen.kill();

  expect(await pawl.run(args)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('has already ended as SUCCEEDED'),
  });
  expect(kafka.deleted().toSorted()).toEqual(PODS);
  expect((await pawl.json(['ops', 'list'])).operations).toMatchObject([{ id, state: 'SUCCEEDED' }]);
});

describe('with a frozen broker, the roll deletes nothing, says what it waits for, and finishes after the thaw', () => {
  test('[extended] frozen a minute earlier', async () => {
    const pawl = installation();
    const thaw = kafka.freeze('kafka-1');
    await sleep(60_000);

    const roll = pawl.start([...kafka.roll, '--all', '--settle', '0', '--request-id', 'roll']);
    await roll.says(/waiting: .*kafka-1 is silent/);
    await sleep(10_000);

    expect(await pawl.json(['ops', 'get', 'roll'])).toMatchObject({
      state: 'WAITING',
      blocker: { object: 'pod/kafka-1' },
    });
    expect(kafka.deleted()).toEqual([]);
    thaw();
    expect(await roll.ended).toExitWith(0);
    expect(kafka.deleted().toSorted()).toEqual(PODS);
    expect(await kafka.misplacedLeaders()).toBe(0);
  });

  test.each(['a follower', '[extended] the active controller'])(
    '%s, frozen a second before another is judged',
    async (who) => {
      const active = await kafka.activeController();
      const [candidate, follower] = PODS.filter((pod) => pod !== active);
      const victim = who === 'a follower' ? follower : active;
      let thaw;
      let listedInSync;
      const proxy = await startProxy(async ({ label }) => {
        if (label !== `PATCH pods/${candidate}` || thaw) return;
        thaw = kafka.freeze(victim);
        await sleep(1000);
        listedInSync = (await kafka.partitions(candidate)).every(({ isrNodes }) => isrNodes.length === 3);
      });

      const roll = installation().start([
        ...kafka.roll,
        '--pod',
        candidate,
        '--settle',
        '0',
        '--kubeconfig',
        proxy.kubeconfig,
      ]);
      await roll.says(new RegExp(`waiting: restart ${candidate}: requested: ${victim} is silent`));
      // Until well after Kafka itself has noticed.
      await sleep(15_000);

      expect({ listedInSync, deleted: kafka.deleted() }).toEqual({ listedInSync: true, deleted: [] });
      thaw();
      expect(await roll.ended).toExitWith(0);
      expect(kafka.deleted()).toEqual([candidate]);
    },
  );
});

test('[extended] evidence that has grown older than two seconds is not acted on', async () => {
  let stalling = true;
  // The lock is confirmed between the verdict and the delete.
  const proxy = await startProxy(({ label }) => (stalling && label === 'PATCH leases' ? sleep(2100) : undefined));
  const roll = installation().start([
    ...kafka.roll,
    '--pod',
    'kafka-0',
    '--settle',
    '0',
    '--kubeconfig',
    proxy.kubeconfig,
  ]);

  await roll.says(/the safety check took over 2 s/);
  expect(kafka.deleted()).toEqual([]);
  stalling = false;

  expect(await roll.ended).toExitWith(0);
  expect(kafka.deleted()).toEqual(['kafka-0']);
});

test('[extended] a dry run shows the order and the present blocker, and writes nothing', async () => {
  await forbidRestarts(kafka);
  const proxy = await startProxy();

  const { state, plan } = await installation().json([
    ...kafka.roll,
    '--all',
    '--dry-run',
    '--kubeconfig',
    proxy.kubeconfig,
  ]);

  expect(state).toBe('SUCCEEDED');
  expect(plan.rollKafka.pods.at(-1)).toMatchObject({
    name: await kafka.activeController(),
    roles: ['broker', 'controller'],
  });
  expect(plan.rollKafka.blockers).toEqual(['the disruption budget none allows no disruption']);
  expect(proxy.writes).toEqual([]);
});

test('[extended] a topic that cannot spare a replica needs consent, an internal one too', async () => {
  await kafka.createTopic('__consumer_offsets', { partitions: 3, replicas: 2 });
  later(() => kafka.deleteTopic('__consumer_offsets'));
  const pawl = installation();
  const args = [...kafka.roll, '--pod', 'kafka-2', '--settle', '0'];

  expect(await pawl.json(args)).toMatchObject({
    failure: { type: 'UNSAFE', nextStep: expect.stringContaining('--allow-unavailable __consumer_offsets') },
  });
  expect(kafka.deleted()).toEqual([]);

  expect(await pawl.run([...args, '--allow-unavailable', '__consumer_offsets'])).toExitWith(0);
  expect(kafka.deleted()).toEqual(['kafka-2']);
});

test('[extended] while Kubernetes rolls the set itself, pawl waits and does not replace the pod again', async () => {
  const { namespace } = kafka;
  const slowly = {
    minReadySeconds: 15,
    updateStrategy: { rollingUpdate: { partition: 1 } },
    template: { metadata: { annotations: { new: 'yes' } } },
  };
  await namespace.patch('statefulsets', 'kafka', { spec: slowly });
  await until('the rollout', () => kafka.deleted().length > 0);

  const roll = installation().start([...kafka.roll, '--pod', 'kafka-1', '--settle', '0']);

  await roll.says(/Kubernetes is itself rolling/);
  expect(await roll.ended).toMatchObject({
    code: 0,
    stdout: 'Already replaced by someone else: kafka-1\nRestarted no pod\n',
  });
  expect(kafka.deleted()).toEqual(['kafka-2', 'kafka-1']);
});
