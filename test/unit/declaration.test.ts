import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { load, loadAll } from 'js-yaml';
import { PersistentVolumeClaim, Pod } from '../../src/clients/kube/apis/core-v1.ts';
import { podSetCrd } from '../../src/controllers/crd.ts';
import { formatDeclaration, parseDeclaration } from '../../src/kafka/declared/declaration.ts';
import { surplusOf, writesFor } from '../../src/kafka/declared/difference.ts';
import { driftOf } from '../../src/kafka/declared/drift.ts';
import { nextLedger, nodesOf } from '../../src/kafka/declared/ledger.ts';
import { podSetMembers } from '../../src/kafka/declared/members.ts';
import { draftsOf, withPortsInUse } from '../../src/kafka/declared/objects.ts';
import { formatProperties } from '../../src/kafka/declared/options.ts';
import { structuralObjection } from '../../src/kafka/declared/refusals.ts';
import { stampsOf } from '../../src/kafka/declared/secrets.ts';
import { applyKafkaRequest } from '../../src/operations/apply-kafka.ts';
import { parseInput } from '../../src/operations/request.ts';
import { quantity } from '../../src/yaml/quantity.ts';
import { documentsOf, poolDocument, textOf } from '../support/declared.ts';
import { CRD_FILE } from '../support/podsets.ts';

const EMPTY = { clusterId: 'id', pools: [], retiring: [] };
const edited = (edit) => {
  const documents = documentsOf();
  edit(documents, documents.kafka.spec.kafka);
  return textOf(documents);
};
const request = (fields) => parseInput(applyKafkaRequest, fields, { field: (name) => name, help: '' });

function draftsFor(text, before = EMPTY) {
  const declaration = parseDeclaration(text);
  const ledger = nextLedger(declaration, before);
  const layout = { declaration, namespace: 'ns', nodes: nodesOf(declaration, ledger), user: ledger.user };
  const drafts = JSON.parse(JSON.stringify(draftsOf(layout, ledger, () => stampsOf())));
  return { ledger, drafts, sets: drafts.filter(({ kind }) => kind === 'PodSet') };
}

test.each([
  ['spec.kafka.jmxOptions is not supported', (_, kafka) => (kafka.jmxOptions = {})],
  [
    'spec.kafka.listeners[1].authentication.realm is not supported',
    (_, kafka) => (kafka.listeners[1].authentication = { type: 'tls', realm: 'a' }),
  ],
  ['spec.kafka.listeners[0].type must not be route', (_, kafka) => (kafka.listeners[0].type = 'route')],
  ['spec.kafka.listeners[1].port is given twice', (_, kafka) => (kafka.listeners[1].port = 9092)],
  ['-Xms is above -Xmx', (_, kafka) => (kafka.jvmOptions = { '-Xms': '1g', '-Xmx': '512M' })],
  ['spec.kafka.listeners is required', (_, kafka) => delete kafka.listeners],
  ['spec.kafka.config["log.dirs"] is set by pawl', (_, kafka) => (kafka.config['log.dirs'] = '/x')],
  [
    'spec.kafka.metadataVersion is newer than the Kafka version',
    (_, kafka) => Object.assign(kafka, { version: '4.1.0', metadataVersion: '4.2' }),
  ],
  ['template.kafkaContainer.env lacks WORD', (_, kafka) => (kafka.config['plugin.password'] = '${env:WORD}')],
  ['spec.zookeeper is not supported, as pawl runs only KRaft', ({ kafka }) => (kafka.spec.zookeeper = { replicas: 3 })],
  [
    'spec.maintenanceTimeWindows[0] is not a Quartz expression',
    ({ kafka }) => (kafka.spec.maintenanceTimeWindows = ['0 2 * * *']),
  ],
  [
    'spec.clusterCa.renewalDays must be below validityDays',
    ({ kafka }) => (kafka.spec.clusterCa = { validityDays: 20 }),
  ],
  [
    'KafkaNodePool main: spec.storage.volumes[0].size must be a quantity',
    ({ main }) => (main.spec.storage.volumes[0].size = '1 GB'),
  ],
  [
    'KafkaNodePool main: spec.storage.volumes[0].overrides is not supported',
    ({ main }) => (main.spec.storage.volumes[0].overrides = []),
  ],
  [
    'metadata.annotations["strimzi.io/next-node-ids"] is not supported',
    ({ main }) => (main.metadata.annotations = { 'strimzi.io/next-node-ids': '[7]' }),
  ],
  ['metadata.labels["strimzi.io/cluster"] must be shop', ({ main }) => delete main.metadata.labels],
  ['no KafkaNodePool has a node with the role controller', ({ main }) => (main.spec.roles = ['broker'])],
  ['there must be one Kafka document, not 0', (documents) => delete documents.kafka],
  [
    'KafkaConnect orders is no Kafka, KafkaNodePool',
    (documents) => (documents.topic = { kind: 'KafkaConnect', metadata: { name: 'orders' } }),
  ],
])('refused: %s', (message, edit) => {
  expect(() => parseDeclaration(edited(edit))).toThrow(message);
});

