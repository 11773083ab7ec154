// What applies and deletes do to topics and users from files. Each test has names of its own.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import {
  alterClientQuotasV1,
  alterUserScramCredentialsV0,
  createAclsV3,
  describeQuorumV1,
  incrementalAlterConfigsV1,
} from '@platformatic/kafka';
import { namespaceWithStorage, secretText } from '../support/declared.ts';
import { addressOf, ownerDocument, rule, topicDocument, userDocument } from '../support/entities.ts';
import { applicationOf } from '../support/java.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { expectNoSecretInState } from '../support/secrets.ts';
import { cluster, first, startShop } from '../support/secured-shop.ts';
import { until } from '../support/wait.ts';

let [namespace, kafka, live, at, applying, served] = [];
beforeAll(async () => {
  namespace = await namespaceWithStorage();
  ({ kafka, live, at, applying, served } = await startShop(namespace));
});
afterAll(() => namespace?.remove());

const setOption = (resourceName, name, value) =>
  live.ask(
    incrementalAlterConfigsV1,
    [{ resourceType: 2, resourceName, configs: [{ name, configOperation: 0, value }] }],
    false,
  );
const addAcl = (principal, resourceName) =>
  live.ask(createAclsV3, [
    { resourceType: 2, resourceName, resourcePatternType: 3, principal, host: '*', operation: 3, permissionType: 3 },
  ]);

test('a second apply writes nothing to Kafka or Kubernetes, with its cluster or without, and no password is in a history', async () => {
  const pawl = installation();
  const proxy = await startProxy(() => {});
  const password = await secretText(namespace, 'ann', 'password');
  const recordsSince = await metadataRecords();

  for (const documents of [[...Object.values(cluster), ...first], first])
    expect((await pawl.run(applying(documents, '--kubeconfig', proxy.kubeconfig))).stdout).toContain(
      'Changed no object',
    );

  expect(proxy.writes.filter(({ label }) => !/leases|events/.test(label))).toEqual([]);
  expect(await recordsSince()).toBe(0);
  expect(await secretText(namespace, 'ann', 'password')).toBe(password);

  await namespace.create('secrets', { metadata: { name: 'chosen' }, stringData: { key: 's3cret "of \\ mine"\n' } });
  const given = { type: 'scram-sha-512', password: { valueFrom: { secretKeyRef: { name: 'chosen', key: 'key' } } } };
  await pawl.run(
    applying([
      ownerDocument('cy', undefined, { authentication: given }),
      topicDocument('cy-orders'),
      ownerDocument('di'),
    ]),
  );
  expect(await secretText(namespace, 'cy', 'password')).toBe('s3cret "of \\ mine"');
  expect(await (await applicationOf(namespace, 'cy', addressOf(namespace, 9094))).run('produce cy-orders one')).toEqual(
    ['written'],
  );
  const made = await secretText(namespace, 'di', 'password');
  expect(made).toMatch(/^\w{32}$/);
  expectNoSecretInState(pawl.stateDir, [made, btoa(made).slice(0, 40)]);

  await namespace.patch('secrets', 'di', { stringData: { password: 'typed by hand\n' } });
  await pawl.run(applying([ownerDocument('di'), topicDocument('di-orders')]));
  const di = await applicationOf(namespace, 'di', addressOf(namespace, 9094));
  expect([await secretText(namespace, 'di', 'password'), await di.run('produce di-orders one')]).toEqual([
    'typed by hand',
    ['written'],
  ]);
});

/** Returns what counts the changes to Kafka's metadata from now on. */
async function metadataRecords() {
  const end = async () =>
    (await live.ask(describeQuorumV1, [{ topicName: '__cluster_metadata', partitions: [{ partitionIndex: 0 }] }]))
      .topics[0].partitions[0].highWatermark;
  const before = await end();
  return async () => Number((await end()) - before);
}

