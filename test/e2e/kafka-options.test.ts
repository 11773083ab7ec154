// Changes of options on a declared cluster, whose brokers look for old records twice a second.
import { expect, test } from '@jest/globals';
import { apiVersionsV3, incrementalAlterConfigsV1 } from '@platformatic/kafka';
import { forbidRestarts } from '../support/budget.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { storeRecords } from '../support/records.ts';
import { useShop } from '../support/shop.ts';
import { offerHistory } from '../support/temporal.ts';
import { sleep, until } from '../support/wait.ts';

const DAY_MS = 86_400_000;
const all = (value) => [String(value), String(value), String(value)];

const shop = useShop(3, (_, spec) => {
  spec.metadataVersion = '4.2-IV1';
  Object.assign(spec.config, {
    'default.replication.factor': 3,
    'log.retention.ms': 14 * DAY_MS,
    'log.retention.check.interval.ms': 500,
    'log.initial.task.delay.ms': 0,
    'log.cleaner.dedupe.buffer.size': 16_777_216,
  });
});

/** As kafka-configs.sh does it: for one broker, or without an id for all. */
async function override(name, value, id) {
  const configs = [value === undefined ? { name, configOperation: 1 } : { name, value, configOperation: 0 }];
  const resources = [{ resourceType: 4, resourceName: String(id ?? ''), configs }];
  const { responses } = await shop.ask(shop.brokers[id ?? 0], incrementalAlterConfigsV1.api, resources, false);
  expect(responses[0].errorCode).toBe(0);
  await until('the override', async () => value === undefined || (await shop.valuesOf(name))[id ?? 0] === value);
}

const recorded = async () =>
  JSON.parse((await shop.namespace.get('configmaps', 'shop-kafka-ledger')).data['ledger.json']).overrides;

test("[extended] ten-day-old records outlast a change of retention to a synonym, and a broker's own override", async () => {
  const pawl = installation();
  const server = await pawl.serve();
  const old = await storeRecords(shop, 'old', { replicas: 3, ageMs: 10 * DAY_MS });
  shop.config['log.retention.ms'] = 20 * DAY_MS;
  expect(await pawl.run(shop.apply())).toExitWith(0);

  delete shop.config['log.retention.ms'];
  shop.config['log.retention.hours'] = 30 * 24;
  const { result } = await pawl.json(shop.apply('--request-id', 'hours'));
  expect(result.applyKafka.liveOptions).toEqual(['log.retention.hours']);
  expect(await shop.valuesOf('log.retention.ms')).toEqual(all(30 * DAY_MS));
  expect(await recorded()).toContainEqual({ name: 'log.retention.ms', value: String(30 * DAY_MS) });
  await offerHistory(server, 'hours', 'apply-kafka-verified');

  await override('log.retention.ms', String(11 * DAY_MS), 1);
  expect((await pawl.run(shop.apply('--dry-run'))).stdout).toContain(
    `Would undo the override log.retention.ms=${11 * DAY_MS} of broker 1 (shop-main-1)`,
  );
  expect(await pawl.run(shop.apply())).toExitWith(0);
  const older = await storeRecords(shop, 'older', { replicas: 3, ageMs: 25 * DAY_MS });
  // These show that the brokers do delete by the declared value.
  const tooOld = await storeRecords(shop, 'too-old', { replicas: 3, ageMs: 31 * DAY_MS });
  await until('the brokers to delete', async () => (await tooOld.readBack()) === 0);

  expect([await old.readBack(), await older.readBack(), shop.deleted()]).toEqual([old.count, older.count, []]);
});

test('[extended] what weakens durability by omission, cannot work or lacks consent is refused before any write, in a dry run too', async () => {
  const proxy = await startProxy();
  const pawl = installation();
  await pawl.serve(['--no-leader-election', '--kubeconfig', proxy.kubeconfig]);
  await shop.createTopic('inherits', { replicas: 3 });
  await override('log.retention.bytes', '-1', 2);

  for (const [change, message, ...flags] of [
    [{ 'min.insync.replicas': undefined }, "from 2 to Kafka's default of 1"],
    [{ 'default.replication.factor': 7 }, 'default.replication.factor is 7, and there are 3 brokers'],
    [{ 'min.insync.replicas': 3, 'auto.create.topics.enable': false }, 'a restart would stop writes to inherits'],
    [{ 'log.retention.bytes': 1000 }, 'someone has set the override log.retention.bytes=-1 of broker 2'],
    [{ 'num.io.threads': 9 }, 'the Kafka cluster has no pod shop-mian-0', '--skip', 'shop-mian-0'],
  ]) {
    const command = shop.applyChanged((spec) => Object.assign(spec.config, change), ...flags);
    for (const ended of await Promise.all([pawl.run([...command, '--dry-run']), pawl.run(command)])) {
      expect(ended).toExitWith(1);
      expect(ended.stderr).toContain(message);
    }
  }
  expect(proxy.writes).toEqual([]);
  expect(await shop.valuesOf('min.insync.replicas')).toEqual(all(2));
});