test.each([
  (_, kafka) => (kafka.config['plugin.password'] = 'hunter2'),
  (_, kafka) => (kafka.config['ssl.keystore.password'] = 'hunter2'),
  (_, kafka) => (kafka.config['rsm.s3.secret.access.key'] = 'hunter2'),
  (_, kafka) => (kafka.config['plugin.login'] = 'Module required username="a" password="hunter2";'),
  (_, kafka) => (kafka.config['plugin.url'] = 'https://me:hunter2@host/'),
  (_, kafka) => (kafka.template = { kafkaContainer: { env: [{ name: 'DB_PASSWORD', value: 'hunter2' }] } }),
  (_, kafka) =>
    (kafka.jvmOptions = { javaSystemProperties: [{ name: 'javax.net.ssl.keyStorePassword', value: 'hunter2' }] }),
])('a literal password is refused, and not quoted (%#)', (edit) => {
  expect(() => request({ documents: edited(edit) })).toThrow(/^(?!.*hunter2).*holds a literal password/);
});

test('a request holds the checked documents without their comments, and takes their namespace', () => {
  const text = `# hunter2\n${edited(({ kafka }) => (kafka.metadata.namespace = 'shop'))}`;
  const parsed = request({ documents: text });
  expect(parsed.namespace).toBe('shop');
  expect(parsed.documents).not.toContain('hunter2');
  expect(request({ documents: parsed.documents }).documents).toBe(parsed.documents);
  expect(() => request({ documents: text, namespace: 'other' })).toThrow("namespace must be the documents' own, shop");
});

test('documents mean the same however they were saved', () => {
  const text = textOf(documentsOf());
  const expected = formatDeclaration(parseDeclaration(text));
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: Object.values(documentsOf()).toReversed() });
  for (const form of [
    `\uFEFF${text}`,
    text.replaceAll('\n', '\r\n'),
    `---\n${text}---\n`,
    list,
    text.replace(/: (\d+|true|false)$/gm, ": '$1'"),
    edited((documents) => {
      for (const document of Object.values(documents)) {
        const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
        const server = { uid: 'u', resourceVersion: '7', generation: 2, creationTimestamp: 'now', managedFields: [{}] };
        Object.assign(document, { metadata: { ...document.metadata, ...server, annotations }, status: { a: 1 } });
      }
    }),
  ]) {
    expect(form).not.toBe(text);
    expect(formatDeclaration(parseDeclaration(form))).toBe(expected);
  }
  expect(() => parseDeclaration(text.replace('  replicas: 3', '$&\n  replicas: 5'))).toThrow(
    /line \d+ is not valid YAML: duplicated/,
  );
});

test('a misspelt field is named with its line, in any form of file', () => {
  const text = textOf(documentsOf()).replace('roles:', 'rolse:');
  const list = JSON.stringify({ kind: 'List', items: loadAll(text) }, undefined, 1);
  for (const form of [text, `\uFEFF---\n# nothing\n---\n${text}`.replaceAll('\n', '\r\n'), list]) {
    const line = form.split('\n').findIndex((each) => each.includes('rolse')) + 1;
    expect(() => parseDeclaration(form)).toThrow(`line ${line}: KafkaNodePool main: spec.rolse is not supported`);
  }
});

test('an oversized or alias-laden file is refused', () => {
  const levels = Array.from({ length: 12 }, (_, at) => `a${at + 1}: &a${at + 1} [${`*a${at},`.repeat(9)}]`);
  expect(() => parseDeclaration(['a0: &a0 x', ...levels].join('\n'))).toThrow('far more than a cluster can take');
  expect(() => parseDeclaration('#'.repeat(16_000_001))).toThrow('larger than 16 MB');
});

test('numbers keep their digits', () => {
  const text = textOf(documentsOf()).replace(
    '    config:',
    '    metadataVersion: 4.0\n$&\n      log.flush.interval.ms: 9223372036854775807',
  );
  expect(parseDeclaration(text).kafka.spec.kafka).toMatchObject({
    metadataVersion: '4.0',
    config: { 'log.flush.interval.ms': '9223372036854775807' },
  });
  expect(['1Gi', '1024Mi', '1G', '1e9', '500m', '1 GB'].map(quantity)).toEqual([2 ** 30, 2 ** 30, 1e9, 1e9, 0.5, NaN]);
  expect(formatProperties({ a: ' x\\y\nnode.id=9é' })).toBe('a=\\ x\\\\y\\u000anode.id=9\\u00e9\n');
});

