import { once } from 'node:events';
import { connect } from 'node:tls';
import { expect, test } from '@jest/globals';
import { createCa } from '../support/certificates.ts';
import {
  documentsOf,
  fileOf,
  IMAGE,
  inventory,
  namespaceWithStorage,
  secretText,
  shopIn,
} from '../support/declared.ts';
import { createNamespace, watchDeletions } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { run } from '../support/process.ts';
import { storeRecords } from '../support/records.ts';
import { installStrimziCrds } from '../support/strimzi.ts';
import { offerHistory } from '../support/temporal.ts';
import { later } from '../support/wait.ts';

const apply = (namespace, documents, ...flags) => [
  'kafka',
  'apply',
  '-f',
  fileOf(documents),
  '-n',
  namespace.name,
  '--settle',
  '0',
  ...flags,
];

test('[extended] a name that Strimzi or anyone else has taken is refused, and so is a pod that the namespace would not admit', async () => {
  const pawl = installation();
  await pawl.serve();
  const [strimzis, taken, strict] = await Promise.all([
    createNamespace(),
    createNamespace(),
    createNamespace({ labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } }),
    installStrimziCrds(),
  ]);
  await strimzis.create('kafkas', {
    apiVersion: 'kafka.strimzi.io/v1',
    kind: 'Kafka',
    metadata: { name: 'shop' },
    spec: {},
  });
  await taken.create('secrets', { metadata: { name: 'shop-cluster-ca' } });

  for (const [namespace, message] of [
    [strimzis, 'Strimzi owns a cluster named shop'],
    [taken, 'secret/shop-cluster-ca exists and does not belong to this cluster'],
    [strict, 'Kubernetes refuses the pods of shop-main'],
  ]) {
    const documents = documentsOf();
    documents.main.spec.template = { pod: { securityContext: { runAsUser: 0 } } };
    const ended = await pawl.run(apply(namespace, documents));
    expect(ended).toExitWith(1);
    expect(ended.stderr).toContain(message);
    expect(await inventory(namespace)).toEqual({});
  }
  expect((await pawl.run(['kafka', 'delete', 'shop', '-n', strimzis.name])).stderr).toContain(
    'Strimzi owns the cluster shop',
  );
});

test("[extended] a first apply with a wrong image names it, the next mends it, and one node with the user's intermediate CA restarts only with consent", async () => {
  const namespace = await namespaceWithStorage();
  later(namespace.remove);
  const pawl = installation();
  const server = await pawl.serve();
  const root = await createCa();
  const ca = await createCa(root);
  await namespace.create('secrets', { metadata: { name: 'shop-cluster-ca' }, stringData: { 'ca.key': ca.key } });
  await namespace.create('secrets', { metadata: { name: 'shop-cluster-ca-cert' }, stringData: { 'ca.crt': ca.cert } });
  const documents = documentsOf(1);
  documents.kafka.spec.clusterCa = { generateCertificateAuthority: false };
  documents.main.spec.storage = { type: 'persistent-claim', size: '1Gi' };

  const failed = await pawl.json(apply(namespace, documents, '--image', `${IMAGE}-typo`, '--request-id', 'typo'));
  expect(failed.failure).toMatchObject({
    message: `shop-main-0 does not start (its image ${IMAGE}-typo cannot be pulled)`,
    object: 'pod/shop-main-0',
  });
  await offerHistory(server, 'typo', 'apply-kafka-failed');
  const deleted = await watchDeletions(namespace);
  expect(await pawl.run(apply(namespace, documents))).toExitWith(0);
  expect(deleted()).toEqual(['shop-main-0']);
  expect(await secretText(namespace, 'shop-main-0', 'ca.crt')).toBe(ca.cert);
  const client = connect({ host: shopIn(namespace, 1).host('shop-main-0'), port: 9093, ca: root.cert });
  await once(client, 'secureConnect');
  client.destroy();

  const before = await inventory(namespace);
  documents.kafka.spec.kafka.config['auto.create.topics.enable'] = false;
  expect((await pawl.run(apply(namespace, documents))).stderr).toContain('Accept it with --allow-quorum-loss');
  expect(await inventory(namespace)).toEqual(before);
  const { plan, result } = await pawl.json(apply(namespace, documents, '--allow-quorum-loss', '--grace-period', '3'));
  expect(plan.applyKafka.roll.pods).toMatchObject([{ reasons: ['configuration changed (auto.create.topics.enable)'] }]);
  expect(result.applyKafka.restarted).toEqual(['shop-main-0']);
  expect(deleted()).toEqual(['shop-main-0', 'shop-main-0']);
});

test('[extended] claims that never got a volume can change their class, and the pod runs under any uid', async () => {
  const namespace = await namespaceWithStorage();
  later(namespace.remove);
  const pawl = installation();
  await pawl.serve();
  const documents = documentsOf(1);
  const [volume] = documents.main.spec.storage.volumes;
  documents.main.spec.template = { pod: { securityContext: { runAsUser: 1_000_770_000, runAsGroup: 4242 } } };

  volume.class = 'misspelt';
  expect((await pawl.run(apply(namespace, documents, '--patience', '3s'))).stderr).toContain('cannot be scheduled');
  volume.class = 'lab';
  expect(await pawl.run(apply(namespace, documents))).toExitWith(0);

  const kafka = shopIn(namespace, 1);
  const records = await storeRecords(kafka, 'kept', { replicas: 1 });
  volume.class = 'other';
  expect((await pawl.run(apply(namespace, documents))).stderr).toContain('which leaves its data behind');
  expect(await records.readBack()).toBe(records.count);
  const inside = (script) => run('kubectl', ['exec', '-n', namespace.name, 'shop-main-0', '--', 'sh', '-c', script]);
  expect(await inside('id -u; touch /opt/kafka/x 2>&1; find /tmp -name "*.log*"')).toMatch(
    /^1000770000\n.*Read-only file system\n$/,
  );
  expect(await run('kubectl', ['logs', '-n', namespace.name, 'shop-main-0'])).toMatch(
    /^\[.*\] INFO .*Kafka Server started \(kafka/m,
  );
});