test('pawl removes only the options, ACLs, quotas and credentials that it set', async () => {
  const { apply, outcome } = await served();
  const quotas = { producerByteRate: 1000, requestPercentage: 50.5 };
  const config = { 'segment.ms': 100_000, 'max.message.bytes': 5000, 'cleanup.policy': ['compact', 'delete'] };
  await apply(topicDocument('own', { topicName: 'Own_Topic', config }), ownerDocument('eve', undefined, { quotas }));
  await setOption('Own_Topic', 'compression.type', 'lz4');
  await setOption('Own_Topic', 'max.message.bytes', '6000');
  await addAcl('User:eve', 'by-hand');
  await addAcl('User:stranger', 'by-hand');
  const entities = [{ entityType: 'user', entityName: 'eve' }];
  await live.ask(
    alterClientQuotasV1,
    [{ entities, ops: [{ key: 'consumer_byte_rate', value: 7, remove: false }] }],
    false,
  );
  await until('the quota', async () => (await live.user('eve')).quotas.consumer_byte_rate);

  const authorization = { type: 'simple', acls: [rule('topic', 'new', 'Describe')] };
  const { warnings } = await apply(
    topicDocument('own', { topicName: 'Own_Topic', partitions: 2 }),
    ownerDocument('eve', undefined, { authorization, quotas: { producerByteRate: 2000 } }),
  );

  expect(await live.topic('Own_Topic')).toMatchObject({ partitions: 2 });
  expect((await live.topic('Own_Topic')).options).toEqual({ 'compression.type': 'lz4', 'max.message.bytes': '6000' });
  expect(await live.user('eve')).toEqual({
    acls: ['by-hand 3', 'new 8'],
    quotas: { consumer_byte_rate: 7, producer_byte_rate: 2000 },
    hasPassword: true,
  });
  expect(warnings.join()).toMatch(
    /eve keeps the ACL "allow Read on topic by-hand".*max.message.bytes of the topic Own_Topic stays/,
  );

  expect(await outcome(['kafka', 'delete-user', 'shop', 'eve', 'nobody', ...at()])).toMatchObject({
    deleted: ['eve'],
    missing: ['nobody'],
  });
  expect(await live.user('eve')).toEqual({
    acls: ['by-hand 3'],
    quotas: { consumer_byte_rate: 7 },
    hasPassword: false,
  });
  expect(await namespace.get('secrets', 'eve')).toBeUndefined();
  expect(await outcome(['kafka', 'delete-user', 'shop', 'stranger', ...at()])).toMatch(
    /^CONFLICT: .*which pawl did not set/,
  );
  expect((await live.user('stranger')).acls).toEqual(['by-hand 3']);
  expect(await live.topic('ann-orders')).toBeDefined();
});

test('each refusal names its cause, and nothing else in its file is written', async () => {
  const { apply } = await served();
  await apply(topicDocument('kept', { partitions: 3, replicas: 1, config: { 'retention.ms': -1 } }));
  await namespace.create('secrets', { metadata: { name: 'theirs' }, stringData: { password: 'mine' } });
  await addAcl('User:CN=boss', 'payroll');
  const credential = {
    name: 'legacy',
    mechanism: 2,
    iterations: 4096,
    salt: Buffer.alloc(16),
    saltedPassword: Buffer.alloc(64),
  };
  await live.ask(alterUserScramCredentialsV0, [], [credential]);
  await until('the credential', async () => (await live.user('legacy')).hasPassword);
  const recordsSince = await metadataRecords();
  const config = { 'retention.ms': -1 };
  const payroll = { type: 'simple', acls: [{ resource: { type: 'topic', name: 'payroll' }, operations: ['Read'] }] };
  const from = (name, key) => ({
    authentication: { type: 'scram-sha-512', password: { valueFrom: { secretKeyRef: { name, key } } } },
  });

  for (const [document, why] of [
    [
      topicDocument('kept', { partitions: 2, config }),
      'UNSUPPORTED: the topic kept has 3 partitions, and Kafka cannot lower that to 2',
    ],
    [topicDocument('kept', { replicas: 2, config }), 'has 2 replicas, and there is 1 broker'],
    [topicDocument('kept', { topicName: 'other' }), 'stands for the topic kept, and Kafka cannot rename that to other'],
    [topicDocument('kept', { config: { ...config, 'retention.mss': 1 } }), 'Unknown topic config name: retention.mss'],
    [
      topicDocument('kept'),
      "UNSAFE: the topic kept no longer declares retention.ms, which would go from -1 to the brokers'",
    ],
    [topicDocument('wide', { replicas: 2 }), /Kafka refuses the topic wide: .*replication factor of 2/],
    [ownerDocument('theirs'), 'needs the Secret theirs, which exists and which pawl did not make'],
    [ownerDocument('legacy'), 'would take over User:legacy, who has a SCRAM password'],
    [ownerDocument('boss', 'tls'), 'would take over User:CN=boss, who has the ACL "allow Read on topic payroll"'],
    [ownerDocument('boss', 'tls', { authorization: payroll }), 'would take over User:CN=boss'],
    [userDocument('thief', from('shop-admin-certs', 'tls.key')), "from shop-admin-certs, a Secret of pawl's"],
  ])
    expect(await apply(document, topicDocument('bystander'), ownerDocument('bystander'))).toMatch(why);

  expect(await recordsSince()).toBe(0);
  expect(await namespace.get('secrets', 'bystander')).toBeUndefined();
  expect(await secretText(namespace, 'theirs', 'password')).toBe('mine');
});

