// Declared clusters of three nodes, from the first apply to the deletion. Each test has one of its own.
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { beforeEach, expect, test } from '@jest/globals';
import { apiVersionsV3, createAPI, describeLogDirsV4, Writer } from '@platformatic/kafka';
import { certificateAt, createCa } from '../support/certificates.ts';
import {
  documentsOf,
  fileOf,
  inventory,
  namespaceWithStorage,
  poolDocument,
  secretText,
  shopIn,
} from '../support/declared.ts';
import { PARTITIONS } from '../support/kafka.ts';
import { call, createNamespace, watchDeletions } from '../support/kube.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { offerHistory } from '../support/temporal.ts';
import { until, later } from '../support/wait.ts';

const PODS = ['shop-main-0', 'shop-main-1', 'shop-main-2'];
let documents, spec, namespace, kafka, deleted;

beforeEach(async () => {
  documents = documentsOf();
  spec = Object.assign(documents.kafka.spec.kafka, { version: '4.2.0', metadataVersion: '4.2-IV1' });
  documents.kafka.spec.clusterCa = { validityDays: 40 };
  namespace = await namespaceWithStorage();
  later(namespace.remove);
  kafka = shopIn(namespace);
  deleted = await watchDeletions(namespace);
});

/** An installation with a server, which has made the cluster. */
async function withCluster() {
  const pawl = installation();
  const server = await pawl.serve();
  resultOf(await pawl.json(apply()));
  await kafka.started();
  return { pawl, server };
}

const apply = (flags = [], given = documents) => [
  'kafka',
  'apply',
  '-f',
  fileOf(given),
  '-n',
  namespace.name,
  '--settle',
  '1s',
  ...flags,
];
const changed = (edit) => {
  const copy = structuredClone(documents);
  edit(copy, copy.kafka.spec.kafka);
  return copy;
};
const resultOf = (operation) => {
  expect(operation.failure).toBeUndefined();
  return operation.result.applyKafka;
};
const reasonsIn = ({ plan }) =>
  Object.fromEntries((plan.applyKafka.roll.pods ?? []).map(({ name, reasons }) => [name, reasons]));
const metadataLevel = async (pod = PODS[0]) =>
  (await kafka.ask(pod, apiVersionsV3.api, 'test', '1')).finalizedFeatures.find(
    ({ name }) => name === 'metadata.version',
  ).maxVersionLevel;

/** DescribeCluster v2, which alone lists fenced brokers too. */
const countRegistered = createAPI(
  60,
  2,
  () => Writer.create().appendBoolean(false).appendInt8(1).appendBoolean(true).appendTaggedFields(),
  (_id, _key, _version, reader) => {
    for (const field of ['Int32', 'Int16', 'NullableString', 'Int8', 'String', 'Int32']) reader[`read${field}`]();
    return reader.readUnsignedVarInt() - 1;
  },
);

