import { expect, test } from '@jest/globals';
import { fileOf, inventory, poolDocument } from '../support/declared.ts';
import { topicDocument } from '../support/entities.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import {
  partitionsOf,
  replicaCounts,
  setOptions,
  runningMoves,
  storeMegabytes,
  throttlesIn,
  votersOf,
} from '../support/moves.ts';
import { installation } from '../support/pawl.ts';
import { storeRecords } from '../support/records.ts';
import { useShop } from '../support/shop.ts';
import { offerHistory } from '../support/temporal.ts';
import { until } from '../support/wait.ts';

const shop = useShop(3);
const brokers = (replicas, spec = {}) => poolDocument('more', { replicas, roles: ['broker'], ...spec });
const podsIn = () => shop.namespace.names('pods');

async function expectAtRest() {
  expect([await runningMoves(shop), await throttlesIn(shop)]).toEqual([[], []]);
  expect(await shop.namespace.names('leases')).toEqual(['pawl-requests-shop']);
}

/** Kills the command while each of its first batches copies, and runs it again. */
async function withKills(pawl, args, kills) {
  for (let batch = 1; batch <= kills; batch++) {
    const command = pawl.start(args);
    await command.says(new RegExp(`move batch ${batch}: .* done`));
    await until(
      'a throttled move',
      async () => (await runningMoves(shop)).length > 0 && (await throttlesIn(shop)).length > 0,
    );
    await command.kill();
  }
  return (await pawl.json(args)).result.applyKafka;
}

test('from 3 brokers to 5 and back under load, with pawl killed on each way, nothing is lost and no throttle stays', async () => {
  shop.podOf = (id) => `shop-${id < 3 ? 'main' : 'more'}-${id}`;
  await shop.started();
  await storeMegabytes(shop, 'bulk', 4, { partitions: 3, replicas: 3 });
  const [pawl, load] = [installation(), startLoad(shop)];
  const flags = ['--rebalance', '--throttle', '1M', '--batch-size', '5'];

  shop.documents.more = brokers(2);
  expect(await withKills(pawl, shop.apply(...flags), 1)).toMatchObject({ moved: { replicas: 18 } });

  expect(await replicaCounts(shop)).toEqual({ 0: 9, 1: 9, 2: 9, 3: 9, 4: 9 });
  await expectAtRest();

  shop.documents.more = brokers(0);
  expect((await pawl.run(shop.apply('--dry-run'))).stdout).toMatch(
    /Would empty broker 3, 4 before it goes\nWould move 18 replicas/,
  );
  expect(await withKills(pawl, shop.apply(...flags), 1)).toMatchObject({ moved: { replicas: 18 } });

  expect(await replicaCounts(shop)).toEqual({ 0: 15, 1: 15, 2: 15 });
  expect([await podsIn(), shop.deleted().sort()]).toEqual([shop.brokers, ['shop-more-3', 'shop-more-4']]);
  await expectAtRest();
  expect(await load.stop()).toMatchObject(NO_HARM);
  expect((await pawl.run(shop.apply('--dry-run'))).stdout).toBe(
    'Would change no object of shop\nWould restart no pod\n',
  );
});

test('[extended] a cluster moves to another storage class by way of a new pool, controllers and all', async () => {
  shop.podOf = (id) => `shop-${id < 3 ? 'main' : 'new'}-${id}`;
  await shop.started();
  const [pawl, records] = [installation(), await storeRecords(shop, 'single', { replicas: 1 })];
  await setOptions(shop, 'single', { 'min.insync.replicas': '1' });
  const server = await pawl.serve();
  const fresh = ['shop-new-3', 'shop-new-4', 'shop-new-5'];
  shop.brokers.push(...fresh);
  const load = startLoad(shop, { single: ['single'] });
  shop.documents.main = poolDocument('new', { storage: { type: 'persistent-claim', size: '2Gi' } });

  const { id, result, failure } = await pawl.json(shop.apply('--patience', '90s'));

  expect(failure).toBeUndefined();

  shop.brokers.splice(0, 3);
  expect(result.applyKafka.voters.toSorted()).toEqual(
    [3, 4, 5].map((each) => `add node ${each}`).concat([0, 1, 2].map((each) => `remove node ${each}`)),
  );
  expect([await podsIn(), await shop.namespace.names('podsets')]).toEqual([fresh, ['shop-new']]);
  expect(Object.keys(await votersOf(shop))).toEqual(['3', '4', '5']);
  expect(await replicaCounts(shop)).toEqual({ 3: 13, 4: 13, 5: 13 });
  expect(await records.readBack()).toBe(records.count);
  await offerHistory(server, id, 'apply-kafka-new-pool');
  await shop.deleteTopic('single');
  // No node may depend on the former controllers to find the leader.
  expect(await pawl.run([...shop.roll, '--all', '--settle', '0'])).toExitWith(0);
  expect(await load.stop()).toMatchObject(NO_HARM);
  expect((await pawl.run(shop.apply('--dry-run'))).stdout).toContain('Would change no object');
});

