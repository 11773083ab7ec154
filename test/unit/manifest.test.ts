// Files of topics and users, and the fields of security.
import { randomBytes } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { newOperation } from '../../src/api/request.ts';
import { documentsIn } from '../../src/kafka/declared/documents.ts';
import { nextLedger, nodesOf } from '../../src/kafka/declared/ledger.ts';
import { ownProperties } from '../../src/kafka/declared/properties.ts';
import { formatManifest, manifestOf, parseManifest } from '../../src/kafka/entities/manifest.ts';
import { lagsIn, matching } from '../../src/kafka/lag.ts';
import { applyKafka } from '../../src/operations/apply-kafka.ts';
import { Key } from '../../src/operations/key.ts';
import { readPositions } from '../../src/services/kafka/offsets.ts';
import { textOf } from '../support/declared.ts';
import { ownerDocument, rule, securedDocuments, topicDocument, userDocument } from '../support/entities.ts';

const read = (text) => manifestOf(documentsIn('app.yaml', Buffer.from(text)));
const placement = { locate: () => ({ context: 'lab', server: '', namespace: 'shop' }), taskQueue: () => '' };
const CLEAN = textOf([
  topicDocument('orders', {
    partitions: 6,
    config: { 'retention.ms': '9223372036854775807', 'cleanup.policy': 'compact,delete' },
  }),
  ownerDocument('ann', 'tls', { quotas: { producerByteRate: 1000 } }),
]);

