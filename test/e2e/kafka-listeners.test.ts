// Listeners, racks, logging and metrics, on a cluster of one node.
// The lab has no cloud and no Ingress controller, so the test gives the addresses that they would. Its network enforces
// no NetworkPolicy, so only the object is checked.
import { beforeEach, expect, test } from '@jest/globals';
import {
  Consumer,
  describeConfigsV4,
  metadataV12,
  Producer,
  stringDeserializers,
  stringSerializers,
} from '@platformatic/kafka';
import { documentsOf, fileOf, inventory, namespaceWithStorage, secretText, shopIn } from '../support/declared.ts';
import { watchDeletions } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { installResourceCrds, leadersOf, resourcesIn } from '../support/resources.ts';
import { later, sleep, until } from '../support/wait.ts';

const POD = 'shop-main-0';
const MACHINE = '10.244.0.1';
const METRICS_IMAGE = 'registry.lab/metrics:1';
const [BROKER, BROKER_LOGGER] = [4, 8];
/** The lab routes these to its proxy, and Kubernetes gives them to no Service. */
const BALANCERS = { 'shop-kafka-cloud-bootstrap': '10.96.0.200', 'shop-main-cloud-0': '10.96.0.201' };

let namespace, shop, documents, spec;

beforeEach(async () => {
  namespace = await namespaceWithStorage();
  later(namespace.remove);
  shop = shopIn(namespace, 1);
  documents = documentsOf(1);
  documents.kafka.spec.operations = {
    allowQuorumLoss: true,
    allowUnavailable: ['__consumer_offsets', 'inner', 'node', 'cloud'],
    settle: '0',
  };
  spec = documents.kafka.spec.kafka;
  spec.template = { pod: { terminationGracePeriodSeconds: 3 } };
  Object.assign(spec.config, {
    'offsets.topic.replication.factor': 1,
    'offsets.topic.num.partitions': 1,
    'group.initial.rebalance.delay.ms': 0,
  });
});

const apply = (...flags) => ['kafka', 'apply', '-f', fileOf(documents), '-n', namespace.name, ...flags];
const assign = (plural, name, ip) =>
  namespace.patch(plural, `${name}/status`, { status: { loadBalancer: { ingress: [{ ip }] } } });
const scrape = async () => (await fetch(`http://${shop.host(POD)}:9404/metrics`)).text();
const policyPorts = async () =>
  (await namespace.get('networkpolicies', 'shop-network-policy-kafka')).spec.ingress.map(({ ports }) => ports[0].port);

async function applied(pawl) {
  const { code, stdout, stderr } = await pawl.run(apply());
  if (code !== 0) throw new Error(stderr);
  return stdout;
}

async function described(resourceType, name) {
  const resource = { resourceType, resourceName: '0', configurationKeys: [name] };
  return (await shop.ask(POD, describeConfigsV4.api, [resource], false, false)).results[0].configs[0].value;
}

/** Writes a record to a new topic and reads it back, as a client that follows the advertised address does. */
async function roundTrip(topic, bootstrap, tls) {
  await shop.createTopic(topic, { replicas: 1 });
  const options = { clientId: 'test', bootstrapBrokers: [bootstrap], tls };
  const producer = new Producer({ ...options, serializers: stringSerializers });
  const consumer = new Consumer({ ...options, groupId: topic, deserializers: stringDeserializers, maxWaitTime: 200 });
  try {
    await until('a write', () => producer.send({ messages: [{ topic, value: topic }], acks: -1 }), {
      timeoutMs: 30_000,
    });
    const [{ host, port }] = (await producer.metadata({ topics: [topic] })).brokers.values();
    const stream = await consumer.consume({ topics: [topic], mode: 'earliest', autocommit: false });
    const { value: message } = await stream[Symbol.asyncIterator]().next();
    await stream.close();
    return `${message.value} from ${host}:${port}`;
  } finally {
    await Promise.all([producer.close(), consumer.close(true)]);
  }
}