test('[extended] a dry run writes nothing, an apply makes a working cluster, and a second changes nothing', async () => {
  documents.kafka.spec.entityOperator = { topicOperator: {} };
  const pawl = installation();
  const dryRun = await pawl.run(apply(['--dry-run']));
  expect(dryRun).toExitWith(0);
  expect(dryRun.stdout).toContain('create podset/shop-main\n');
  expect(dryRun.stdout).toContain(`Would start: ${PODS.join(', ')}\nWould restart no pod`);
  expect(await inventory(namespace)).toEqual({});

  const first = await pawl.run(apply());
  expect(first).toExitWith(0);
  expect(first.stderr).toContain('warning: spec.entityOperator is left out');
  expect(first.stderr).toContain('warning: pods are recreated only while some pawl worker runs');
  const bootstrap = `shop-kafka-bootstrap.${namespace.name}.svc`;
  expect(first.stdout).toContain(`is ready at ${bootstrap}:9092 and ${bootstrap}:9093, with metadata version 4.2-IV1`);
  expect((await namespace.get('podsets', 'shop-main')).status).toMatchObject({ pods: 3, readyPods: 3, currentPods: 3 });
  await kafka.started();
  expect(await metadataLevel()).toBe(29);
  const ca = await secretText(namespace, 'shop-cluster-ca-cert', 'ca.crt');
  expect((await certificateAt(`${bootstrap}.cluster.local`, 9093, ca)).subject).toContain('CN=shop-kafka');
  for (const port of [9090, 9091]) {
    const stranger = connect({ host: kafka.host(PODS[0]), port, ca }).resume();
    expect((await once(stranger, 'error'))[0].code).toMatch(/ALERT|ECONNRESET|EPIPE/);
  }

  const before = await inventory(namespace);
  const proxy = await startProxy();
  const second = await pawl.run(apply(['--kubeconfig', proxy.kubeconfig]));
  expect(second.stdout).toContain('Changed no object\nRestarted no pod\n');
  expect(proxy.writes.filter(({ label }) => !label.endsWith('leases'))).toEqual([]);
  expect(await inventory(namespace)).toEqual(before);
  expect(deleted()).toEqual([]);
});

test('[extended] options that Kafka can change live are set, changed and taken back with no restart', async () => {
  const { pawl, server } = await withCluster();
  Object.assign(spec.config, { 'log.retention.ms': 86_400_000, 'num.io.threads': 10 });
  expect((await pawl.run(apply(['--dry-run']))).stdout).toContain(
    'update configmap/shop-main-0: log.retention.ms: (none) -> 86400000, num.io.threads: (none) -> 10',
  );
  expect(resultOf(await pawl.json(apply(['--request-id', 'live']))).liveOptions).toEqual([
    'log.retention.ms',
    'num.io.threads',
  ]);
  expect(await kafka.valuesOf('log.retention.ms')).toEqual(['86400000', '86400000', '86400000']);
  await offerHistory(server, 'live', 'apply-kafka-live');

  delete spec.config['log.retention.ms'];
  Object.assign(spec.config, { 'num.io.threads': 6, 'min.insync.replicas': 1 });
  resultOf(await pawl.json(apply()));
  expect(await kafka.valuesOf('log.retention.ms')).toEqual([null, null, null]);
  expect(await kafka.valuesOf('num.io.threads')).toEqual(['6', '6', '6']);
  expect(await kafka.valuesOf('min.insync.replicas')).toEqual(['1', '1', '1']);
  spec.config['min.insync.replicas'] = 2;
  resultOf(await pawl.json(apply()));

  expect((await pawl.run([...kafka.roll])).stdout).toBe('Restarted no pod, as none has a known reason\n');
  expect(deleted()).toEqual([]);
});

test('[extended] what would do harm is refused before any write', async () => {
  const { pawl } = await withCluster();
  const before = await inventory(namespace);
  const volume = (copy) => copy.main.spec.storage.volumes[0];
  for (const [edit, message] of [
    [(copy) => (volume(copy).size = '500Mi'), 'the volume data-0-shop-main-0 would shrink from 1Gi to 500Mi'],
    [(copy) => (volume(copy).id = 1), 'would remove the volume data-0'],
    [
      (_, own) => Object.assign(own, { version: '4.1.1', metadataVersion: undefined }),
      "Kafka 4.1.1 cannot read the cluster's metadata, which is at version 4.2-IV1",
    ],
    [(_, own) => (own.metadataVersion = '4.1'), "metadataVersion 4.1 is below the cluster's 4.2-IV1"],
    [(_, own) => (own.config['num.partitions'] = 'many'), 'the option num.partitions must be a whole number'],
    [(_, own) => (own.config['compression.type'] = 'zip'), 'Kafka refuses the change of compression.type'],
    [
      (_, own) => (own.template = { pod: { affinity: { nodeAfinity: {} } } }),
      'unknown field "spec.affinity.nodeAfinity"',
    ],
    [
      (_, own) =>
        (own.listeners[1].configuration = {
          brokerCertChainAndKey: { secretName: 'lost', certificate: 'a', key: 'b' },
        }),
      'the Secret lost does not exist',
    ],
  ]) {
    const ended = await pawl.run(apply([], changed(edit)));
    expect(ended).toExitWith(1);
    expect(ended.stderr).toContain(message);
  }
  expect(await inventory(namespace)).toEqual(before);
});