/** Only the ledger says so, as making it a super user for real would cost two restarts. */
async function withSuperUser(principal, work) {
  const { data } = await namespace.get('configmaps', 'shop-kafka-ledger');
  const ledger = JSON.parse(data['ledger.json']);
  expect(ledger.superUsers).toEqual(['User:ANONYMOUS']);
  const promoted = JSON.stringify({ ...ledger, superUsers: ['User:ANONYMOUS', principal] });
  await namespace.patch('configmaps', 'shop-kafka-ledger', { data: { 'ledger.json': promoted } });
  return work().finally(() => namespace.patch('configmaps', 'shop-kafka-ledger', { data }));
}

test('an apply is refused if the cluster would give up what a topic or user makes up for only afterwards', async () => {
  const { apply } = await served();
  const changed = (fields) => {
    const documents = structuredClone(cluster);
    Object.assign(documents.kafka.spec.kafka, fields);
    return Object.values(documents);
  };
  const shorter = changed({ config: { ...cluster.kafka.spec.kafka.config, 'log.retention.hours': 1 } });
  const pinned = topicDocument('bob-orders', { config: { 'retention.ms': 604_800_000 } });
  expect(await apply(...shorter, pinned)).toBe(
    "UNSAFE: the brokers' log.retention.ms would keep records less safely before the topic bob-orders has its own retention.ms",
  );
  const outcome = await withSuperUser('User:root', () => apply(...changed(), ownerDocument('root')));
  expect(outcome).toMatch('UNSAFE: the user root would cease to be a super user before it has its ACLs');
});

test('deleting a user warns if it stays a super user', async () => {
  const { apply, outcome } = await served();
  await apply(userDocument('chief', { authentication: { type: 'tls' } }));
  const { warnings } = await withSuperUser('User:CN=chief', () =>
    outcome(['kafka', 'delete-user', 'shop', 'chief', ...at()]),
  );
  expect(warnings).toContainEqual(expect.stringContaining('superUsers still name chief'));
});

test('a topic is deleted by its id, and an older request undoes no later one', async () => {
  const { pawl, apply, outcome } = await served();
  const held = async (args) => {
    const { id } = await pawl.json([...args, '--require-approval', '--detach']);
    await pawl.until(id, ({ state }) => state === 'AWAITING_APPROVAL');
    return async () => {
      await pawl.run(['ops', 'approve', id]);
      return (await pawl.until(id, ({ endTime }) => endTime)).failure;
    };
  };
  const deleting = (...topics) => ['kafka', 'delete-topic', 'shop', ...topics, ...at()];
  await kafka.createTopic('reborn', { replicas: 1 });
  const deleteFormer = await held(deleting('reborn'));
  await kafka.deleteTopic('reborn');
  await kafka.createTopic('reborn', { replicas: 1 });

  expect((await deleteFormer()).message).toContain('someone has created the topic reborn since');
  expect(await live.topic('reborn')).toBeDefined();

  const version = (ms) => topicDocument('turns', { config: { 'segment.ms': ms } });
  await apply(version(100_000));
  const applyOlder = await held(applying([version(200_000)]));
  await apply(version(100_000));
  expect((await applyOlder()).type).toBe('SUPERSEDED');
  expect((await live.topic('turns')).options).toEqual({ 'segment.ms': '100000' });

  const revive = await held(applying([version(300_000)]));
  expect(await outcome(deleting('turns', 'reborn', 'never'))).toEqual({
    name: 'shop',
    deleted: ['turns', 'reborn'],
    missing: ['never'],
  });
  expect((await revive()).message).toContain('has since deleted the topic turns');
  expect([await live.topic('turns'), await live.topic('reborn')]).toEqual([undefined, undefined]);
  expect(await outcome(deleting('__consumer_offsets'))).toContain("is Kafka's own");
});
