// An apply with a canary changes one broker, and nothing else that clients would notice.
import { expect, test } from '@jest/globals';
import { incrementalAlterConfigsV1, produceV11 } from '@platformatic/kafka';
import { TOPIC } from '../support/kafka.ts';
import { installation } from '../support/pawl.ts';
import { useShop } from '../support/shop.ts';
import { offerHistory } from '../support/temporal.ts';
import { until } from '../support/wait.ts';

const shop = useShop(3);
const DEFAULT = '1048588';
const asks = (pawl, id, text) => pawl.until(id, ({ blocker, failure }) => failure ?? blocker?.message.includes(text));
const portsOf = async (service) => (await shop.namespace.get('services', service)).spec.ports.map(({ port }) => port);
const trials = async () =>
  JSON.parse((await shop.namespace.get('configmaps', 'shop-kafka-ledger')).data['ledger.json']).overrides.filter(
    ({ nodeId }) => nodeId !== undefined,
  );

/** The ids of the leaders that refuse a record of a hundred bytes. */
async function refusing() {
  const answers = (await shop.partitions()).map(async ({ partitionIndex: partition, leaderId }) => {
    const records = [{ topic: TOPIC, partition, value: Buffer.alloc(100) }];
    const { responses } = await shop
      .ask(shop.podOf(leaderId), produceV11.api, 1, 4000, records)
      .catch((error) => error.response);
    return responses[0].partitionResponses[0].errorCode === 0 ? [] : [leaderId];
  });
  return [...new Set((await Promise.all(answers)).flat())];
}

test('a live option reaches one broker, the next apply takes it back after a cancel, and an approval gives it to all', async () => {
  const pawl = installation();
  const server = await pawl.serve();
  await shop.started();
  const harmful = shop.applyChanged((spec) => (spec.config['message.max.bytes'] = '10'));

  await pawl.run([...harmful, '--canary', '--detach', '--request-id', 'harmful']);
  expect(await asks(pawl, 'harmful', 'shop-main-0 runs with the declared message.max.bytes')).toMatchObject({
    state: 'AWAITING_APPROVAL',
  });
  expect([await shop.valuesOf('message.max.bytes'), await refusing()]).toEqual([['10', DEFAULT, DEFAULT], [0]]);
  expect((await pawl.run(['ops', 'get', 'harmful'])).stdout).toContain('message.max.bytes: (none) -> 10');
  await pawl.run(['ops', 'cancel', 'harmful']);
  expect((await pawl.until('harmful', ({ endTime }) => endTime)).failure.nextStep).toMatch(
    /In force on shop-main-0.*apply the earlier documents/,
  );

  expect(await pawl.run(shop.apply())).toExitWith(0);
  expect([await shop.valuesOf('message.max.bytes'), await refusing(), await trials()]).toEqual([
    [DEFAULT, DEFAULT, DEFAULT],
    [],
    [],
  ]);

  Object.assign(shop.config, { 'message.max.bytes': 2000, 'min.insync.replicas': 1 });
  await pawl.run(shop.apply('--canary', '--detach', '--request-id', 'good'));
  await asks(pawl, 'good', 'min.insync.replicas cannot be tried on one broker');
  expect(await shop.valuesOf('min.insync.replicas')).toEqual(['2', '2', '2']);
  // An override that someone sets during the hold was in no plan that was approved.
  const configs = [{ name: 'message.max.bytes', value: '3000', configOperation: 0 }];
  await shop.ask(
    shop.brokers[2],
    incrementalAlterConfigsV1.api,
    [{ resourceType: 4, resourceName: '2', configs }],
    false,
  );
  await until('the override', async () => (await shop.valuesOf('message.max.bytes'))[2] === '3000');
  await pawl.run(['ops', 'approve', 'good']);
  expect((await asks(pawl, 'good', 'has changed since')).plan.applyKafka.overrides).toEqual([
    expect.stringContaining('=3000 of broker 2'),
  ]);
  await pawl.run(['ops', 'approve', 'good']);

  expect(await pawl.run(['ops', 'watch', 'good'])).toExitWith(0);
  expect([await shop.valuesOf('message.max.bytes'), await trials(), shop.deleted()]).toEqual([
    ['2000', '2000', '2000'],
    [],
    [],
  ]);
  await offerHistory(server, 'good', 'apply-kafka-canary');
});

test("[extended] the Services keep a listener's old port until the last broker has restarted", async () => {
  const pawl = installation();
  await pawl.serve();
  await shop.started();
  shop.spec.listeners[0].port = 9095;

  await pawl.run(shop.apply('--canary', '--detach', '--request-id', 'port'));
  const { plan } = await asks(pawl, 'port', 'is back in sync');
  expect(plan.applyKafka.changes.find(({ object }) => object === 'service/shop-kafka-bootstrap').detail).toContain(
    'also serves 9092 until the roll is done',
  );
  await pawl.run(['ops', 'cancel', 'port']);
  const { failure } = await pawl.until('port', ({ state }) => state === 'CANCELLED');
  expect(failure.nextStep).toContain('keep each former port');
  expect([shop.deleted().length, await portsOf('shop-kafka-bootstrap')]).toEqual([1, [9095, 9093, 9092]]);
  const targets = async () =>
    (await shop.namespace.list('endpointslices'))
      .filter(({ metadata }) => metadata.name.startsWith('shop-kafka-bootstrap'))
      .flatMap(({ ports, endpoints }) =>
        ports
          .filter(({ name }) => name.startsWith('tcp-plain'))
          .map(({ name, port }) => `${name} to ${port} on ${endpoints.length}`),
      );
  await until('the endpoints', async () => (await targets()).length === 4);
  expect((await targets()).toSorted()).toEqual([
    'tcp-plain-9092 to 9092 on 2',
    'tcp-plain-9092 to 9095 on 1',
    'tcp-plain-9095 to 9092 on 2',
    'tcp-plain-9095 to 9095 on 1',
  ]);

  expect(await pawl.run(shop.apply())).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('spec.ports: [9095,9093,9092] -> [9095,9093]'),
  });
  expect([await portsOf('shop-kafka-bootstrap'), await portsOf('shop-kafka-brokers')]).toEqual([
    [9095, 9093],
    [9090, 9091, 9095, 9093],
  ]);
  expect((await pawl.run(shop.apply())).stdout).toContain('Changed no object\nRestarted no pod');
});
