// How soon the status of a Kafka resource shows an edit, alone and beside a hundred idle clusters.
import { issueAuthority, issueLeaf } from '../src/kafka/declared/x509.ts';
import { documentsOf, namespaceWithStorage } from '../test/support/declared.ts';
import { call } from '../test/support/kube.ts';
import { installResourceCrds, KAFKAS, leadersOf, resourcesIn } from '../test/support/resources.ts';
import { later, sleep, until } from '../test/support/wait.ts';
import { compare, secondsOf, within } from './measure.ts';

const IDLE = Array.from({ length: 100 }, (_, index) => `idle${index}`);

export async function status({ runs = 21 }) {
  const namespace = await namespaceWithStorage();
  later(namespace.remove);
  later(() => namespace.delete(KAFKAS, ''));
  await installResourceCrds();
  await (await leadersOf(namespace)).lead();
  const resources = resourcesIn(namespace);
  const ca = await issueAuthority('bench', 3650, Date.now());
  await storeCertificateForAll(namespace, ca);
  await declare(namespace, 'shop', ca);
  await resources.ready();

  let minutes = 5;
  const measure = async () => {
    const samples = [];
    while (samples.length < runs) {
      await sleep(1000);
      const seconds = await secondsOf(async () => {
        const patch = { spec: { operations: { patience: `${++minutes}m` } } };
        const { generation } = (await namespace.patch(KAFKAS, 'shop', patch)).metadata;
        await until('the status', async () => (await resources.status()).observedGeneration === generation, {
          intervalMs: 2,
        });
      });
      samples.push(seconds * 1000);
      await resources.ready();
    }
    return samples;
  };
  const alone = await measure();
  await addStandIns(namespace, ca);
  const beside = await measure();

  return [
    within('the status shows an edit', alone, 1000, 'ms'),
    compare(`the same beside ${IDLE.length} idle clusters`, {
      pawl: beside,
      baseline: alone,
      against: 'alone',
      target: 1.5,
      unit: 'ms',
    }),
    within('the slowest of all', [Math.max(...alone, ...beside)], 1000, 'ms'),
  ];
}

async function declare(namespace, name, ca, edit = () => {}) {
  const { kafka, main } = documentsOf(1);
  kafka.metadata = { name, annotations: { 'pawl.dev/adopt': 'true' } };
  Object.assign(kafka.spec, {
    clusterCa: { generateCertificateAuthority: false },
    operations: { allowQuorumLoss: true },
  });
  main.metadata = { name, labels: { 'strimzi.io/cluster': name } };
  edit(main);
  const store = (suffix, stringData) => namespace.create('secrets', { metadata: { name: name + suffix }, stringData });
  await store('-cluster-ca', { 'ca.key': ca.key });
  await store('-cluster-ca-cert', { 'ca.crt': ca.certificate });
  await resourcesIn(namespace).apply({ kafka, main });
}

/** The one real node answers for the stand-ins too, so its certificate needs their names. */
async function storeCertificateForAll(namespace, ca) {
  const services = ['bootstrap', 'brokers'].map((each) => `shop-kafka-${each}`);
  const qualified = [...services, ...['shop', ...IDLE].map((name) => `${name}-${name}-0.${name}-kafka-brokers`)];
  const suffixes = ['', '.svc', '.svc.cluster.local'].map((suffix) => `.${namespace.name}${suffix}`);
  const hosts = [...services, ...qualified.flatMap((host) => suffixes.map((suffix) => host + suffix))];
  const { certificate, key } = await issueLeaf(ca, 'shop-kafka', hosts, 365, Date.now());
  await namespace.create('secrets', {
    metadata: { name: 'shop-shop-0', labels: { 'pawl.dev/cluster': 'shop' } },
    stringData: { 'tls.crt': certificate, 'tls.key': key },
  });
}

/**
 * Two cores cannot run a hundred Kafkas. The leader applies these clusters and looks after them like any other, but
 * their pods are never scheduled: each is marked as ready at the address of the real node.
 */
async function addStandIns(namespace, ca) {
  const { podIP, conditions, containerStatuses } = (await namespace.get('pods', 'shop-shop-0')).status;
  const { clusterId } = JSON.parse((await namespace.get('configmaps', 'shop-kafka-ledger')).data['ledger.json']);
  const add = async (name) => {
    await namespace.create('configmaps', {
      metadata: { name: `${name}-kafka-ledger`, labels: { 'pawl.dev/cluster': name } },
      data: { 'ledger.json': JSON.stringify({ clusterId, pools: [], retiring: [], user: 1000 }) },
    });
    await declare(namespace, name, ca, ({ spec }) => (spec.storage.volumes[0].class = 'none'));
    const running = { podIP, podIPs: [{ ip: podIP }], conditions, containerStatuses };
    await until(
      `the pod of ${name}`,
      () => call('PATCH', `${namespace.path('pods', `${name}-${name}-0`)}/status`, { status: running }),
      { intervalMs: 500 },
    );
    const isReady = async () => (await namespace.get(KAFKAS, name)).status.conditions[0].status === 'True';
    await until(`${name} to be ready`, isReady, { intervalMs: 500 });
  };
  const waiting = [...IDLE];
  await Promise.all(
    Array.from({ length: 5 }, async () => {
      while (waiting.length > 0) await add(waiting.shift());
    }),
  );
  await sleep(20_000);
}
