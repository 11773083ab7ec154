// What pawl makes of pods and StatefulSets as charts write them.
import { Reader, metadataV12 } from '@platformatic/kafka';
import { expect, test } from '@jest/globals';
import { decodePartitions } from '../../src/clients/kafka/partitions.ts';
import { StatefulSet } from '../../src/clients/kube/apis/apps-v1.ts';
import { Pod, PodSpec } from '../../src/clients/kube/apis/core-v1.ts';
import { planBatches } from '../../src/kafka/batch.ts';
import { candidatePorts, isHostOf, kafkaContainer, losesData } from '../../src/kafka/container.ts';
import { hashMount, mountChanges, mountRefs } from '../../src/kafka/mounts.ts';
import { relativesOf, setsNamed } from '../../src/kafka/siblings.ts';
import { encodeMetadata } from '../support/metadata.ts';
import { POLICY, simulate } from './clusters.ts';

const container = (name, ports = {}, image = name) => ({
  name,
  image,
  ports: Object.entries(ports).map(([key, containerPort]) => ({ name: key, containerPort })),
});

test('Kafka is found among sidecars, and its ports are tried brokers first and never those for metrics', () => {
  const ports = { controller: 19093, 'kafka-metrics': 9404, jmx: 9099, interbroker: 29092, ssh: 22 };
  const spec = PodSpec.parse({
    containers: [
      container('istio-proxy', { envoy: 15090 }),
      container('kafka-exporter', { web: 9308 }),
      container('main', ports),
    ],
  });
  expect(candidatePorts(kafkaContainer(spec))).toEqual({ broker: [29092, 9092], controller: [19093] });
  expect(candidatePorts(kafkaContainer(spec, 'istio-proxy'))).toEqual({ broker: [9092], controller: [9093] });
});

test('a name stands for its set or for a release, and only Kafka sets of the same family are asked', () => {
  const set = (name, labels, ...containers) =>
    StatefulSet.schema.parse({
      metadata: { name, labels },
      spec: { selector: {}, template: { spec: { containers } } },
    });
  const release = { 'app.kubernetes.io/instance': 'shop' };
  const sets = [
    set('shop-kafka-controller', release, container('kafka', { controller: 9093 })),
    set('shop-kafka-broker', release, container('kafka', { client: 9092 })),
    set('shop-kafka-connect', release, container('connect', { rest: 8083 }, 'kafka-connect')),
    set('shop-zookeeper', release, container('zookeeper', { client: 2181 })),
    set('shop-redis', release, container('redis', { client: 6379 })),
    set('audit-broker', {}, container('kafka', { client: 9092 })),
  ];
  const names = (found) => found.map(({ metadata }) => metadata.name);
  for (const name of ['shop', 'shop-kafka'])
    expect(names(setsNamed(name, sets))).toEqual(['shop-kafka-controller', 'shop-kafka-broker']);
  expect(names(relativesOf(setsNamed('shop-kafka-broker', sets), sets))).toEqual(['shop-kafka-controller']);
  expect(relativesOf(setsNamed('audit', sets), sets)).toEqual([]);
});

test.each([
  ['kafka-1.kafka.shop.svc.example.org', true],
  ['kafka-1.kafka', true],
  ['10.0.0.7', true],
  ['kafka-1.kafka.other.svc', false],
  ['kafka-10.kafka.shop.svc', false],
])('%s is the pod kafka-1 in namespace shop: %s', (host, expected) => {
  expect(
    isHostOf(
      host,
      Pod.schema.parse({ metadata: { name: 'kafka-1', namespace: 'shop' }, status: { podIP: '10.0.0.7' } }),
    ),
  ).toBe(expected);
});

test.each([
  [['/data/logs'], false],
  [['/data/logs', '/data/scratch/logs'], true],
  [['/database'], true],
  [[], false],
])('logs in %j go with the pod: %s', (directories, expected) => {
  const volumeMounts = [
    { name: 'data', mountPath: '/data/' },
    { name: 'scratch', mountPath: '/data/scratch' },
  ];
  const volumes = [
    { name: 'data', persistentVolumeClaim: { claimName: 'data' } },
    { name: 'scratch', emptyDir: {} },
  ];
  const pod = Pod.schema.parse({
    metadata: { name: 'kafka-0' },
    spec: { volumes, containers: [{ name: 'kafka', volumeMounts }] },
  });
  expect(losesData(pod, pod.spec.containers[0], directories)).toBe(expected);
});

