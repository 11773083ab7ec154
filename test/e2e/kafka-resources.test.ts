// Clusters that are declared as custom resources, and get no command of pawl's.
import { beforeEach, expect, test } from '@jest/globals';
import { incrementalAlterConfigsV1 } from '@platformatic/kafka';
import { documentsOf, inventory, namespaceWithStorage, shopIn } from '../support/declared.ts';
import { watchDeletions } from '../support/kube.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import { startProxy } from '../support/proxy.ts';
import { installResourceCrds, KAFKAS, leadersOf, POOLS, resourcesIn } from '../support/resources.ts';
import { installStrimziCrds } from '../support/strimzi.ts';
import { offerHistory } from '../support/temporal.ts';
import { later, sleep, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

let namespace, resources, pawl, lead, deleted;

beforeEach(async () => {
  namespace = await namespaceWithStorage();
  later(namespace.remove);
  ({ pawl, lead } = await leadersOf(namespace));
  resources = resourcesIn(namespace);
  deleted = await watchDeletions(namespace);
});

/** Makes a cluster of one node. `spec` is that of its Kafka resource, and `documents` may be changed in place. */
async function withOneNode(...flags) {
  const documents = documentsOf(1);
  const { spec } = documents.kafka;
  spec.operations = { allowQuorumLoss: true, settle: '0' };
  spec.kafka.config['message.max.bytes'] = 2_000_000;
  spec.kafka.template = { pod: { terminationGracePeriodSeconds: 3 } };
  await installResourceCrds();
  const leader = await lead(...flags);
  await resources.apply(documents);
  return { documents, spec, leader, shop: shopIn(namespace, 1), first: (await resources.ready()).operation.id };
}

const applies = async () => (await pawl.json(['ops', 'list'])).operations;

test('kubectl brings a cluster up, three quick edits end in the last although the leader is killed, and a bad spec changes nothing', async () => {
  const [documents, shop] = [documentsOf(), shopIn(namespace)];
  const { spec } = documents.kafka;
  const waitUntilReady = () => resources.kubectl('wait', '--for', 'condition=Ready', '--timeout=6m', `${KAFKAS}/shop`);
  spec.operations = { settle: '0' };
  const leader = await lead();
  await installResourceCrds();

  await resources.apply(documents);
  await waitUntilReady();

  const host = `shop-kafka-bootstrap.${namespace.name}.svc`;
  expect(await resources.status()).toMatchObject({
    observedGeneration: 1,
    kafkaVersion: '4.3.1',
    kafkaMetadataVersion: '4.3-IV0',
    listeners: [{ bootstrapServers: `${host}:9092` }, { name: 'tls', addresses: [{ host, port: 9093 }] }],
    operation: { state: 'SUCCEEDED' },
  });
  await resources.kubectl('wait', '--for', 'condition=Ready', `${POOLS}/main`);
  expect((await namespace.get(POOLS, 'main')).status.nodeIds).toEqual([0, 1, 2]);
  await shop.started();
  const load = startLoad(shop);

  const edit = (config) => resources.apply((Object.assign(spec.kafka.config, config), documents));
  await edit({ 'num.partitions': 2 });
  await until('the first restart', () => deleted().length > 0);
  await edit({ 'num.partitions': 3 });
  await leader.kill();
  await edit({ 'num.partitions': 4, 'log.retention.ms': 999_000_000 });
  await lead();
  await waitUntilReady();

  expect([await shop.valuesOf('num.partitions'), await shop.valuesOf('log.retention.ms')]).toEqual([
    Array(3).fill('4'),
    Array(3).fill('999000000'),
  ]);
  const [before, restarts] = [await inventory(namespace), deleted().length];
  await edit({ 'log.dirs': '/elsewhere' });
  expect(await resources.stalled('spec.kafka.config["log.dirs"] is set by pawl')).toMatchObject({
    reason: 'InvalidSpec',
  });
  documents.main.spec.replicas = 2;
  await edit({ 'log.dirs': undefined });
  expect(await resources.stalled('only 2 brokers could hold one')).toMatchObject({ reason: 'Unsafe' });

  // The leader opens and closes the budget by itself.
  const budget = { 'poddisruptionbudgets/shop-kafka': undefined };
  expect({ ...(await inventory(namespace)), ...budget }).toEqual({ ...before, ...budget });
  expect(deleted()).toHaveLength(restarts);
  expect(await load.stop()).toMatchObject(NO_HARM);
  expect((await resources.events()).map(({ type, reason }) => `${type} ${reason}`)).toEqual(
    expect.arrayContaining(['Normal Applying', 'Normal Ready', 'Warning InvalidSpec', 'Warning Unsafe']),
  );
});

test('[extended] an idle cluster costs no writes, also under a new leader, and drift is repaired unless it is paused', async () => {
  const proxy = await startProxy();
  const { leader, shop, first } = await withOneNode('--kubeconfig', proxy.kubeconfig);
  await resources.until(({ certificateEndTime }) => certificateEndTime);
  await until(
    'the budget to open',
    async () => (await namespace.get('poddisruptionbudgets', 'shop-kafka')).spec.minAvailable === 0,
  );
  await sleep(2000);
  proxy.writes.length = 0;
  await sleep(20_000);
  await leader.kill();
  await lead('--kubeconfig', proxy.kubeconfig);
  await sleep(35_000);
  expect(proxy.writes.filter((write) => write.namespace === namespace.name)).toEqual([]);

  await resources.annotate({ 'pawl.dev/pause-reconciliation': 'true' });
  await namespace.delete('services', 'shop-kafka-bootstrap');
  await resources.until(({ Ready }) => Ready.status === 'False' && Ready.reason === 'Paused');
  await sleep(3000);
  expect([await namespace.get('services', 'shop-kafka-bootstrap'), (await applies()).length]).toEqual([undefined, 1]);
  await resources.annotate({ 'pawl.dev/pause-reconciliation': null });
  const second = (await resources.ready(first)).operation.id;
  expect(await namespace.get('services', 'shop-kafka-bootstrap')).toBeDefined();

  const configs = [{ name: 'message.max.bytes', configOperation: 0, value: '3000000' }];
  await shop.ask(
    shop.brokers[0],
    incrementalAlterConfigsV1.api,
    [{ resourceType: 4, resourceName: '', configs }],
    false,
  );
  await resources.ready(second);
  expect([await shop.valuesOf('message.max.bytes'), deleted()]).toEqual([['2000000'], []]);
});

test('[extended] a declared window and approval hold an edit, a later edit supersedes it, and a cancelled one is retried only on request', async () => {
  const { documents, spec, leader, shop } = await withOneNode();
  const edit = async (partitions, operations, reason) => {
    spec.kafka.config['num.partitions'] = partitions;
    await resources.apply({
      kafka: { ...documents.kafka, spec: { ...spec, operations: { ...spec.operations, ...operations } } },
    });
    return resources.until(({ Reconciling }) => Reconciling.status === 'True' && Reconciling.reason === reason);
  };

  const windowed = await edit(2, { window: windowIn(3600, 7200).flags.slice(1) }, 'WindowClosed');
  const { operation, Reconciling } = await edit(3, { requireApproval: true }, 'Approval');
  expect(Reconciling.message).toContain(`pawl ops approve ${operation.id}`);
  expect((await pawl.until(windowed.operation.id, ({ endTime }) => endTime)).failure).toMatchObject({
    type: 'SUPERSEDED',
    message: expect.stringContaining(operation.id),
  });
  await offerHistory(leader, windowed.operation.id, 'apply-kafka-resource-superseded');

  await pawl.run(['ops', 'cancel', operation.id]);
  await resources.stalled('pawl.dev/retry');
  await sleep(12_000);
  expect([(await applies()).length, await shop.valuesOf('num.partitions'), deleted()]).toEqual([3, ['1'], []]);

  await resources.annotate({ 'pawl.dev/retry': '1' });
  const { id, planDigest } = (await resources.until((status) => status.operation.planDigest)).operation;
  expect(await pawl.run(['ops', 'approve', id, '--plan', planDigest])).toExitWith(0);
  await resources.ready();
  expect([await shop.valuesOf('num.partitions'), deleted()]).toEqual([['3'], shop.brokers]);
  await offerHistory(leader, id, 'apply-kafka-resource');
});

test('[extended] a declared canary confines an edit to one broker until it is approved', async () => {
  const [documents, shop] = [documentsOf(), shopIn(namespace)];
  const { spec } = documents.kafka;
  spec.kafka.config['message.max.bytes'] = 2_000_000;
  await installResourceCrds();
  await lead();
  await resources.apply(documents);
  await resources.ready();

  spec.operations = { canary: true };
  spec.kafka.config['message.max.bytes'] = 3_000_000;
  await resources.apply(documents);

  const { operation } = await resources.until(({ Reconciling }) => Reconciling.reason === 'Canary');
  expect(await shop.valuesOf('message.max.bytes')).toEqual(['3000000', '2000000', '2000000']);
  expect(await pawl.run(['ops', 'approve', operation.id, '--plan', operation.planDigest])).toExitWith(0);
  await resources.ready();
  expect([await shop.valuesOf('message.max.bytes'), deleted()]).toEqual([Array(3).fill('3000000'), []]);
});

test('[extended] an image that does not exist stalls a cluster, and the next edit mends it', async () => {
  const { documents, spec, shop } = await withOneNode();
  const { image } = spec.kafka;
  spec.operations.patience = '40s';

  await resources.apply(((spec.kafka.image = 'registry.lab/kafka:none'), documents));
  await resources.stalled('registry.lab/kafka:none');
  await resources.apply(((spec.kafka.image = image), documents));

  await resources.ready();
  expect(await shop.valuesOf('num.partitions')).toEqual(['1']);
});

test('[extended] a leader takes up resources whose CRDs it could not find at first', async () => {
  // Other tests need the real CRDs meanwhile, so a proxy hides them.
  let isHidden = true;
  const hides = ({ path }) => isHidden && /pawl\.dev\/.*\/kafka/.test(path);
  const proxy = await startProxy((request) => (hides(request) ? { status: 404, body: '{}' } : undefined));
  await installResourceCrds();
  const leader = await lead('--kubeconfig', proxy.kubeconfig);
  await resources.apply({ kafka: documentsOf().kafka });
  await sleep(3000);
  expect(await resources.status()).toEqual({ observedGeneration: -1 });

  isHidden = false;

  await resources.until(({ Reconciling }) => Reconciling.status === 'True' && Reconciling.reason === 'WaitingForPools');
  expect(leader.stderr).not.toContain('cannot watch');
});

test('beside Strimzi, "kubectl get kafka" means its resources', async () => {
  await Promise.all([installResourceCrds(), installStrimziCrds()]);
  const { kafka } = documentsOf();
  await namespace.create('kafkas', { ...kafka, metadata: { name: 'theirs' } });
  await resources.apply({ kafka });

  // Discovery lists a CRD a moment after it is established.
  await until('discovery to list both', async () => {
    const names = await resources.kubectl('api-resources', '-o', 'name', '--cache-dir', '');
    return [KAFKAS, 'kafkas.kafka.strimzi.io'].every((name) => names.includes(name));
  });
  const listed = (name) => resources.kubectl('get', name, '-o', 'name', '--cache-dir', '');
  expect(await Promise.all(['kafka', 'kafkas', 'pk'].map(listed))).toEqual([
    'kafka.kafka.strimzi.io/theirs\n',
    'kafka.kafka.strimzi.io/theirs\n',
    'kafka.pawl.dev/shop\n',
  ]);
});

test('[extended] a 64-bit option keeps its digits, a withdrawn edit does not run, and no edit goes on with what a person has paused', async () => {
  const { shop } = await withOneNode();
  const merge = (kafka, operations) =>
    resources.kubectl(
      'patch',
      KAFKAS,
      'shop',
      '--type=merge',
      '-p',
      `{"spec": {"kafka": ${kafka}, "operations": ${JSON.stringify(operations)}}}`,
    );
  const inState = (state) => resources.until(({ operation }) => operation.state === state);

  await merge('{"config": {"log.retention.ms": 9223372036854775807}}', {});
  await resources.ready();
  expect(await shop.valuesOf('log.retention.ms')).toEqual(['9223372036854775807']);

  const window = windowIn(20, 3600);
  await merge('{"config": {"num.partitions": 2}}', { window: window.flags.slice(1) });
  await resources.until(({ Reconciling }) => Reconciling.reason === 'WindowClosed');
  await merge('{"config": {"num.partitions": 1}, "typo": 1}', {});
  await sleep(window.opensAtMs + 5000 - Date.now());
  expect([(await inState('PAUSED')).Stalled.reason, deleted()]).toEqual(['InvalidSpec', []]);

  await merge('{"config": {"num.partitions": 3}, "typo": null}', { window: windowIn(3600, 7200).flags.slice(1) });
  const { operation } = await resources.until(({ Reconciling }) => Reconciling.reason === 'WindowClosed');
  await pawl.run(['ops', 'pause', operation.id]);
  await resources.until((status) => status.operation.pausedBy);
  await merge('{}', { window: null });
  await inState('AWAITING_APPROVAL');
  expect(deleted()).toEqual([]);
});