test('clients reach a cluster through each type of listener, and what a former one had goes after the roll', async () => {
  const [pawl, deleted] = [installation(), await watchDeletions(namespace)];
  await pawl.serve();
  const [plain] = spec.listeners;
  const hosts = { bootstrap: { host: 'kafka.example.com' }, hostTemplate: 'b{nodeId}.example.com', class: 'lab' };
  Object.assign(spec, {
    listeners: [
      plain,
      { name: 'inner', port: 9093, type: 'cluster-ip', tls: true },
      { name: 'node', port: 9094, type: 'nodeport', tls: false, configuration: { maxConnections: 100 } },
      { name: 'cloud', port: 9095, type: 'loadbalancer', tls: true },
      { name: 'web', port: 9096, type: 'ingress', tls: true, configuration: hosts },
    ],
    rack: { topologyKey: 'kubernetes.io/hostname' },
    logging: { type: 'inline', loggers: { 'logger.authorizer.level': 'DEBUG' } },
    livenessProbe: { timeoutSeconds: 5 },
    metricsConfig: {
      type: 'jmxPrometheusExporter',
      valueFrom: { configMapKeyRef: { name: 'metrics', key: 'rules' } },
      image: METRICS_IMAGE,
    },
  });
  const rules = `{ includeObjectNames: ["kafka.server:name=BrokerState,*"], rules: [{ pattern: ".*Value", name: shop_state }] }`;
  documents.metrics = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'metrics' }, data: { rules } };

  const { id } = await pawl.json(apply('--detach'));
  const { blocker } = await pawl.until(id, ({ blocker }) => blocker?.reason === 'AwaitingAddress');
  expect(blocker.message).toContain('no load balancer controller has given an address to service/shop-kafka-cloud');
  expect([await namespace.names('secrets'), await namespace.names('pods')]).toEqual([[], []]);
  for (const [name, ip] of Object.entries(BALANCERS)) await assign('services', name, ip);
  await pawl.until(id, ({ blocker }) => blocker?.object === 'ingress/shop-kafka-web-bootstrap');
  for (const name of await namespace.names('ingresses')) await assign('ingresses', name, '10.96.0.202');
  const { result, failure } = await pawl.until(id, ({ result, failure }) => result ?? failure);

  const nodePortOf = async (name) => (await namespace.get('services', name)).spec.ports[0].nodePort;
  const bootstrap = [
    `shop-kafka-bootstrap.${namespace.name}.svc:9092`,
    `shop-kafka-inner-bootstrap.${namespace.name}.svc:9093`,
    `${MACHINE}:${await nodePortOf('shop-kafka-node-bootstrap')}`,
    '10.96.0.200:9095',
    'kafka.example.com:443',
  ];
  expect(failure ?? result.applyKafka.bootstrap).toEqual(bootstrap);
  const { listeners } = await pawl.json(['kafka', 'status', 'shop', '-n', namespace.name]);
  expect(listeners.map(({ bootstrapServers }) => bootstrapServers)).toEqual(bootstrap);
  const tls = { ca: await secretText(namespace, 'shop-cluster-ca-cert', 'ca.crt') };
  const throughNode = `${MACHINE}:${await nodePortOf('shop-main-node-0')}`;
  expect([
    await roundTrip('inner', bootstrap[1], tls),
    await roundTrip('node', bootstrap[2]),
    await roundTrip('cloud', bootstrap[3], tls),
  ]).toEqual([
    `inner from shop-main-inner-0.${namespace.name}.svc:9093`,
    `node from ${throughNode}`,
    'cloud from 10.96.0.201:9095',
  ]);
  const backend = { service: { name: 'shop-main-web-0', port: { number: 9096 } } };
  expect(await namespace.get('ingresses', 'shop-main-web-0')).toMatchObject({
    metadata: { annotations: { 'nginx.ingress.kubernetes.io/ssl-passthrough': 'true' } },
    spec: { ingressClassName: 'lab', rules: [{ host: 'b0.example.com', http: { paths: [{ backend }] } }] },
  });
  expect(await policyPorts()).toEqual([9090, 9091, 9092, 9093, 9094, 9095, 9096, 9404]);
  expect((await shop.ask(POD, metadataV12.api, [], false, false)).brokers).toMatchObject([{ rack: 'lab' }]);
  expect(await described(BROKER_LOGGER, 'kafka.authorizer.logger')).toBe('DEBUG');
  expect(await described(BROKER, 'listener.name.node-9094.max.connections')).toBe('100');
  expect(await scrape()).toContain('shop_state 3');

  const before = await inventory(namespace);
  expect(await applied(pawl)).toContain('Changed no object\nRestarted no pod\n');
  expect(await inventory(namespace)).toEqual(before);

  spec.logging.loggers['logger.authorizer.level'] = 'ERROR';
  expect(await applied(pawl)).toContain('Restarted no pod\n');
  // A change to the pod spares the test the minute that the kubelet takes to rewrite its files.
  await namespace.patch('pods', POD, { metadata: { annotations: { touched: 'yes' } } });
  await until('the new level', async () => (await described(BROKER_LOGGER, 'kafka.authorizer.logger')) === 'ERROR');
  expect(deleted()).toEqual([]);

  await assign('services', 'shop-main-cloud-0', '10.96.0.203');
  expect((await pawl.json(['kafka', 'status', 'shop', '-n', namespace.name])).warnings).toContainEqual(
    expect.stringContaining('service/shop-main-cloud-0 has lost the address 10.96.0.201'),
  );
  await assign('services', 'shop-main-cloud-0', BALANCERS['shop-main-cloud-0']);

  const dryRun = () => pawl.json(apply('--dry-run'));
  await namespace.patch('pods', POD, { metadata: { annotations: { 'pawl.dev/address-node': '192.0.2.1' } } });
  expect((await dryRun()).plan.applyKafka.roll.pods).toMatchObject([
    { name: POD, reasons: ["its Node's address or rack changed"] },
  ]);
  spec.listeners[3].type = 'internal';
  expect((await dryRun()).failure.message).toContain('cannot change from loadbalancer to internal');

  spec.listeners = [plain, { name: 'node', port: 9097, type: 'nodeport', tls: false }];
  spec.metricsConfig = { type: 'strimziMetricsReporter', image: METRICS_IMAGE };
  delete documents.metrics;
  await applied(pawl);

  expect(deleted()).toEqual([POD]);
  expect([...(await namespace.names('services')), ...(await namespace.names('ingresses'))]).toEqual([
    'shop-kafka-bootstrap',
    'shop-kafka-brokers',
    'shop-kafka-node-bootstrap',
    'shop-main-node-0',
  ]);
  expect(await policyPorts()).toEqual([9090, 9091, 9092, 9097, 9404]);
  expect(await roundTrip('moved', bootstrap[2])).toBe(`moved from ${throughNode}`);
  expect(await scrape()).toMatch(/^kafka_server_replicamanager_leadercount 5/m);

  await namespace.create('networkpolicies', { metadata: { name: 'deny' }, spec: { podSelector: {} } });
  await namespace.delete('networkpolicies', 'shop-network-policy-kafka');
  expect((await dryRun()).failure.message).toContain('networkpolicy/deny isolates the brokers');
  await namespace.delete('networkpolicies', 'deny');

  await pawl.run(['kafka', 'delete', 'shop', '-n', namespace.name, '--delete-data']);
  expect(await inventory(namespace)).toEqual({});
});