test('what a pod reads is found in volumes and environment, and only a change to the keys that it reads counts', () => {
  const env = [
    { name: 'A', valueFrom: { secretKeyRef: { name: 'logins', key: 'a' } } },
    { name: 'B', value: 'b' },
  ];
  const volumes = [
    {
      name: 'all',
      projected: {
        sources: [{ secret: { name: 'logins', items: [{ key: 'tls.key' }] } }, { configMap: { name: 'one' } }],
      },
    },
  ];
  const refs = mountRefs(
    PodSpec.parse({
      volumes,
      initContainers: [{ name: 'init', envFrom: [{ configMapRef: { name: 'two' } }] }],
      containers: [{ name: 'kafka', env }],
    }),
  );
  expect(refs).toEqual([
    { kind: 'secret', name: 'logins', keys: ['tls.key', 'a'] },
    { kind: 'configmap', name: 'one' },
    { kind: 'configmap', name: 'two' },
  ]);

  const before = { a: '1', 'tls.key': '1', unread: '1' };
  const changesTo = (after) => mountChanges(hashMount(refs[0], before, 'uid'), hashMount(refs[0], after, 'uid'), true);
  expect(changesTo({ unread: '2', 'tls.key': '1', a: '1' })).toEqual([]);
  expect(changesTo({ 'tls.key': '2' })).toEqual([
    'certificate changed (secret/logins)',
    'configuration changed (secret/logins)',
  ]);
  expect(hashMount(refs[0], before, 'uid')).not.toEqual(hashMount(refs[0], before, 'another'));
});

test('a batch takes its own rack first, and never two pods of an OrderedReady set', () => {
  const situation = simulate({ controllers: 3, brokers: 6, partitions: [] });
  const planned = situation.members.slice(3).map(({ name, pod }) => ({ name, uid: pod.metadata.uid }));
  const batches = (members) =>
    planBatches(planned, { ...situation, members }, POLICY, 2).map((batch) => batch.map(({ name }) => name).join());
  expect(batches(situation.members)).toEqual(['kafka-3,kafka-6', 'kafka-4,kafka-7', 'kafka-5,kafka-8']);
  expect(batches(situation.members.map((member) => ({ ...member, serial: true })))).toHaveLength(6);
});

test("partitions are decoded as the library's slower decoder reads them", () => {
  const partitions = Array.from({ length: 300 }, (_, number) => ({
    topic: number < 200 ? 'é'.repeat(100) : '__consumer_offsets',
    index: number % 200,
    leader: 1000 + number,
    replicas: [1000 + number, 0, 2 ** 31 - 1],
    isr: number % 2 ? [] : [0],
  }));
  const bytes = encodeMetadata(partitions);
  const { topics } = metadataV12.parseResponse(0, 3, 12, Reader.from(bytes));
  const expected = topics.flatMap(({ name, partitions: members }) =>
    members.map((each) => ({
      topic: name,
      index: each.partitionIndex,
      leader: each.leaderId,
      replicas: each.replicaNodes,
      isr: each.isrNodes,
    })),
  );
  expect(decodePartitions(bytes)).toEqual({ partitions: expected, unreadableTopics: [] });
  expect(decodePartitions(encodeMetadata(partitions, { __consumer_offsets: 3 })).unreadableTopics).toEqual([
    '__consumer_offsets',
  ]);
});

test.each([
  [{ logs: 'emptyDir', podinfo: 'downwardAPI' }, true],
  [{ logs: 'emptyDir', zone: 'hostPath' }, true],
  [{ 'data-0': 'emptyDir', 'data-1': 'persistentVolumeClaim' }, true],
  [{ podinfo: 'downwardAPI' }, true],
  [{ logs: 'hostPath' }, false],
  [{ tmp: 'emptyDir', logs: 'persistentVolumeClaim' }, false],
])('a silent pod with the volumes %j is taken to lose its logs: %s', (types, expected) => {
  const volumes = Object.entries(types).map(([name, type]) => ({ name, [type]: { claimName: name } }));
  const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
  const pod = Pod.schema.parse({
    metadata: { name: 'kafka-0' },
    spec: { volumes, containers: [{ name: 'kafka', volumeMounts }] },
  });
  expect(losesData(pod, pod.spec.containers[0], [])).toBe(expected);
});
