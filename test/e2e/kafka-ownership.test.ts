// A cluster passes from files to resources, and its data outlasts those and its namespace.
import { beforeEach, expect, test } from '@jest/globals';
import { documentsOf, fileOf, namespaceWithStorage, poolDocument, shopIn } from '../support/declared.ts';
import { call, watchDeletions } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { run } from '../support/process.ts';
import { storeRecords } from '../support/records.ts';
import { installResourceCrds, KAFKAS, leadersOf, POOLS, resourcesIn } from '../support/resources.ts';
import { later, sleep, until } from '../support/wait.ts';

let namespace, resources, pawl, lead, documents, shop, deleted;

beforeEach(async () => {
  namespace = await namespaceWithStorage('Delete');
  later(namespace.remove);
  await installResourceCrds();
  ({ pawl, lead } = await leadersOf(namespace));
  [resources, documents, shop] = [resourcesIn(namespace), documentsOf(1), shopIn(namespace, 1)];
  documents.kafka.spec.operations = { allowQuorumLoss: true, settle: '0' };
  documents.kafka.spec.kafka.template = { pod: { terminationGracePeriodSeconds: 3 } };
  deleted = await watchDeletions(namespace);
});

const applyFile = () => installation().run(['kafka', 'apply', '-f', fileOf(documents), '-n', namespace.name]);
const ADOPT = { 'pawl.dev/adopt': 'true' };

async function withRecords() {
  const leader = await lead();
  await resources.apply(documents);
  await resources.ready();
  return { leader, records: await storeRecords(shop, 'kept', { replicas: 1 }) };
}

test('[extended] documents that arrive one by one take a cluster over from files, with no pool removed and no restart', async () => {
  documents.more = poolDocument('more', { replicas: 1, roles: ['broker'] });
  expect(await applyFile()).toExitWith(0);
  await lead();
  const { kafka, main, more } = documents;

  await resources.apply({ main });
  await until(
    'the pool to wait',
    async () => (await namespace.get(POOLS, 'main')).status.conditions[0].reason === 'WaitingForKafka',
  );
  await resources.apply({ kafka });
  await resources.stalled('pawl.dev/adopt=true');
  await resources.annotate(ADOPT);
  await resources.stalled('the pool more, which has no KafkaNodePool');
  await resources.apply({ more });

  expect((await resources.ready()).kafkaNodePools).toEqual([{ name: 'main' }, { name: 'more' }]);
  await namespace.delete(POOLS, 'more');
  await resources.stalled('the pool more, which has no KafkaNodePool');
  await resources.apply({ more });
  await resources.ready();
  expect(deleted()).toEqual([]);
  for (const refused of [await applyFile(), await pawl.run(['kafka', 'delete', 'shop', '-n', namespace.name])])
    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('belongs to the resource kafka.pawl.dev/shop'),
    });

  await resources.annotate({ 'pawl.dev/pause-reconciliation': 'true' });
  expect(await applyFile()).toExitWith(0);
  await namespace.delete(KAFKAS, 'shop');
  await sleep(25_000);
  expect([deleted(), await namespace.names('podsets')]).toEqual([[], ['shop-main', 'shop-more']]);
});

test('[extended] deleting the resources stops a cluster, also while no leader runs, and creating them again brings its records back', async () => {
  const { leader, records } = await withRecords();
  await leader.kill();

  await resources.kubectl('delete', `${KAFKAS}/shop`, `${POOLS}/main`);
  await lead();
  await until(
    'the delete',
    async () => (await pawl.json(['ops', 'list', '--kind', 'DeleteKafka'])).operations[0].state === 'SUCCEEDED',
    { intervalMs: 2000 },
  );
  expect([await namespace.names('pods'), await namespace.names('persistentvolumeclaims')]).toEqual([
    [],
    ['data-0-shop-main-0'],
  ]);
  expect((await pawl.run(['kafka', 'status', 'shop', '-n', namespace.name])).stderr).toContain('pawl keeps its ids');

  await resources.apply(documents);
  await resources.ready();
  expect(await records.readBack()).toBe(records.count);
});

test('[extended] a delete that waits for approval says so, and ends when the resource is created again', async () => {
  await withRecords();
  documents.kafka.spec.operations.requireApproval = true;
  await resources.apply(documents);
  await resources.ready();

  await namespace.delete(KAFKAS, 'shop');
  const { message } = await until('an Event', async () =>
    (await namespace.list('events')).find(({ reason }) => reason === 'DeleteWaiting'),
  );
  await resources.apply(documents);

  const { failure } = await pawl.until(/delete-kafka-\S+/.exec(message)[0], ({ endTime }) => endTime);
  expect([failure.type, deleted()]).toEqual(['SUPERSEDED', []]);
});

test('[extended] a cluster that is restored from a backup does not stop while its resource is yet to come', async () => {
  const { leader } = await withRecords();
  await leader.kill();
  const { metadata, data } = await namespace.get('configmaps', 'shop-kafka-ledger');
  await resources.kubectl('delete', `${KAFKAS}/shop`, 'configmap/shop-kafka-ledger');
  await namespace.create('configmaps', { metadata: { name: metadata.name, labels: metadata.labels }, data });

  await lead();
  await sleep(25_000);
  await resources.apply(documents);

  await resources.ready();
  expect(deleted()).toEqual([]);
});