test('[extended] controllers give up their role as brokers, and keep it until they are empty', async () => {
  shop.podOf = (id) => `shop-${id < 3 ? 'main' : 'more'}-${id}`;
  await shop.started();
  const fresh = ['shop-more-3', 'shop-more-4', 'shop-more-5'];
  shop.brokers.push(...fresh);
  const load = startLoad(shop);
  shop.documents.main.spec.roles = ['controller'];
  shop.documents.more = brokers(3);

  const { result } = await installation().json(shop.apply());

  expect(result.applyKafka.restarted.toSorted()).toEqual(shop.brokers.splice(0, 3));
  expect(await replicaCounts(shop)).toEqual({ 3: 12, 4: 12, 5: 12 });
  expect(await load.stop()).toMatchObject(NO_HARM);
});

test('[extended] a shrink that is cancelled keeps its brokers, and the earlier documents take them back without a restart', async () => {
  const pawl = installation();
  await pawl.serve();
  shop.documents.more = brokers(1);
  expect(await pawl.run(shop.apply())).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('new brokers get no replicas of the present topics'),
  });
  for (const topic of ['a', 'b', 'c']) await storeMegabytes(shop, topic, 5, { on: [3] });
  const shrunk = (...flags) => shop.applyChanged((_, all) => delete all.more, '--allow-unavailable', 'a,b,c', ...flags);

  const listeners = shop.applyChanged((spec, all) => (delete all.more, spec.listeners.pop()));
  expect((await pawl.run(listeners)).stderr).toContain('the listeners would change while shop-more-3, which is to go');
  const { failure } = await pawl.cancelAt('done', shrunk('--throttle', '50k'));

  expect(failure.nextStep).toContain('The nodes that are to go may run on');
  expect([(await replicaCounts(shop))[3], await podsIn()]).toEqual([2, [...shop.brokers, 'shop-more-3']]);
  await expectAtRest();
  expect((await pawl.run(['kafka', 'rebalance', 'shop', '-n', shop.namespace.name, '--dry-run'])).stderr).toContain(
    'broker 3 is cordoned or being removed',
  );
  expect(await pawl.run(shop.apply())).toExitWith(0);
  expect([(await replicaCounts(shop))[3], shop.deleted()]).toEqual([2, []]);
  expect((await pawl.run(shop.apply('--dry-run'))).stdout).toContain('Would change no object');
});

test('[extended] a shrink is refused before its first write if the rest has too few brokers or too little room', async () => {
  const pawl = installation();
  shop.documents.more = brokers(1);
  shop.documents.spare = poolDocument('spare', {
    replicas: 1,
    roles: ['broker'],
    storage: { type: 'persistent-claim', size: '40Mi' },
  });
  await pawl.run(shop.apply());
  await shop.createTopic('wide', { replicas: 5 });
  const before = await inventory(shop.namespace);
  delete shop.documents.more;

  expect((await pawl.run(shop.apply())).stderr).toContain(
    'the topic wide would have 5 replicas, and only 4 brokers could hold one',
  );
  await shop.deleteTopic('wide');
  await storeMegabytes(shop, 'large', 40, { on: [3, 0, 1, 2] });
  expect((await pawl.run(shop.apply())).stderr).toMatch(
    /no broker that may take partition 0 of large has room for it. It has 40 MB, and broker 4 would have most left, with 3[\d.]+ MB/,
  );

  expect([await replicaCounts(shop), await inventory(shop.namespace)]).toEqual([{ 0: 1, 1: 1, 2: 1, 3: 1 }, before]);
});

test("[extended] a topic's replicas change with its document, and are lowered only if they were declared", async () => {
  const pawl = installation();
  const records = await storeRecords(shop, 'events', { replicas: 2 });
  const declare = (replicas, config) =>
    pawl.run([
      'kafka',
      'apply',
      '-f',
      fileOf([topicDocument('events', { partitions: 3, replicas, config })]),
      '-n',
      shop.namespace.name,
    ]);
  const factors = async () => (await partitionsOf(shop, 'events')).map(({ isrNodes }) => isrNodes.length);

  expect((await declare(1)).stderr).toContain('has 2 replicas, which no document has declared');
  expect((await declare(4)).stderr).toContain('has 4 replicas, and there are 3 brokers');
  expect((await declare(3, { 'min.insync.replicas': 3 })).stdout).toMatch(/replicas: 2 -> 3[^]*Moved 3 replicas/);
  expect(await factors()).toEqual([3, 3, 3]);

  shop.documents.topic = topicDocument('events', { partitions: 3, replicas: 2, config: { 'min.insync.replicas': 2 } });
  expect(await pawl.run(shop.apply())).toMatchObject({
    stdout: expect.stringContaining('dropping 3 replicas'),
    stderr: expect.stringContaining('the records of events are less safe'),
  });

  expect([await factors(), await records.readBack()]).toEqual([[2, 2, 2], records.count]);
  expect(await replicaCounts(shop)).toEqual({ 0: 2, 1: 2, 2: 2 });
  await expectAtRest();
});