test('[extended] a new broker restarts no old one, takes its own settings, and can go only once it is empty', async () => {
  const { pawl, server } = await withCluster();
  const volumes = [
    { id: 0, type: 'ephemeral' },
    { id: 1, type: 'persistent-claim', size: '1Gi', deleteClaim: true, kraftMetadata: 'shared' },
  ];
  const tolerations = [{ key: 'kafka', operator: 'Exists' }];
  const term = { matchExpressions: [{ key: 'kubernetes.io/os', operator: 'In', values: ['linux'] }] };
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [term] } } };
  documents.extra = poolDocument('extra', {
    replicas: 1,
    roles: ['broker'],
    storage: { type: 'jbod', volumes },
    resources: { requests: { cpu: 0.1 }, limits: { memory: '1Gi' } },
    jvmOptions: { '-Xmx': '300m', javaSystemProperties: [{ name: 'colour', value: 'blue' }] },
    template: { pod: { metadata: { labels: { team: 'shop' } }, tolerations, affinity } },
  });
  expect(resultOf(await pawl.json(apply())).restarted).toBeUndefined();
  const pod = await namespace.get('pods', 'shop-extra-3');
  expect(pod).toMatchObject({
    metadata: { labels: { team: 'shop' } },
    spec: { affinity, tolerations: expect.arrayContaining(tolerations) },
  });
  expect(pod.spec.containers[0]).toMatchObject({
    resources: { requests: { cpu: '100m' }, limits: { memory: '1Gi' } },
    env: [
      { name: 'KAFKA_HEAP_OPTS', value: '-Xmx300m' },
      { name: 'KAFKA_OPTS', value: expect.stringContaining('-Dcolour=blue') },
    ],
  });
  expect((await kafka.ask('shop-extra-3', describeLogDirsV4.api, null)).results).toHaveLength(2);

  await kafka.createTopic('stuck', { on: [3, 0, 1, 2] });
  delete documents.extra;
  const before = await inventory(namespace);
  expect((await pawl.run(apply())).stderr).toContain(
    'the topic stuck would have 4 replicas, and only 3 brokers could hold one',
  );
  expect(await inventory(namespace)).toEqual(before);
  expect(deleted()).toEqual([]);

  await kafka.deleteTopic('stuck');
  resultOf(await pawl.json(apply(['--request-id', 'shrink'])));
  expect(deleted()).toEqual(['shop-extra-3']);
  expect(Object.keys(await inventory(namespace)).filter((name) => name.includes('extra'))).toEqual([]);
  await until('the registration to go', async () => (await kafka.ask(PODS[0], countRegistered)) === 3);
  await offerHistory(server, 'shrink', 'apply-kafka-shrunk');
});