test('[extended] a deleted namespace goes at once, and only the volumes that were marked deletable go with it', async () => {
  documents.more = poolDocument('more', { replicas: 1, roles: ['broker'] });
  documents.more.spec.storage.volumes[0].deleteClaim = true;
  await lead();
  await resources.apply(documents);
  await resources.ready();
  const records = await storeRecords(shop, 'kept', { on: [0] });
  const [kept, deletable] = (await namespace.list('persistentvolumeclaims')).map(({ spec }) => spec.volumeName);
  const volume = (name) => call('GET', `/api/v1/persistentvolumes/${name}`);

  await run('kubectl', ['delete', 'namespace', namespace.name, '--timeout=3m']);

  await until('the volume to be released', async () => (await volume(kept)).status.phase === 'Released');
  expect((await volume(deletable)).spec.persistentVolumeReclaimPolicy).toBe('Delete');
  // These are the steps in docs/kafka-resources.md.
  await run('kubectl', ['create', 'namespace', namespace.name]);
  const ledger = await run('kubectl', ['get', 'pv', kept, '-o', 'jsonpath={.metadata.annotations.pawl\\.dev/ledger}']);
  await resources.kubectl('create', 'configmap', 'shop-kafka-ledger', `--from-literal=ledger.json=${ledger}`);
  await resources.kubectl('label', 'configmap', 'shop-kafka-ledger', 'pawl.dev/cluster=shop');
  await run('kubectl', ['patch', 'pv', kept, '-p', '{"spec": {"claimRef": {"uid": null}}}']);
  documents.kafka.metadata.annotations = ADOPT;
  await until('the default service account', () => namespace.get('serviceaccounts', 'default'));
  await resources.apply(documents);

  await resources.ready();
  expect(await records.readBack()).toBe(records.count);
});

test('[extended] a cluster runs on if its resource is deleted while paused or as an orphan, or its delete is cancelled', async () => {
  await withRecords();
  const isBound = async () =>
    (await namespace.get('configmaps', 'shop-kafka-ledger')).data['ledger.json'].includes('binding');
  const ways = [
    () => resources.annotate({ 'pawl.dev/pause-reconciliation': 'true' }).then(() => namespace.delete(KAFKAS, 'shop')),
    () => resources.kubectl('delete', '--cascade=orphan', `${KAFKAS}/shop`),
    async () => {
      await namespace.delete(KAFKAS, 'shop');
      const waiting = async () => (await pawl.json(['ops', 'list', '--kind', 'DeleteKafka'])).operations[0];
      await pawl.run(['ops', 'cancel', (await until('the delete', waiting, { intervalMs: 2000 })).id]);
    },
  ];
  for (const remove of ways) {
    documents.kafka.spec.operations.requireApproval = remove === ways.at(-1);
    await resources.apply(documents);
    await resources.ready();
    await until('the ledger to name the resource', isBound);
    await remove();
    await until('the ledger to let the resource go', async () => !(await isBound()));
  }
  await sleep(20_000);
  expect([deleted(), (await pawl.json(['ops', 'list', '--kind', 'DeleteKafka'])).operations]).toMatchObject([
    [],
    [{ state: 'CANCELLED' }],
  ]);
});

test('[extended] a deleteClaim that is taken back counts at once, and a claim that is gone is not made anew unasked', async () => {
  const [volume] = documents.main.spec.storage.volumes;
  volume.deleteClaim = true;
  // The only controller can come back empty only in a static quorum.
  documents.kafka.spec.kafka.metadataVersion = '3.8';
  await withRecords();
  const claim = await namespace.get('persistentvolumeclaims', 'data-0-shop-main-0');
  const policy = async () =>
    (await call('GET', `/api/v1/persistentvolumes/${claim.spec.volumeName}`)).spec.persistentVolumeReclaimPolicy;
  expect(await policy()).toBe('Delete');

  volume.deleteClaim = false;
  await resources.apply({ main: { ...documents.main, spec: { ...documents.main.spec, typo: 1 } } });
  await until('the volume to be retained', async () => (await policy()) === 'Retain');
  expect((await resources.stalled('spec.typo')).reason).toBe('InvalidSpec');

  await resources.apply(documents);
  await resources.ready();
  await namespace.delete('persistentvolumeclaims', claim.metadata.name);
  await namespace.delete('pods', 'shop-main-0');
  await resources.stalled('would start without its data');
  expect(await namespace.names('persistentvolumeclaims')).toEqual([]);
  documents.kafka.spec.operations.replaceUnresponsive = ['shop-main-0'];
  await resources.apply(documents);
  await resources.ready();
});

test('[extended] a dynamic quorum that has lost every claim is refused, and gets no empty one', async () => {
  await withRecords();
  await namespace.delete('persistentvolumeclaims', 'data-0-shop-main-0');
  await namespace.delete('pods', 'shop-main-0');
  documents.kafka.spec.operations.replaceUnresponsive = ['shop-main-0'];

  await resources.apply(documents);

  await resources.stalled('the claims of all controllers are gone');
  expect(await namespace.names('persistentvolumeclaims')).toEqual([]);
});
