// KafkaTopic and KafkaUser resources under a leader. A test deletes their CRDs, so all that need them are in this file.
import { X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { DAY_MS, issueUser } from '../../src/kafka/declared/x509.ts';
import { documentsOf, fileOf, namespaceWithStorage, poolDocument, secretText, shopIn } from '../support/declared.ts';
import {
  addressOf,
  entitiesOf,
  NO_USER,
  ownerDocument,
  securedDocuments,
  topicDocument,
  userDocument,
} from '../support/entities.ts';
import { applicationOf } from '../support/java.ts';
import { call, watchDeletions } from '../support/kube.ts';
import { replicaCounts, throttlesIn } from '../support/moves.ts';
import { tempDir } from '../support/process.ts';
import { installResourceCrds, KAFKAS, leadersOf, resourcesIn } from '../support/resources.ts';
import { offerHistory } from '../support/temporal.ts';
import { later, until } from '../support/wait.ts';

const [TOPICS, USERS] = ['kafkatopics.pawl.dev', 'kafkausers.pawl.dev'];
const DELETABLE = { 'pawl.dev/deletable': 'true' };

const statusesIn = (namespace) => (plural, name, wanted) =>
  until(`${name} to be ${wanted}`, async () => {
    const { metadata, status } = await namespace.get(plural, name);
    const holding = status?.conditions?.find((each) => each.status === 'True');
    return status?.observedGeneration === metadata.generation && holding?.type === wanted && { ...status, ...holding };
  });

test('resources become topics and users, a bad one holds up no other, and data goes only when that is asked for', async () => {
  const namespace = await namespaceWithStorage();
  later(() => namespace.remove().catch(() => {}));
  await installResourceCrds(TOPICS, USERS);
  const { pawl, lead } = await leadersOf(namespace);
  const first = await lead();
  const [resources, live] = [resourcesIn(namespace), entitiesOf(shopIn(namespace, 1))];
  const statusOf = statusesIn(namespace);
  const applyFile = (...documents) => pawl.json(['kafka', 'apply', '-f', fileOf(documents), '-n', namespace.name]);

  await resources.apply([
    topicDocument('orders', { partitions: 2 }),
    topicDocument('scratch', {}, DELETABLE),
    topicDocument('shared', {}, DELETABLE),
    topicDocument('precious', {}, DELETABLE),
    topicDocument('misspelt', { partition: 2 }),
    topicDocument('unknown', { config: { nonsense: 1 } }),
    ownerDocument('ann'),
    ownerDocument('bob', 'tls'),
    ownerDocument('shop-cluster-ca'),
  ]);
  expect((await statusOf(TOPICS, 'orders', 'Reconciling')).reason).toBe('WaitingForKafka');
  await resources.apply(securedDocuments());

  const { topicId } = await statusOf(TOPICS, 'orders', 'Ready');
  const { id, partitions } = await live.topic('orders');
  expect([Buffer.from(topicId, 'base64url').toString('hex'), partitions]).toEqual([id.replaceAll('-', ''), 2]);
  expect(await statusOf(USERS, 'bob', 'Ready')).toMatchObject({ username: 'CN=bob', secret: 'bob' });
  await statusOf(USERS, 'ann', 'Ready');
  expect(await live.user('ann')).toEqual({ acls: ['ann 3', 'ann 3', 'ann 4'], quotas: {}, hasPassword: true });
  expect((await statusOf(TOPICS, 'misspelt', 'Stalled')).message).toContain('spec.partition is not supported');
  expect((await statusOf(TOPICS, 'unknown', 'Stalled')).message).toContain('Unknown topic config name: nonsense');
  expect((await statusOf(USERS, 'shop-cluster-ca', 'Stalled')).message).toContain("kept for a Secret of pawl's own");

  // A name belongs to one resource, or to files.
  await resources.apply([topicDocument('rival', { topicName: 'shared', partitions: 2 })]);
  expect((await statusOf(TOPICS, 'rival', 'Stalled')).message).toContain('two resources for the topic shared');
  expect((await applyFile(topicDocument('orders'))).failure.message).toContain(
    'belongs to the resource kafkatopic.pawl.dev/orders',
  );
  expect((await applyFile(topicDocument('filed'), ownerDocument('cy', 'tls'))).state).toBe('SUCCEEDED');
  await resources.apply([topicDocument('filed', { partitions: 2 })]);
  expect((await statusOf(TOPICS, 'filed', 'Stalled')).message).toContain('was declared in a file');
  await namespace.patch(TOPICS, 'filed', { metadata: { annotations: { 'pawl.dev/adopt': 'true' } } });
  await statusOf(TOPICS, 'filed', 'Ready');

  await resources.kubectl('delete', TOPICS, 'orders', 'scratch', 'shared');
  await statusOf(TOPICS, 'rival', 'Ready');
  expect(await Promise.all(['orders', 'scratch', 'shared'].map(live.topic))).toMatchObject([
    { id },
    undefined,
    { partitions: 2 },
  ]);

  // Orphaning, pausing just before, and losing the label ask for nothing to go.
  await resources.apply([
    topicDocument('orphan', {}, DELETABLE),
    ...['eve', 'flo', 'gus'].map((each) => ownerDocument(each)),
  ]);
  await Promise.all([
    statusOf(TOPICS, 'orphan', 'Ready'),
    ...['eve', 'flo', 'gus'].map((each) => statusOf(USERS, each, 'Ready')),
  ]);
  await resources.kubectl('delete', TOPICS, 'orphan', '--cascade=orphan');
  await namespace.patch(USERS, 'flo', { metadata: { labels: { 'strimzi.io/cluster': 'shpo' } } });
  await namespace.patch(USERS, 'eve', { metadata: { annotations: { 'pawl.dev/pause-reconciliation': 'true' } } });
  await namespace.delete(USERS, 'eve');
  await namespace.delete(USERS, 'gus');
  await until("gus's Secret to go", async () => !(await namespace.get('secrets', 'gus')));
  expect(await Promise.all([live.topic('orphan'), live.user('eve'), live.user('flo')])).toMatchObject([
    { partitions: 1 },
    { hasPassword: true },
    { hasPassword: true },
  ]);

  // What happens while there is no leader is made up for by the next one.
  await first.kill();
  const password = await secretText(namespace, 'ann', 'password');
  await namespace.delete(USERS, 'bob');
  const ca = {
    certificate: await secretText(namespace, 'shop-clients-ca-cert', 'ca.crt'),
    key: await secretText(namespace, 'shop-clients-ca', 'ca.key'),
  };
  const ending = await issueUser(ca, 'cy', 2, Date.now());
  await namespace.patch('secrets', 'cy', { stringData: { 'user.crt': ending.certificate, 'user.key': ending.key } });
  const { labels } = (await namespace.get('secrets', 'cy')).metadata;
  const copied = { 'user.crt': ending.certificate, 'user.key': ending.key };
  await namespace.create('secrets', { metadata: { name: 'copy', labels }, stringData: copied });
  await lead();
  await until("bob's Secret to go", async () => !(await namespace.get('secrets', 'bob')));
  expect(await live.user('CN=bob')).toEqual(NO_USER);
  expect(new X509Certificate(await secretText(namespace, 'cy', 'user.crt')).validToDate.getTime()).toBeGreaterThan(
    Date.now() + 300 * DAY_MS,
  );
  expect(await secretText(namespace, 'copy', 'user.crt')).toBe(ending.certificate);
  expect(await secretText(namespace, 'ann', 'password')).toBe(password);

  // Neither the loss of the CRDs nor that of the namespace asks for anything to go.
  await resources.kubectl('delete', 'crd', TOPICS, USERS);
  await installResourceCrds(TOPICS, USERS);
  await resources.apply([topicDocument('late', {}, DELETABLE), ownerDocument('di')]);
  await statusOf(USERS, 'di', 'Ready');
  await namespace.delete(USERS, 'di');
  await until("di's Secret to go", async () => !(await namespace.get('secrets', 'di')));
  expect([Boolean(await live.topic('precious')), (await live.user('ann')).hasPassword]).toEqual([true, true]);
  expect((await namespace.get(TOPICS, 'late')).metadata.finalizers).toEqual(['pawl.dev/delete-topic']);
  await call('DELETE', `/api/v1/namespaces/${namespace.name}`);
  await until('the finalizer to go', async () => !(await namespace.get(TOPICS, 'late')));
});

test('deleting many topics makes none again, and deleting the Kafka with them keeps every topic and password', async () => {
  const namespace = await namespaceWithStorage();
  later(namespace.remove);
  await installResourceCrds(TOPICS, USERS);
  await (await leadersOf(namespace)).lead();
  const [resources, shop, statusOf] = [resourcesIn(namespace), shopIn(namespace, 1), statusesIn(namespace)];
  const [live, cluster] = [entitiesOf(shop), securedDocuments()];
  const scratch = Array.from({ length: 12 }, (_, index) => `scratch-${index}`);
  const lasting = [topicDocument('orders', {}, DELETABLE), ownerDocument('ann')];
  await resources.apply([
    ...Object.values(cluster),
    ...lasting,
    ...scratch.map((name) => topicDocument(name, {}, DELETABLE)),
  ]);
  await resources.ready();
  await Promise.all([
    statusOf(USERS, 'ann', 'Ready'),
    ...['orders', ...scratch].map((name) => statusOf(TOPICS, name, 'Ready')),
  ]);

  await resources.kubectl('delete', TOPICS, ...scratch);

  // The status that this leaves is that of a pass which has made the topic again and then failed.
  const stale = JSON.stringify({ status: { topicId: 'former' } });
  await resources.kubectl('patch', TOPICS, 'orders', '--subresource=status', '--type=merge', '-p', stale);
  await namespace.patch(TOPICS, 'orders', { metadata: { annotations: { look: 'again' } } });
  const eventOf = (words) =>
    until(`an Event that says ${words}`, async () =>
      (await namespace.list('events')).find(({ message }) => message.includes(words)),
    );
  expect((await eventOf('someone has deleted the topic')).involvedObject.name).toBe('orders');
  expect((await Promise.all(scratch.map(live.topic))).filter(Boolean)).toEqual([]);

  // Approval keeps the brokers up after the Kafka has gone, which comes last and some seconds after the topic.
  cluster.kafka.spec.operations = { ...cluster.kafka.spec.operations, requireApproval: true };
  await resources.apply(cluster);
  await resources.ready();
  const state = async () => [
    await live.topic('orders'),
    await live.user('ann'),
    await secretText(namespace, 'ann', 'password'),
  ];
  const before = await state();
  for (const [plural, name] of [
    [TOPICS, 'orders'],
    [USERS, 'ann'],
  ]) {
    await namespace.delete(plural, name);
    await sleep(3000);
  }
  await namespace.delete(KAFKAS, 'shop');
  await eventOf('waits to stop the cluster');
  await until('the finalizer to go', async () => !(await namespace.get(TOPICS, 'orders')));
  expect(await state()).toEqual(before);

  // A finalizer would outlast this test's leader, and hold up the test that deletes the CRD.
  await resources.apply([...Object.values(cluster), topicDocument('orders'), ownerDocument('ann')]);
  await Promise.all([statusOf(TOPICS, 'orders', 'Ready'), statusOf(USERS, 'ann', 'Ready')]);
  expect(await state()).toEqual(before);
});

test('turning authorization on cuts off no node, not pawl, and no user of a file or a resource', async () => {
  const namespace = await namespaceWithStorage();
  later(namespace.remove);
  await installResourceCrds(TOPICS, USERS);
  const { pawl, lead } = await leadersOf(namespace);
  const server = await lead();
  const resources = resourcesIn(namespace);
  const secured = securedDocuments(3);
  const open = structuredClone(secured);
  delete open.kafka.spec.kafka.authorization;
  const topics = ['ann', 'bob'].map((name) => topicDocument(`${name}-orders`, { partitions: 3, replicas: 3 }));
  const login = (name, type = 'scram-sha-512') => userDocument(name, { authentication: { type } });
  const apply = (cluster, ...more) =>
    pawl.json([
      'kafka',
      'apply',
      '-f',
      fileOf([...Object.values(cluster), ...more]),
      '-n',
      namespace.name,
      '--settle',
      '0',
    ]);
  expect((await apply(open, ...topics, login('ann'))).state).toBe('SUCCEEDED');
  await resources.apply([login('bob', 'tls'), login('cy')]);
  for (const name of ['bob', 'cy']) await until(`the Secret ${name}`, () => namespace.get('secrets', name));

  const refusalOf = async (...documents) => (await apply(...documents)).failure.message;
  expect(await refusalOf(open, ownerDocument('ann'))).toContain('has ACLs, and the cluster has no authorizer');
  expect(await refusalOf(secured)).toContain('would cut off the user ann, for whom no valid document');
  expect(await refusalOf(secured, ownerDocument('ann'))).toContain(
    'would cut off the user bob, cy, who has no spec.authorization',
  );

  await resources.apply([ownerDocument('bob', 'tls'), ownerDocument('cy')]);
  const stop = join(tempDir(), 'stop');
  const applications = [
    await applicationOf(namespace, 'ann', addressOf(namespace, 9094)),
    await applicationOf(namespace, 'bob', addressOf(namespace, 9093)),
  ];
  const writers = applications.map((each, index) => each.start(`produce-until ${topics[index].metadata.name} ${stop}`));
  await Promise.all(writers.map((each) => each.says(/writing/)));
  const deleted = await watchDeletions(namespace);

  const pause = (value) =>
    namespace.patch(USERS, 'cy', { metadata: { annotations: { 'pawl.dev/pause-reconciliation': value } } });

  const stopped = refusalOf(secured, ownerDocument('ann'));
  await until('the first restart', () => deleted().length > 0, { intervalMs: 50 });
  await pause('true');
  expect(await stopped).toContain('would cut off the user cy');
  await pause(null);
  const applied = apply(secured, ownerDocument('ann'));
  const warnings = async () =>
    (await pawl.json(['kafka', 'status', 'shop', '-n', namespace.name])).warnings?.join() ?? '';
  await until('the second roll', () => deleted().length > 3, { intervalMs: 50 });
  const meanwhile = await warnings();
  const { id, state, failure } = await applied;

  writeFileSync(stop, '');
  const counts = (await Promise.all(writers.map((each) => each.ended))).map(({ stdout }) => stdout.trim());
  expect([state, failure]).toEqual(['SUCCEEDED', undefined]);
  expect([meanwhile, await warnings()]).toEqual([
    expect.stringContaining('not fully on'),
    expect.not.stringContaining('not fully on'),
  ]);
  expect(counts).toEqual([expect.stringMatching(/^\d{3,}$/), expect.stringMatching(/^\d{3,}$/)]);
  expect(deleted().toSorted().join(' ')).toBe([0, 0, 1, 1, 2, 2].map((node) => `shop-main-${node}`).join(' '));
  const [[read, denied], [alsoDenied]] = await Promise.all([
    applications[0].run(`consume ann-orders ann-check ${counts[0]}`, 'produce bob-orders no'),
    applications[1].run('produce ann-orders no'),
  ]);
  expect(new Set(read.split(',')).size).toBe(Number(counts[0]));
  expect([denied, alsoDenied]).toEqual(['TopicAuthorizationException', 'TopicAuthorizationException']);
  const again = (await apply(secured, ownerDocument('ann'))).result.applyKafka;
  expect([again.changes, again.restarted]).toEqual([undefined, undefined]);
  await offerHistory(server, id, 'apply-kafka-authorization');
});

test("[extended] a resource's replicas change by an operation under the cluster's terms, and Strimzi's autoRebalance fills a new broker", async () => {
  const namespace = await namespaceWithStorage();
  later(namespace.remove);
  await installResourceCrds(TOPICS, USERS);
  const { pawl, lead } = await leadersOf(namespace);
  await lead();
  const [resources, shop, statusOf, documents] = [
    resourcesIn(namespace),
    shopIn(namespace, 1),
    statusesIn(namespace),
    documentsOf(1),
  ];
  documents.kafka.spec.cruiseControl = { autoRebalance: [{ mode: 'add-brokers' }] };
  const declare = (replicas) => resources.apply([topicDocument('orders', { partitions: 4, replicas })]);
  await Promise.all([resources.apply(documents), declare(1)]);
  await statusOf(TOPICS, 'orders', 'Ready');
  const first = await resources.ready();

  documents.more = poolDocument('more', { replicas: 1, roles: ['broker'] });
  await resources.apply(documents);
  const second = await resources.ready(first.operation.id);
  expect(await replicaCounts(shop)).toEqual({ 0: 2, 1: 2 });

  documents.kafka.spec.operations = { requireApproval: true };
  await resources.apply(documents);
  await resources.ready(second.operation.id);
  const waiting = () =>
    until(
      'an approval',
      async () => /pawl ops approve (\S+)"/.exec((await statusOf(TOPICS, 'orders', 'Reconciling')).message)?.[1],
    );
  await declare(2);
  const unwanted = await waiting();
  await declare(1);
  await pawl.until(unwanted, ({ state }) => state === 'CANCELLED');
  await declare(2);
  const id = await waiting();
  expect(await replicaCounts(shop)).toEqual({ 0: 2, 1: 2 });
  await pawl.run(['ops', 'approve', id]);

  await statusOf(TOPICS, 'orders', 'Ready');
  expect([await replicaCounts(shop), await throttlesIn(shop)]).toEqual([{ 0: 4, 1: 4 }, []]);
});