test('through any scaling, ids are unique, nodes that stay keep theirs, and none of their objects changes', async () => {
  const sizes = fc.tuple(fc.integer({ min: 1, max: 5 }), fc.nat(5), fc.boolean());
  const property = fc.property(fc.array(sizes, { minLength: 2, maxLength: 5 }), (history) => {
    let before = { ledger: EMPTY, drafts: [], sets: [] };
    for (const [a, z, isFinished] of history) {
      const text = edited((documents) => {
        documents.main.spec.roles = ['controller'];
        documents.a = poolDocument('a', { roles: ['broker'], replicas: a });
        if (z > 0) documents.z = poolDocument('z', { roles: ['broker'], replicas: z });
      });
      const after = draftsFor(text, before.ledger);
      const ids = [...after.ledger.pools.flatMap((pool) => pool.ids), ...after.ledger.retiring.map(({ id }) => id)];
      expect(new Set(ids).size).toBe(ids.length);
      expect(structuralObjection('shop', before.ledger, after.ledger, [])).toBeUndefined();
      const pods = before.sets.flatMap(({ spec }) => spec.pods);
      const members = podSetMembers(after.sets, pods);
      expect(members.filter(({ oldRevision, changes }) => oldRevision || changes.length > 0)).toEqual([]);
      const surplus = surplusOf(
        members.map(({ name }) => name),
        before.drafts,
      );
      expect(surplus.length).toBe(
        before.sets.reduce(
          (sum, { metadata, spec }) =>
            sum + Math.max(spec.pods.length - { 'shop-a': a, 'shop-z': z, 'shop-main': 3 }[metadata.name], 0),
          0,
        ),
      );
      expect(
        writesFor(after.drafts, before.drafts).filter(
          ({ action, object }) => action === 'update' && !/^pod(set|disr)/.test(object),
        ),
      ).toEqual([]);
      before = { ...after, ledger: isFinished ? { ...after.ledger, retiring: [] } : after.ledger };
    }
  });
  await fc.assert(property, { seed: 6, numRuns: 60 });
});

test("a broker's option restarts no controller, and a pool's setting no other pool", () => {
  const split = (edit) =>
    edited((documents, kafka) => {
      Object.assign(documents.main.spec, { roles: ['controller'], replicas: 1 });
      documents.brokers = poolDocument('brokers', { roles: ['broker'], replicas: 1 });
      edit(documents, kafka);
    });
  const pods = draftsFor(split(() => {})).sets.flatMap(({ spec }) => spec.pods);
  const outdated = (edit) =>
    podSetMembers(draftsFor(split(edit)).sets, pods).flatMap(({ name, oldRevision, changes }) =>
      oldRevision || changes.length > 0 ? [name] : [],
    );
  expect(outdated((_, kafka) => (kafka.config['auto.create.topics.enable'] = false))).toEqual(['shop-brokers-0']);
  expect(outdated((_, kafka) => kafka.listeners.pop())).toEqual(['shop-brokers-0']);
  expect(outdated((_, kafka) => (kafka.config['plugin.colour'] = 'blue'))).toEqual(['shop-brokers-0', 'shop-main-1']);
  expect(outdated(({ main }) => (main.spec.jvmOptions = { '-Xmx': '1g' }))).toEqual(['shop-main-1']);
  expect(outdated(({ main }) => (main.spec.storage.volumes[0].size = '5Gi'))).toEqual([]);
});

// A change here restarts every user's pods at their next apply.
test("a pod's revision is a stored format, and its default image is apache/kafka", () => {
  const [pod] = draftsFor(edited((_, kafka) => delete kafka.image)).sets[0].spec.pods;
  expect(pod.spec.containers[0].image).toBe('apache/kafka:4.3.1');
  expect(pod.metadata.annotations['pawl.dev/revision']).toBe('0a6a90f184937144');
});

