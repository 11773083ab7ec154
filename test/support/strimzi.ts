// A stand-in for Strimzi's operator, around real brokers. Names, labels, annotations, ports and the paused status
// follow objects captured from Strimzi 1.2.
import { X509Certificate } from 'node:crypto';
import { createCa } from './certificates.ts';
import { kafkaIn } from './kafka.ts';
import { call, createNamespace } from './kube.ts';
import {
  asList,
  configMap,
  headless,
  hostData,
  kafkaContainer,
  pemStores,
  podsOf,
  secret,
  TEST_PORT,
} from './layouts.ts';
import { run } from './process.ts';
import { sleep } from './wait.ts';

export const PAUSE = 'strimzi.io/pause-reconciliation';
export const NODES = podsOf('shop-dual', 3);
const CLUSTER_ID = 'ZB3F_llkR2GGemDW-YR5ZQ';
const LABELS = { 'strimzi.io/cluster': 'shop', 'strimzi.io/kind': 'Kafka', 'strimzi.io/name': 'shop-kafka' };

function definition(group, kind) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = ['v1', 'v1beta2'].map((name) => ({
    name,
    served: true,
    storage: name === 'v1',
    schema,
    subresources: { status: {} },
  }));
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  };
}

export async function installStrimziCrds() {
  const crds = asList(
    definition('kafka.strimzi.io', 'Kafka'),
    definition('kafka.strimzi.io', 'KafkaRebalance'),
    definition('core.strimzi.io', 'StrimziPodSet'),
  );
  await run('kubectl', ['apply', '--server-side', '-f', '-'], { input: crds });
  await run('kubectl', ['wait', '--for', 'condition=Established', '-f', '-'], { input: crds });
}

export async function createStrimzi({ keep = false } = {}) {
  const namespace = await createNamespace({ keep });
  await installStrimziCrds();

  const ca = await createCa();
  const domain = `shop-kafka-brokers.${namespace.name}.svc`;
  const operator = await ca.issue('cluster-operator');
  const certificates = await Promise.all(
    NODES.map((pod) => ca.issue('shop-kafka', `${pod}.${domain}`, `${pod}.${domain}.cluster.local`)),
  );
  const container = kafkaContainer({
    clusterId: CLUSTER_ID,
    settings: {
      'process.roles': 'broker,controller',
      'node.id': '$N',
      'controller.listener.names': 'CONTROLPLANE-9090',
      'controller.quorum.voters': NODES.map((pod, id) => `${id}@${pod}.${domain}:9090`),
      listeners: `CONTROLPLANE-9090://:9090,REPLICATION-9091://:9091,TEST://:${TEST_PORT}`,
      'advertised.listeners': `REPLICATION-9091://$POD_NAME.${domain}:9091,TEST://$POD_NAME.${domain}.cluster.local:${TEST_PORT}`,
      'listener.security.protocol.map': 'CONTROLPLANE-9090:SSL,REPLICATION-9091:SSL,TEST:PLAINTEXT',
      'inter.broker.listener.name': 'REPLICATION-9091',
      'ssl.client.auth': 'required',
      ...pemStores('/tls/node.pem', '/tls/ca.crt'),
    },
    ports: { 'tcp-kafkaagent': 8443, 'tcp-ctrlplane': 9090, 'tcp-replication': 9091 },
    mounts: [{ name: 'tls', mountPath: '/tls' }],
  });
  container.readinessProbe.tcpSocket.port = TEST_PORT;
  const pods = NODES.map((name, id) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      labels: {
        ...LABELS,
        app: 'kafka',
        'strimzi.io/pool-name': 'dual',
        'strimzi.io/broker-role': 'true',
        'strimzi.io/controller-role': 'true',
      },
      annotations: {
        'strimzi.io/revision': '89692225',
        'strimzi.io/resource-revision': '97d170e1',
        'strimzi.io/cluster-ca-cert-generation': '0',
        'strimzi.io/clients-ca-cert-generation': '0',
        'strimzi.io/server-cert-hash': new X509Certificate(certificates[id].cert).fingerprint
          .replaceAll(':', '')
          .toLowerCase(),
      },
    },
    spec: {
      hostname: name,
      subdomain: 'shop-kafka-brokers',
      containers: [container],
      volumes: [hostData, { name: 'tls', secret: { secretName: name } }],
    },
  }));
  const generation = { annotations: { 'strimzi.io/ca-cert-generation': '0' } };
  await namespace.apply(
    asList(
      headless('shop-kafka-brokers', LABELS),
      secret('shop-cluster-ca-cert', { 'ca.crt': ca.cert, 'ca.password': 'unused' }, generation),
      secret('shop-clients-ca-cert', { 'ca.crt': ca.cert }, generation),
      secret('shop-cluster-operator-certs', {
        'cluster-operator.crt': operator.cert,
        'cluster-operator.key': operator.key,
      }),
      ...certificates.map(({ cert, key }, id) =>
        secret(NODES[id], { [`${NODES[id]}.crt`]: cert, 'node.pem': key + cert, 'ca.crt': ca.cert }),
      ),
      ...NODES.map((pod, id) =>
        configMap(pod, {
          'server.config': `node.id=${id}\nauto.leader.rebalance.enable=false\nssl.keystore.key=\${strimzisecrets:x}`,
        }),
      ),
      { apiVersion: 'kafka.strimzi.io/v1', kind: 'Kafka', metadata: { name: 'shop' }, spec: {} },
      {
        apiVersion: 'core.strimzi.io/v1',
        kind: 'StrimziPodSet',
        metadata: { name: 'shop-dual', labels: LABELS },
        spec: { pods },
      },
    ),
  );

  const strimzi = runOperator(namespace);
  const remove = namespace.remove.bind(namespace);
  namespace.remove = () => strimzi.stop().then(remove);
  const kafka = await kafkaIn(namespace, {
    name: 'shop',
    service: 'shop-kafka-brokers',
    brokers: NODES,
    firstId: 0,
    port: TEST_PORT,
  }).started();
  return Object.assign(kafka, { strimzi });
}

/** Recreates pods, paused or not, and answers a pause. While `busy`, it is in a reconciliation and answers nothing. */
function runOperator(namespace) {
  const operator = { busy: false, stop: () => ((running = false), loop) };
  let running = true;

  async function reconcile() {
    const [set, kafka, live] = await Promise.all([
      namespace.get('strimzipodsets', 'shop-dual'),
      namespace.get('kafkas', 'shop'),
      namespace.names('pods'),
    ]);
    for (const pod of set.spec.pods.filter(({ metadata }) => !live.includes(metadata.name)))
      await namespace.create('pods', pod);
    const type = kafka.metadata.annotations?.[PAUSE] === 'true' ? 'ReconciliationPaused' : 'Ready';
    const isSeen = kafka.status?.observedGeneration === kafka.metadata.generation;
    if (operator.busy || (isSeen && kafka.status.conditions[0].type === type)) return;
    const status = {
      clusterId: CLUSTER_ID,
      observedGeneration: kafka.metadata.generation,
      conditions: [{ type, status: 'True' }],
    };
    await call('PATCH', `${namespace.path('kafkas', 'shop')}/status`, { status });
  }
  const loop = (async () => {
    // The flag is cleared from outside.
    // oxlint-disable-next-line no-unmodified-loop-condition
    while (running)
      await reconcile()
        .catch(() => {})
        .then(() => sleep(300));
  })();
  return operator;
}
