// Kafka's own Java client, with the Secrets that pawl wrote. Each test has names of its own.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { metadataV12 } from '@platformatic/kafka';
import { namespaceWithStorage, secretText } from '../support/declared.ts';
import { addressOf, ownerDocument, topicDocument } from '../support/entities.ts';
import { applicationOf } from '../support/java.ts';
import { installation } from '../support/pawl.ts';
import { leadersOf } from '../support/resources.ts';
import { startShop } from '../support/secured-shop.ts';
import { until } from '../support/wait.ts';

let [namespace, kafka, live, bootstrap, at, applying, served] = [];
beforeAll(async () => {
  namespace = await namespaceWithStorage();
  ({ kafka, live, bootstrap, at, applying, served } = await startShop(namespace));
});
afterAll(() => namespace?.remove());

test("Kafka's Java client writes and reads by SCRAM, mutual TLS and a node port, is denied the rest, and its lag shows", async () => {
  const [ann, bob, outside, pem, custom] = await Promise.all([
    applicationOf(namespace, 'ann', addressOf(namespace, 9094)),
    applicationOf(namespace, 'bob', addressOf(namespace, 9093)),
    applicationOf(namespace, 'ann', bootstrap[3], { tls: false }),
    applicationOf(namespace, 'bob', addressOf(namespace, 9093), { usesPem: true }),
    applicationOf(namespace, 'ann', addressOf(namespace, 9096), { tls: false }),
  ]);
  const tryOut = (own, other) => [
    `produce ${own}-orders one`,
    `consume ${own}-orders ${own}-group 1`,
    `produce ${other}-orders theirs`,
    `consume ${other}-orders ${own}-group 1`,
    `consume ${own}-orders ${other}-group 1`,
  ];
  const expected = [
    'written',
    'one',
    'TopicAuthorizationException',
    'TopicAuthorizationException',
    'GroupAuthorizationException',
  ];

  expect(await Promise.all([ann.run(...tryOut('ann', 'bob')), bob.run(...tryOut('bob', 'ann'))])).toEqual([
    expected,
    expected,
  ]);
  expect(bootstrap[3]).toMatch(/^10\.244\.0\.1:3\d{4}$/);
  expect(
    await outside.run('produce ann-orders two', 'consume ann-orders ann-hidden 2', 'produce bob-orders no'),
  ).toEqual(['written', 'one,two', 'TopicAuthorizationException']);
  expect(await Promise.all([pem.run('produce bob-orders two'), custom.run('produce ann-orders three')])).toEqual([
    ['written'],
    ['written'],
  ]);

  const { pawl, lead } = await leadersOf(namespace);
  const server = await lead('--metrics-listen', '127.0.0.1:0');
  expect((await pawl.json(['kafka', 'status', 'shop', ...at()])).lags).toEqual([
    { group: 'ann-group', topic: 'ann-orders', lag: '2' },
    { group: 'ann-hidden', topic: 'ann-orders', lag: '1' },
    { group: 'bob-group', topic: 'bob-orders', lag: '1' },
  ]);
  expect((await pawl.run(['kafka', 'status', 'shop', ...at()])).stdout).toMatch(/^ann-group +ann-orders +2$/m);
  const lines = await until('the lag', async () =>
    (await (await fetch(`http://127.0.0.1:${server.metricsPort}/metrics`)).text()).match(
      /^kafka_consumergroup_lag\{.*$/gm,
    ),
  );
  expect(lines.map((line) => line.replace(/.*consumergroup=/, '')).sort()).toEqual([
    '"ann-group",topic="ann-orders",partition="0"} 2',
    '"bob-group",topic="bob-orders",partition="0"} 1',
  ]);
});

test('a user named pawl is not pawl, and no user gets in where the nodes do', async () => {
  await installation().run(applying([ownerDocument('pawl', 'tls'), topicDocument('pawl-own')]));
  const [outer, inner] = await Promise.all(
    [addressOf(namespace, 9093), `${kafka.host('shop-main-0')}:9091`].map((address) =>
      applicationOf(namespace, 'pawl', address),
    ),
  );

  expect(
    await Promise.all([outer.run('produce pawl-own one', 'produce ann-orders one'), inner.run('produce pawl-own one')]),
  ).toEqual([['written', 'TopicAuthorizationException'], ['SslAuthenticationException']]);
});

test('replace-ca --clients gives every user a new certificate, and the old one counts until that is approved', async () => {
  const { pawl, apply } = await served();
  await apply(ownerDocument('flo', 'tls'), topicDocument('flo-orders'));
  const connect = () => applicationOf(namespace, 'flo', addressOf(namespace, 9093));
  const [old, clusterCa] = [await connect(), await secretText(namespace, 'shop-cluster-ca-cert', 'ca.crt')];
  const consents = ['--allow-quorum-loss', '--settle', '0', '--allow-unavailable', (await topicNames()).join()];
  const { id } = await pawl.json(['kafka', 'replace-ca', 'shop', '--clients', ...consents, ...at(), '--detach']);
  const write = (...applications) =>
    Promise.all(applications.map(async (each) => (await each.run('produce flo-orders one'))[0]));

  expect(
    (await pawl.until(id, ({ state }) => state !== 'RUNNING' && state !== 'QUEUED' && state !== 'WAITING')).blocker
      ?.message,
  ).toContain('every client');
  const renewed = await connect();
  expect(await write(old, renewed)).toEqual(['written', 'written']);

  await pawl.run(['ops', 'approve', id]);
  expect((await pawl.until(id, ({ endTime }) => endTime)).result.replaceCa.restarted).toEqual([
    'shop-main-0',
    'shop-main-0',
  ]);
  expect(await write(old, renewed)).toEqual(['SslAuthenticationException', 'written']);
  expect(await secretText(namespace, 'flo', 'ca.crt')).toBe(
    await secretText(namespace, 'shop-clients-ca-cert', 'ca.crt'),
  );
  expect(await secretText(namespace, 'shop-cluster-ca-cert', 'ca.crt')).toBe(clusterCa);
});

async function topicNames() {
  return (await live.ask(metadataV12, null, false, false)).topics.map(({ name }) => name);
}