test.each([
  ['a new cluster', { user: 1000 }, {}, { runAsUser: 1000, runAsNonRoot: true, fsGroup: 1000 }],
  [
    'a declared uid',
    { user: 1000 },
    { template: { pod: { securityContext: { runAsUser: 7 } } } },
    { runAsUser: 7, runAsNonRoot: true, fsGroup: 1000 },
  ],
  [
    'root',
    { user: 1000 },
    { template: { kafkaContainer: { securityContext: { runAsUser: 0 } } } },
    { runAsUser: 0, runAsNonRoot: false, fsGroup: 1000 },
  ],
  ['an empty context', { user: 1000 }, { template: { pod: { securityContext: {} } } }, {}],
  ['format 1 on apache/kafka', {}, { image: undefined }, { runAsUser: 1000, runAsNonRoot: true, fsGroup: 1000 }],
  ['format 1 on another image, whose user owns the data', {}, {}, { fsGroup: 1000 }],
])('the ids of the pods of %s', (_, ledger, fields, expected) => {
  const { sets } = draftsFor(
    edited((__, kafka) => Object.assign(kafka, fields)),
    { ...EMPTY, ...ledger },
  );
  const { runAsUser, runAsNonRoot, fsGroup } = sets[0].spec.pods[0].spec.securityContext;
  expect({ runAsUser, runAsNonRoot, fsGroup }).toEqual(expected);
});

test('deploy/podset-crd.yaml is the CRD of the schema', () => {
  expect(load(readFileSync(CRD_FILE, 'utf8'))).toEqual(podSetCrd());
});

test("the Services keep a listener's old port for as long as a pod listens on it", () => {
  const before = draftsFor(edited(() => {}));
  const after = draftsFor(edited((_, kafka) => (kafka.listeners[0].port = 9095)));
  const podsOf = ({ sets }) => sets[0].spec.pods.map((pod) => ({ ...pod, kind: 'Pod' }));
  const servicesWith = (restarted, services) => {
    const pods = [...podsOf(after).slice(0, restarted), ...podsOf(before).slice(restarted)];
    return withPortsInUse(after.drafts, [...services, ...pods]).filter(({ kind }) => kind === 'Service');
  };
  const portsOf = (services) => services.map(({ spec }) => spec.ports.map(({ port }) => port));

  const during = servicesWith(0, before.drafts);

  expect(portsOf(during)).toEqual([
    [9090, 9091, 9095, 9093, 9092],
    [9095, 9093, 9092],
  ]);
  expect(during[1].spec.ports.map(({ targetPort }) => targetPort)).toEqual(['tcp-plain', undefined, 'tcp-plain']);
  expect(servicesWith(2, during)).toEqual(during);
  expect(servicesWith(3, during)).toEqual(after.drafts.filter(({ kind }) => kind === 'Service'));
});

test.each([
  ['nothing', () => {}, []],
  ['a field of its own', (present) => (present.get('shop-kafka-bootstrap').spec.clusterIP = '10.0.0.1'), []],
  ["the budget's count", (present) => (present.get('shop-kafka').spec.minAvailable = 2), []],
  [
    'certificates',
    (present) => (present.get('shop-main').spec.pods[0].metadata.annotations['pawl.dev/certificate'] = 'new'),
    [],
  ],
  ['a Service', (present) => present.delete('shop-kafka-bootstrap'), ['service/shop-kafka-bootstrap is gone']],
  [
    'a ConfigMap',
    (present) => (present.get('shop-main-1').data['cluster.id'] = 'x'),
    ['configmap/shop-main-1 differs'],
  ],
  ['a PodSet', (present) => present.get('shop-main').spec.pods.pop(), ['podset/shop-main differs']],
])('the drift after someone has changed %s', (_, change, expected) => {
  const text = edited(() => {});
  const { ledger, drafts, sets } = draftsFor(text);
  const pods = structuredClone(sets[0].spec.pods).map((pod) => Pod.schema.parse({ ...pod, kind: 'Pod' }));
  const present = new Map(drafts.map((draft) => [draft.metadata.name, draft]));
  change(present);
  const claims = (object) =>
    object.kind === 'PersistentVolumeClaim'
      ? { ...PersistentVolumeClaim.schema.parse(object), kind: object.kind }
      : object;
  expect(driftOf(parseDeclaration(text), 'ns', ledger, [...present.values().map(claims), ...pods])).toEqual(expected);
});

test("a listener's own certificate is loaded from a file that Kafka can read again", () => {
  const source = { secretName: 'mine', certificate: 'crt', key: 'key' };
  const { drafts } = draftsFor(
    edited((_, kafka) => (kafka.listeners[1].configuration = { brokerCertChainAndKey: source })),
  );
  const { data } = drafts.find(({ kind }) => kind === 'ConfigMap');
  expect(data['server.properties'].match(/^listener\.name\.tls-9093\.ssl\.keystore\.(?!type).*/gm)).toEqual([
    expect.stringMatching(/location=.*listener-tls\.pem$/),
  ]);
});