test('[extended] under load, a changed certificate and a pending resize each restart only their pod', async () => {
  const { pawl, server } = await withCluster();
  const load = startLoad(kafka);
  const ca = await secretText(namespace, 'shop-cluster-ca-cert', 'ca.crt');
  await namespace.delete('secrets', PODS[1]);
  const renewed = await pawl.json(apply());
  expect(resultOf(renewed).restarted).toEqual([PODS[1]]);
  expect(reasonsIn(renewed)).toEqual({ [PODS[1]]: ['certificate changed'] });
  expect((await certificateAt(kafka.host(PODS[1]), 9093, ca)).serialNumber).toBe(
    new X509Certificate(await secretText(namespace, PODS[1], 'tls.crt')).serialNumber,
  );

  // The test plays the storage driver: two volumes grow while mounted, and one only at its next mount.
  const setStatus = (pod, status) =>
    call('PATCH', `${namespace.path('persistentvolumeclaims', `data-0-${pod}`)}/status`, { status });
  const grown = { capacity: { storage: '2Gi' }, conditions: null };
  documents.main.spec.storage.volumes[0].size = '2Gi';
  const growing = pawl.json(apply(['--request-id', 'grow']));
  await pawl.until('grow', ({ blocker }) => blocker?.reason === 'Resizing');
  expect(
    (await namespace.list('persistentvolumeclaims')).map((claim) => claim.spec.resources.requests.storage),
  ).toEqual(['2Gi', '2Gi', '2Gi']);
  await setStatus(PODS[2], { conditions: [{ type: 'FileSystemResizePending', status: 'True' }] });
  for (const pod of PODS.slice(0, 2)) await setStatus(pod, grown);
  expect(resultOf(await growing).restarted).toEqual([PODS[2]]);
  await setStatus(PODS[2], grown);

  expect(await load.stop()).toMatchObject(NO_HARM);
  expect(deleted()).toEqual([PODS[1], PODS[2]]);
  await offerHistory(server, 'grow', 'apply-kafka-grown');
});

test('[extended] certificates near expiry wait for a maintenance window, unless none opens in time', async () => {
  const { pawl } = await withCluster();
  const due = (window) =>
    changed((copy) =>
      Object.assign(copy.kafka.spec, { clusterCa: { renewalDays: 60 }, maintenanceTimeWindows: [window] }),
    );
  const closed = await pawl.json(apply([], due(`* * ${(new Date().getUTCHours() + 12) % 24} ? * *`)));
  expect(resultOf(closed).restarted).toBeUndefined();
  expect(closed.plan.applyKafka.warnings).toContainEqual(
    expect.stringContaining('are renewed inside maintenanceTimeWindows: shop-main-0'),
  );
  for (const window of ['* * * ? * *', '* * * ? * * 2099']) {
    const renewing = await pawl.json(apply(['--dry-run', '--window', 'cluster'], due(window)));
    expect(reasonsIn(renewing)).toEqual(Object.fromEntries(PODS.map((pod) => [pod, ['certificate changed']])));
    expect(JSON.stringify(renewing.steps)).not.toContain('it would wait');
  }
  expect(deleted()).toEqual([]);
});

