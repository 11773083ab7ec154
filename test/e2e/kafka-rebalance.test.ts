// A cluster of StatefulSets, with the brokers 100 to 105 in three racks.
import { expect, test } from '@jest/globals';
import { entitiesOf } from '../support/entities.ts';
import { createRacks } from '../support/layouts.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import {
  partitionsOf,
  reassign,
  replicaCounts,
  runningMoves,
  setOptions,
  storeMegabytes,
  throttlesIn,
  writeMegabytes,
} from '../support/moves.ts';
import { installation } from '../support/pawl.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { offerHistory, temporal } from '../support/temporal.ts';
import { later, sleep, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

const kafka = useKafka({ create: createRacks });
const rebalance = (...flags) => ['kafka', 'rebalance', 'kafka-broker', '-n', kafka.namespace.name, ...flags];
const RATE = 'leader.replication.throttled.rate';
const LIST = 'follower.replication.throttled.replicas';
const MIN_ISR = 'min.insync.replicas';
const SLOWLY = ['--throttle', '400k', '--batch-size', '1'];

/** Topics of one partition each on broker 100 alone, which `--replicas` then has copied. */
async function storeTopics(megabytes, ...topics) {
  for (const topic of topics) {
    await storeMegabytes(kafka, topic, megabytes, { on: [100] });
    await setOptions(kafka, topic, { [MIN_ISR]: '1' });
    later(() => kafka.deleteTopic(topic));
  }
  return (count = 2) => ['--replicas', topics.map((topic) => `${topic}=${count}`).join()];
}

const copying = () => until('a move to run', async () => (await runningMoves(kafka))[0]);
const factorOf = async (topic) => (await partitionsOf(kafka, topic))[0].replicaNodes.length;

async function expectAtRest(throttles = []) {
  expect(await runningMoves(kafka)).toEqual([]);
  expect(await throttlesIn(kafka)).toEqual(throttles);
  expect(await kafka.namespace.names('leases')).toEqual([]);
}

test('[extended] a broker is emptied and filled again under load, across a kill, and the throttles of others stay as they were', async () => {
  await storeMegabytes(kafka, 'bulk', 5, { partitions: 6, replicas: 3 });
  later(() => kafka.deleteTopic('bulk'));
  await setOptions(kafka, 100, { [RATE]: '77000000' });
  later(() => setOptions(kafka, 100, { [RATE]: undefined }));
  await setOptions(kafka, 'bulk', { [LIST]: '0:100' });
  const standing = [`100 ${RATE}=77000000`, `bulk ${LIST}=0:100`];
  const [pawl, load, before] = [installation(), startLoad(kafka), await replicaCounts(kafka)];
  const remove = rebalance('--remove-brokers', '105', '--throttle', '1M', '--batch-size', '4');

  const { stdout } = await pawl.run([...remove, '--dry-run']);
  expect(stdout).toMatch(new RegExp(`Would move ${before[105]} replicas \\([\\d.]+ MB\\) .* which takes about \\d+s`));
  expect(stdout).toMatch(new RegExp(`105 +rack-2 +${before[105]} -> 0 +\\d+ -> 0 +[\\d.]+ MB -> 0 B`));
  expect(await replicaCounts(kafka)).toEqual(before);

  const first = pawl.start(remove);
  await copying();
  expect(await throttlesIn(kafka)).toContain(`102 follower.replication.throttled.rate=1000000`);
  await first.says(/move batch 1: [\d.]+ k?M?B of [\d.]+ MB done, about \d+s left/);
  await first.kill();
  const { result } = await pawl.json(remove);

  expect(result.rebalanceKafka).toMatchObject({ moved: { replicas: before[105] }, emptied: [105] });
  // Only the other broker of its rack may take them.
  expect(await replicaCounts(kafka)).toEqual({ ...before, 102: before[102] + before[105], 105: undefined });
  await expectAtRest(standing);

  const server = await pawl.serve();
  await offerHistory(server, (await pawl.json(rebalance())).id, 'rebalance-kafka');

  expect(Object.values(await replicaCounts(kafka))).toEqual(Array(6).fill(9));
  const partitions = await partitionsOf(kafka);
  expect(partitions.filter(({ replicaNodes }) => new Set(replicaNodes.map((id) => id % 3)).size < 3)).toEqual([]);
  expect(Object.values(Object.groupBy(partitions, ({ leaderId }) => leaderId)).map(({ length }) => length)).toEqual(
    Array(6).fill(3),
  );
  expect((await pawl.run(rebalance('--dry-run'))).stdout).toContain('Would move nothing');
  await expectAtRest(standing);
  expect(await load.stop()).toMatchObject(NO_HARM);
});

test('[extended] an approval outlasts the growth of topics, and a roll, a pause and a cancel each come between two batches', async () => {
  const topics = ['a', 'b', 'c', 'd', 'e'];
  const replicas = await storeTopics(5, ...topics);
  const pawl = installation();
  await pawl.serve();
  const load = startLoad(kafka, { single: topics });
  const { id } = await pawl.json(
    rebalance(...replicas(6), '--throttle', '2M', '--batch-size', '1', '--require-approval', '--detach'),
  );
  const { planDigest } = await pawl.until(id, ({ state }) => state === 'AWAITING_APPROVAL');
  await sleep(1000);
  await expectAtRest();
  await pawl.run(['ops', 'approve', id, '--plan', planDigest]);
  await copying();

  const roll = await pawl.json([
    ...kafka.roll,
    '--pod',
    'kafka-broker-4',
    '--settle',
    '0',
    '--allow-unavailable',
    topics.join(),
  ]);

  expect([roll.state, kafka.deleted()]).toEqual(['SUCCEEDED', ['kafka-broker-4']]);
  await copying();
  await pawl.run(['ops', 'pause', id]);
  await pawl.until(id, ({ state }) => state === 'PAUSED');
  await expectAtRest();
  await pawl.run(['ops', 'resume', id]);
  await copying();
  await pawl.run(['ops', 'cancel', id]);
  const { failure } = await pawl.until(id, ({ state }) => state === 'CANCELLED');
  await expectAtRest();
  const factors = await Promise.all(topics.map(factorOf));
  const done = factors.filter((count) => count === 6).length;
  expect([factors.filter((count) => count === 1).length, done >= 3, done < 5]).toEqual([5 - done, true, true]);
  expect(failure.nextStep).toContain(`replicas copied in whole batches: ${5 * done})`);
  expect(await load.stop()).toMatchObject(NO_HARM);
});

test('[extended] outside its window it moves nothing, and a schedule runs it', async () => {
  const replicas = await storeTopics(1, 'scheduled');
  const pawl = installation();
  await pawl.serve();
  const { blocker } = await pawl.cancelAt('', rebalance(...replicas(), ...windowIn(3600, 7200).flags));
  expect([blocker.reason, await factorOf('scheduled')]).toEqual(['WindowClosed', 1]);

  expect(
    await pawl.run(['schedule', 'create', 'nightly', ...rebalance(...replicas(), ...windowIn(-60, 3600).flags)]),
  ).toExitWith(0);

  await until('the second replica', async () => (await factorOf('scheduled')) === 2);
  await until('the end', async () => (await kafka.namespace.names('leases')).length === 0);
  await expectAtRest();
});

test.each([
  ['an abandoning cancel', [], (pawl, id) => pawl.run(['ops', 'cancel', id, '--abandon']), 'CANCELLED'],
  ['a timeout', ['--timeout', '8s'], async () => {}, 'TIMED_OUT'],
])('[extended] %s takes the running move back, with its order and its throttles', async (_, flags, end, type) => {
  const replicas = await storeTopics(30, 'large');
  const pawl = installation();
  await pawl.serve();
  const { id } = await pawl.json(rebalance(...replicas(3), ...SLOWLY, ...flags, '--detach'));
  await copying();

  await end(pawl, id);

  expect((await pawl.until(id, ({ endTime }) => endTime)).failure.type).toBe(type);
  await expectAtRest();
  expect((await partitionsOf(kafka, 'large'))[0].replicaNodes).toEqual([100]);
});

test('[extended] after Terminate the batch is finished, and "pawl release" ends one whose worker is gone too', async () => {
  const [small, large] = [await storeTopics(6, 'small'), await storeTopics(30, 'large')];
  const pawl = installation();
  const server = await pawl.serve();
  const { id } = await pawl.json(rebalance(...small(), ...SLOWLY, '--detach'));
  await copying();
  await sleep(1000);

  await temporal(server, 'workflow', 'terminate', '--workflow-id', id);

  await until('the end', async () => (await kafka.namespace.names('leases')).length === 0);
  await expectAtRest();
  expect(await factorOf('small')).toBe(2);

  await pawl.json(rebalance(...large(), ...SLOWLY, '--detach'));
  await copying();
  await server.kill();
  expect(await throttlesIn(kafka)).not.toEqual([]);

  const { stdout } = await installation().run(['release', 'kafka-broker', '-n', kafka.namespace.name, '--force']);

  expect(stdout).toContain('Released the throttles');
  await expectAtRest();
  expect(await factorOf('large')).toBe(1);
});

test("[extended] someone else's move is waited for, and a move that they redirect is left to them", async () => {
  const replicas = await storeTopics(30, 'ours');
  await storeTopics(30, 'theirs');
  await setOptions(kafka, 'theirs', { [LIST]: '*' });
  await setOptions(kafka, 103, { 'follower.replication.throttled.rate': '1000' });
  later(() => setOptions(kafka, 103, { 'follower.replication.throttled.rate': undefined }));
  await reassign(kafka, 'theirs', 0, [103]);
  const pawl = installation();
  const command = pawl.start(rebalance(...replicas(), ...SLOWLY));

  await command.says(/a reassignment of theirs is running, which this operation has not started/);
  expect((await runningMoves(kafka)).map(({ topic }) => topic)).toEqual(['theirs']);
  await reassign(kafka, 'theirs', 0, null);
  await until('our move', async () => (await runningMoves(kafka)).some(({ topic }) => topic === 'ours'));
  await reassign(kafka, 'ours', 0, [100, 103]);

  const { code, stderr } = await command.ended;
  expect([code, stderr]).toEqual([1, expect.stringContaining('someone has cancelled or redirected a move of ours')]);
  await until('their move to end', async () => (await runningMoves(kafka)).length === 0);
  // That is the controller's word, and a broker's metadata follows a moment later.
  await until('a broker to show its end', async () => (await factorOf('ours')) < 3);
  expect((await partitionsOf(kafka, 'ours'))[0].replicaNodes).toEqual([100, 103]);
  await expectAtRest(['103 follower.replication.throttled.rate=1000', `theirs ${LIST}=*`]);
});

test('[extended] a copy that cannot keep up is taken back, and the failure names the throttle', async () => {
  const replicas = await storeTopics(10, 'busy');
  const command = installation().start(rebalance(...replicas(), '--throttle', '10k', '--patience', '20s'));

  while (command.running) await Promise.all([writeMegabytes(kafka, 'busy', 1), sleep(1000)]);

  expect((await command.ended).stderr).toMatch(/the copies of busy get no nearer .* --throttle well above/);
  await expectAtRest();
  expect([await factorOf('busy'), (await entitiesOf(kafka).topic('busy')).options]).toEqual([1, { [MIN_ISR]: '1' }]);
});

test('[extended] a topic that would refuse writes while it is copied is moved only with consent', async () => {
  await storeMegabytes(kafka, 'alone', 1, { on: [100] });
  later(() => kafka.deleteTopic('alone'));
  const run = (...flags) => installation().run(rebalance(...flags));

  expect((await run('--dry-run')).stderr).toContain('alone stays where it is');
  const { code, stderr } = await run('--replicas', 'alone=3');
  expect([code, await factorOf('alone')]).toEqual([1, 1]);
  expect(stderr).toMatch(/alone has fewer replicas than its min.insync.replicas.*--allow-unavailable alone/);

  expect(await run('--replicas', 'alone=3', '--allow-unavailable', 'alone')).toExitWith(0);
  expect([await factorOf('alone'), (await entitiesOf(kafka).topic('alone')).options]).toEqual([3, {}]);
});

test('[extended] a broker that hangs is waited for, unless it is the one to empty', async () => {
  const pawl = installation();
  await pawl.serve();
  later(() => kafka.healthy().then(() => pawl.run(rebalance())));
  kafka.freeze('kafka-broker-5');
  await until('its fencing', async () => (await partitionsOf(kafka)).every(({ isrNodes }) => !isrNodes.includes(105)));

  const { blocker } = await pawl.cancelAt('broker 105', rebalance('--remove-brokers', '104'));
  expect(blocker.reason).toBe('NodeDown');
  expect(await pawl.run(rebalance('--remove-brokers', '105'))).toExitWith(0);

  expect(await replicaCounts(kafka)).not.toHaveProperty('105');
  await expectAtRest();
});

test.each([
  [['--remove-brokers', '15'], 'no broker 15 answers or holds a replica. Choose from 100, 101'],
  [
    ['--remove-brokers', '100,101,102,103'],
    'the topic orders would have 3 replicas, and only 2 brokers could hold one',
  ],
  [['--replicas', 'order=2'], 'there is no topic order'],
])('[extended] %j is refused before anything moves', async (flags, message) => {
  const before = await partitionsOf(kafka);
  const { code, stderr } = await installation().run(rebalance(...flags));
  expect([code, stderr]).toEqual([1, expect.stringContaining(message)]);
  expect(await partitionsOf(kafka)).toEqual(before);
});