test.each([
  ['Windows line ends and a byte order mark', (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  ['empty documents and comments', (text) => `---\n# Topics\n---\n${text}---\n`],
  ['quoted numbers', (text) => text.replace(/: (6|1000)$/gm, ': "$1"')],
  ['a number too large for a double', (text) => text.replace(/'(\d{19})'/, '$1')],
  ['a list as a value', (text) => text.replace('compact,delete', '[compact, delete]')],
  [
    'what kubectl adds',
    (text) =>
      text.replaceAll(
        'metadata:\n',
        'status: {topicId: x}\nmetadata:\n  uid: x\n  finalizers: [strimzi.io/topic-operator]\n',
      ),
  ],
  ["other tools' labels", (text) => text.replaceAll('  labels:\n', '  labels:\n    app.kubernetes.io/instance: x\n')],
])('%s changes nothing', (_, edit) => {
  expect(edit(CLEAN)).not.toBe(CLEAN);
  expect(read(edit(CLEAN))).toEqual(read(CLEAN));
});

test('the stored form reads as the same manifest, with a cluster and without', () => {
  for (const manifest of [read(CLEAN), read(`${textOf(securedDocuments())}---\n${CLEAN}`)])
    expect(parseManifest(formatManifest(manifest))).toEqual(manifest);
});

const elsewhere = { ...topicDocument('b'), metadata: { name: 'b', labels: { 'strimzi.io/cluster': 'other' } } };
const withRule = (each) => userDocument('ann', { authorization: { type: 'simple', acls: [each] } });

test.each([
  [
    [topicDocument('a'), topicDocument('b', { topicName: 'a' })],
    'app.yaml line 12: KafkaTopic b: there are two documents for the topic a: this one and the KafkaTopic a at app.yaml line 4',
  ],
  [[topicDocument('a.b'), topicDocument('c', { topicName: 'a_b' })], 'only dots and underscores differ'],
  [[userDocument('a'), userDocument('a')], 'it is given twice'],
  [[topicDocument('a'), elsewhere], 'must be shop, as one apply is for one cluster'],
  [[{ ...topicDocument('a'), metadata: { name: 'a' } }], 'metadata.labels["strimzi.io/cluster"] is required'],
  [[topicDocument('a', { partition: 1 })], 'spec.partition is not supported'],
  [[topicDocument('a', { topicName: '..' })], 'spec.topicName must be'],
  [[topicDocument('a', {}, { 'pawl.dev/deleteable': 'true' })], 'is not supported'],
  [[userDocument('pawl,O=pawl', { authentication: { type: 'tls' } })], 'metadata.name must be a Kubernetes name'],
  [[userDocument('a'.repeat(65), { authentication: { type: 'tls' } })], 'up to 64 characters'],
  [
    [userDocument('a', { authentication: { type: 'tls', validityDays: 5 } })],
    'renewalDays must be given with validityDays',
  ],
  [
    [userDocument('a', { authentication: { type: 'scram-sha-512', password: 's3cret' } })],
    /^(?!.*s3cret).*never be the password itself/,
  ],
  [[withRule(rule('topic', 'a', 'Produce'))], 'operations[0] must be among'],
  [[withRule({ ...rule('topic', 'a', 'Read'), host: '10.0.0.0/8' })], 'host must be * or an IP address'],
])('refusal %#', (documents, why) => {
  expect(() => read(textOf(documents))).toThrow(why);
});

test('one file may hold 10,000 topics, which history holds compressed, and a far larger one is refused', () => {
  const config = { 'retention.ms': 604_800_000, 'segment.bytes': 1_073_741_824, 'min.insync.replicas': 2 };
  const one = textOf([topicDocument('NAME', { partitions: 12, replicas: 3, config })]);
  const many = (count) =>
    Array.from({ length: count }, () => one.replace('NAME', `team.${randomBytes(12).toString('hex')}`)).join('---\n');
  const { request, operation } = newOperation(applyKafka, { documents: many(10_000) }, placement);
  const key = new Key({ secret: randomBytes(32).toString('base64'), inherited: [] });
  const stored = key.encrypt(request, operation);

  expect(stored.documents.length).toBeLessThan(request.documents.length / 8);
  expect(parseManifest(key.decrypt(stored, operation).documents).topics).toHaveLength(10_000);
  expect(() => read(`[${'1,'.repeat(2e6)}]`)).toThrow('over 1000000 lines and values');
});

test.each([
  ['a topic', (config) => textOf([topicDocument('a', { config })]), 'cleanup.policy: compact,delete', 'delete'],
  ['the brokers', withBrokerConfig, 'log.cleanup.policy: compact,delete', 'delete'],
  ['the brokers', withBrokerConfig, 'ssl.enabled.protocols: TLSv1.2,TLSv1.3', 'TLSv1.3'],
])('for %s, a list in braces is refused without quotes, and an empty option is left out', (_, textWith, line, rest) => {
  const reading = (options) => () => read(textWith('OPTIONS').replace('OPTIONS', `{ ${options} }`));
  expect(reading(line)).toThrow(new RegExp(`${rest}\\S* has no value. Inside braces`));
  expect(reading(`${line.replace(/ (.*)/, ' "$1"')}, compression.type: `)).not.toThrow();
});

function withBrokerConfig(config) {
  const documents = securedDocuments();
  documents.kafka.spec.kafka.config = config;
  return textOf(documents);
}

function propertiesWith(edit, exempt) {
  const documents = securedDocuments();
  edit(documents.kafka.spec.kafka);
  const { declaration } = read(textOf(documents));
  const nodes = nodesOf(declaration, nextLedger(declaration, { pools: [], retiring: [] }));
  return ownProperties({ declaration, namespace: 'test', nodes, exempt }, nodes[0]);
}

test('the nodes and pawl are always super users', () => {
  const properties = propertiesWith(
    (kafka) => (kafka.authorization.superUsers = ['CN=admin', 'User:ops']),
    ['User:ann'],
  );
  expect(properties['super.users']).toBe(
    'User:CN=admin;User:CN=pawl,O=pawl;User:CN=shop-kafka,O=pawl;User:ann;User:ops',
  );
});

const mutual = (listenerConfig) => (kafka) => (kafka.listeners[0].authentication = { type: 'custom', listenerConfig });
const custom =
  (value, sasl = true) =>
  (kafka) =>
    (kafka.listeners[0].authentication = {
      type: 'custom',
      sasl,
      listenerConfig: { 'plain.sasl.jaas.config': value },
    });

test.each([
  [(kafka) => (kafka.listeners[0].authentication = { type: 'tls' }), 'tls must be true for the authentication tls'],
  [(kafka) => (kafka.listeners[0].authentication = { type: 'oauth' }), 'must be tls, scram-sha-512 or custom'],
  [(kafka) => (kafka.authorization = { type: 'custom' }), 'must be simple'],
  [(kafka) => (kafka.authorization.superUsers = ['a;User:b']), 'must be one name'],
  [mutual({ 'ssl.client.auth': 'required' }), 'tls must be true for ssl.client.auth'],
  [mutual({ 'ssl.client.auth': 'requried' }), 'must be required, requested or none'],
  [mutual({ 'listener.name.a.ssl.client.auth': 'required' }), "without the listener's prefix"],
  [custom('Module required;', false), 'sasl must be true, or Kafka would ignore'],
  [custom('Module required user_ann="s3cret";'), 'holds a literal password'],
  [custom('Module required user_ann="${env:ANN}";'), 'template.kafkaContainer.env lacks ANN'],
])('security refusal %#', (edit, why) => {
  expect(() => propertiesWith(edit)).toThrow(why);
});

test.each([
  [0, true],
  [-1, false],
])(
  'where the leader of some groups is %i, and every live broker answers, the lags are complete: %s',
  async (leader, isComplete) => {
    const client = {
      brokers: async () => [{ id: 0 }],
      metadata: async () => ({ partitions: [{ topic: '__consumer_offsets', index: 0, leader }] }),
      offsets: { committed: async () => [] },
    };
    const cluster = { brokers: async () => [{ identity: { nodeId: 0 }, client }] };
    expect(await readPositions(cluster)).toEqual({ positions: [], isComplete });
  },
);

test('a lag that lacks a partition is unknown and comes first, and patterns choose among groups and topics', () => {
  const at = (group, topic, offset, end) => ({ group, topic, partition: 0, offset, end });
  const positions = [at('a', 'x', 1, 3), at('a', 'x', 5, 4), at('b', 'x', 0, 9), at('c', 'y', 0, 1), at('c', 'y', 0)];
  expect(lagsIn(positions).map(({ group, lag }) => [group, lag])).toEqual([
    ['c', undefined],
    ['b', 9],
    ['a', 2],
  ]);
  expect(matching(positions, { topicRegex: '^x', groupExcludeRegex: 'a' })).toEqual([positions[2]]);
});