test('[extended] under load and through the loss of the leader, several reasons restart each pod once, and then the metadata version rises', async () => {
  // The thread count is changed live first, so that an override stands in the way of the later value.
  const maker = installation();
  resultOf(await maker.json(apply()));
  await kafka.started();
  spec.config['num.io.threads'] = 6;
  resultOf(await maker.json(apply()));
  const own = await createCa();
  const { cert, key } = await own.issue('shop', `*.shop-kafka-brokers.${namespace.name}.svc.cluster.local`);
  await namespace.create('secrets', {
    metadata: { name: 'mine' },
    stringData: { 'tls.crt': cert, 'tls.key': key, partitions: '5' },
  });
  spec.listeners[1].configuration = {
    brokerCertChainAndKey: { secretName: 'mine', certificate: 'tls.crt', key: 'tls.key' },
  };
  spec.template = {
    kafkaContainer: { env: [{ name: 'PARTITIONS', valueFrom: { secretKeyRef: { name: 'mine', key: 'partitions' } } }] },
  };
  Object.assign(spec, { version: '4.3.1', metadataVersion: '4.3-IV0' });
  Object.assign(spec.config, {
    'auto.create.topics.enable': false,
    'num.partitions': '${env:PARTITIONS}',
    'num.io.threads': 20,
  });
  documents.kafka.spec.clusterCa = { renewalDays: 60 };

  const home = await createNamespace();
  const flags = ['-n', home.name, '--watch-namespace', namespace.name];
  // The first leader never gets to create a pod, however quick it is.
  const proxy = await startProxy(({ label, isWrite }) => (isWrite && label === 'POST pods' ? 'drop' : undefined));
  const pawl = installation();
  const leader = await pawl.serveWithoutDev([...flags, '--kubeconfig', proxy.kubeconfig]);
  await leader.says(/became the leader/);
  const load = startLoad(kafka);
  await pawl.run(apply(['--detach', '--request-id', 'upgrade']));
  await leader.says(/deleted the pod/);
  await home.patch('leases', 'pawl-leader', { spec: { holderIdentity: 'thief' } });
  expect(await leader.ended).toExitWith(1);
  await until('the pod to be gone', async () => (await namespace.names('pods')).length === 2);
  expect(await metadataLevel((await namespace.names('pods'))[0])).toBe(29);

  const next = await pawl.serve(flags);
  const operation = await pawl.until('upgrade', ({ endTime }) => endTime);
  expect(resultOf(operation).restarted.toSorted()).toEqual(PODS);
  expect(reasonsIn(operation)[PODS[0]]).toEqual([
    'old revision',
    'configuration changed (auto.create.topics.enable, num.partitions)',
    'certificate changed',
  ]);
  expect(await load.stop()).toMatchObject(NO_HARM);
  expect(deleted().toSorted()).toEqual(PODS);
  expect(await metadataLevel()).toBe(30);
  expect(await kafka.valuesOf('auto.create.topics.enable')).toEqual(['false', 'false', 'false']);
  expect(await kafka.valuesOf('num.partitions')).toEqual(['5', '5', '5']);
  // Kafka takes no such step at once, and the earlier live value must not outrank it.
  expect(await kafka.valuesOf('num.io.threads')).toEqual(['20', '20', '20']);
  expect((await certificateAt(kafka.host(PODS[0]), 9093, own.cert)).subject).toBe('CN=shop');
  const renewed = new X509Certificate(await secretText(namespace, PODS[0], 'tls.crt'));
  expect(renewed.validToDate - Date.now()).toBeGreaterThan(360 * 86_400_000);
  await offerHistory(next, 'upgrade', 'apply-kafka-leader-lost');
});

test('[extended] a delete keeps the data for the next apply, unless it is told otherwise', async () => {
  const { pawl, server } = await withCluster();
  await namespace.create('secrets', { metadata: { name: 'mine' } });
  const remove = (...flags) => pawl.run(['kafka', 'delete', 'shop', '-n', namespace.name, ...flags]);
  const before = await inventory(namespace);
  expect((await remove('--dry-run')).stdout).toMatch(
    /Would delete:\n {2}podset\/shop-main\n.*Would keep:\n {2}persistentvolumeclaim\//s,
  );
  expect(await inventory(namespace)).toEqual(before);

  // Without their controllers, the last nodes would use up their grace period.
  const hurry = until('the pods to terminate', () => deleted().length >= 3).then(() =>
    call('DELETE', `${namespace.path('pods')}?gracePeriodSeconds=3`),
  );
  expect(await remove('--request-id', 'delete')).toExitWith(0);
  await hurry;
  expect(Object.keys(await inventory(namespace)).toSorted()).toEqual([
    'configmaps/shop-kafka-ledger',
    ...PODS.map((pod) => `persistentvolumeclaims/data-0-${pod}`),
    'secrets/shop-cluster-ca',
    'secrets/shop-cluster-ca-cert',
  ]);
  await offerHistory(server, 'delete', 'delete-kafka');

  resultOf(await pawl.json(apply()));
  expect(await kafka.partitions()).toHaveLength(PARTITIONS);

  const removal = remove('--delete-data');
  await until('the pods to terminate', () => deleted().length >= 6);
  await call('DELETE', `${namespace.path('pods')}?gracePeriodSeconds=1`);
  expect(await removal).toExitWith(0);
  expect(await inventory(namespace)).toEqual({});
  expect(await namespace.names('secrets')).toEqual(['mine']);
  expect((await remove()).stdout).toBe('There is nothing to delete of a Kafka cluster shop\n');
});