test('a plan refuses what would leave a node waiting, and a wait for an address ends with the patience', async () => {
  const pawl = installation();
  await pawl.serve();
  const failureWith = async (fields, ...flags) => {
    documents.kafka.spec.kafka = { ...spec, ...fields };
    return (await pawl.json(apply(...flags))).failure?.message;
  };
  const valueFrom = { configMapKeyRef: { name: 'logs', key: 'file' } };

  expect(await failureWith({ rack: { topologyKey: 'example.com/none' } })).toContain('no Node has the label');
  expect(await failureWith({ logging: { type: 'external', valueFrom } })).toBe('the ConfigMap logs does not exist');
  expect(await inventory(namespace)).toEqual({});
  const listeners = [{ name: 'cloud', port: 9095, type: 'loadbalancer', tls: true }];
  expect(await failureWith({ listeners }, '--patience', '1s')).toMatch(/^no load balancer .* has run out$/);
  expect(Object.keys(await inventory(namespace))).toEqual(Object.keys(BALANCERS).map((name) => `services/${name}`));
});

test('racks are refused where pawl may not read Nodes', async () => {
  const { kubeconfig } = await startProxy(({ path }) =>
    path.startsWith('/api/v1/nodes') ? { status: 403, body: '{"message":"nodes is forbidden"}' } : undefined,
  );
  spec.rack = { topologyKey: 'kubernetes.io/hostname' };

  const { failure } = await installation().json(apply('--kubeconfig', kubeconfig));

  expect(failure).toMatchObject({ type: 'FORBIDDEN', message: expect.stringContaining('get and list nodes') });
  expect(await inventory(namespace)).toEqual({});
});

test('[extended] the leader tells the addresses of a resource on Kafka 3, and finds no drift in it', async () => {
  const [{ pawl, lead }, resources] = [await leadersOf(namespace), resourcesIn(namespace)];
  const file = `log4j.rootLogger=WARN, out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout`;
  await namespace.create('configmaps', { metadata: { name: 'logs' }, data: { file } });
  const networkPolicyPeers = [{ podSelector: {} }];
  spec.listeners[1] = { name: 'node', port: 9094, type: 'nodeport', tls: false, networkPolicyPeers };
  Object.assign(spec, {
    version: '3.9.1',
    image: 'registry.lab/kafka:3.9.1',
    rack: { type: 'topology-label', topologyKey: 'kubernetes.io/hostname' },
    logging: { type: 'external', valueFrom: { configMapKeyRef: { name: 'logs', key: 'file' } } },
    metricsConfig: { type: 'strimziMetricsReporter', image: METRICS_IMAGE },
  });
  await installResourceCrds();
  await lead();
  await resources.apply(documents);
  const { listeners } = await resources.ready();

  const [{ nodePort: port }] = (await namespace.get('services', 'shop-kafka-node-bootstrap')).spec.ports;
  expect(listeners[1]).toEqual({
    name: 'node',
    addresses: [{ host: MACHINE, port }],
    bootstrapServers: `${MACHINE}:${port}`,
  });
  expect(await described(BROKER_LOGGER, 'root')).toBe('WARN');
  expect(await scrape()).toContain('kafka_server_replicamanager_leadercount');
  // The leader looks for drift every 15 s.
  await sleep(20_000);
  expect(await resources.until(() => true)).toMatchObject({ Ready: { status: 'True' }, listeners, warnings: [] });
  expect((await pawl.json(['ops', 'list'])).operations).toHaveLength(1);
});