test('[extended] a schedule does not bring back documents that another installation has since replaced', async () => {
  const pawl = installation();
  await pawl.serve();
  const window = `* * ${(new Date().getUTCHours() + 12) % 24} ? * *`;
  const nightly = shop.applyChanged((spec) => (spec.config['log.retention.ms'] = 3_600_000), '--window', window);
  expect(await pawl.run(['schedule', 'create', 'nightly', ...nightly])).toExitWith(0);
  expect(await installation().run(shop.apply())).toExitWith(0);

  const { id } = await pawl.json(['schedule', 'trigger', 'nightly', '--outside-window']);
  expect((await pawl.until(id, ({ endTime }) => endTime)).failure).toMatchObject({
    type: 'SUPERSEDED',
    nextStep: expect.stringContaining('Delete the schedule'),
  });
  expect(await shop.valuesOf('log.retention.ms')).not.toContain('3600000');
});

test('[extended] a refused live change and a placeholder take a restart, until which the old values hold and a cancel says so', async () => {
  const pawl = installation();
  await pawl.serve();
  const records = await storeRecords(shop, 'patient', { replicas: 3, ageMs: 10 * DAY_MS });
  delete shop.config['log.retention.ms'];
  shop.config['log.retention.hours'] = 35 * 24;
  expect(await pawl.run(shop.apply())).toExitWith(0);
  shop.spec.template.kafkaContainer = { env: [{ name: 'HOURS', value: String(40 * 24) }] };
  Object.assign(shop.config, {
    'log.cleaner.threads': 4,
    'log.retention.hours': '${env:HOURS}',
    'message.max.bytes': 2_000_000,
  });

  const lift = await forbidRestarts({ ...shop, selector: { 'pawl.dev/cluster': 'shop' } });
  await pawl.run(shop.apply('--detach', '--request-id', 'stopped'));
  const { plan } = await pawl.until('stopped', ({ blocker }) => blocker?.reason === 'DisruptionBudget');
  expect(plan.applyKafka.warnings).toContainEqual(
    expect.stringContaining('log.cleaner.threads needs a restart this time'),
  );
  await pawl.run(['ops', 'cancel', 'stopped']);
  expect((await pawl.until('stopped', ({ endTime }) => endTime)).failure.nextStep).toContain(
    'The new objects are written, and any pod that restarts gets them. In force without a restart: message.max.bytes. All else',
  );
  expect(await shop.valuesOf('log.retention.ms')).toEqual(all(35 * DAY_MS));
  await lift();

  expect(await pawl.run(shop.apply())).toExitWith(0);
  await sleep(1000);
  expect(await shop.valuesOf('log.cleaner.threads')).toEqual(all(4));
  expect([await shop.valuesOf('log.retention.ms'), await shop.valuesOf('log.retention.hours')]).toEqual([
    [null, null, null],
    all(960),
  ]);
  expect([await records.readBack(), shop.deleted().toSorted()]).toEqual([records.count, shop.brokers]);
});

test('[extended] an upgrade that stands at its canary does not raise a metadata version that is pinned meanwhile', async () => {
  const pawl = installation();
  await pawl.serve();
  shop.config['auto.create.topics.enable'] = false;
  await pawl.run(
    shop.applyChanged((spec) => delete spec.metadataVersion, '--canary', '--detach', '--request-id', 'raise'),
  );
  await pawl.until('raise', ({ state }) => state === 'AWAITING_APPROVAL');

  await pawl.run(shop.apply('--require-approval', '--detach', '--request-id', 'pin'));
  await pawl.until('pin', ({ state }) => state === 'AWAITING_APPROVAL');
  await pawl.run(['ops', 'approve', 'raise']);
  expect((await pawl.until('raise', ({ endTime }) => endTime)).failure.type).toBe('SUPERSEDED');
  await pawl.run(['ops', 'approve', 'pin']);
  expect((await pawl.until('pin', ({ endTime }) => endTime)).state).toBe('SUCCEEDED');

  const { finalizedFeatures } = await shop.ask(shop.brokers[0], apiVersionsV3.api, 'test', '1');
  expect(finalizedFeatures.find(({ name }) => name === 'metadata.version').maxVersionLevel).toBe(29);
  expect(shop.deleted().toSorted()).toEqual(shop.brokers);
});
