// Kafka clusters as Helm charts lay them out: controllers and brokers in separate StatefulSets.
import { pbkdf2Sync, randomBytes } from 'node:crypto';
import { alterUserScramCredentialsV0 } from '@platformatic/kafka';
import { createCa } from './certificates.ts';
import { kafkaIn } from './kafka.ts';
import { createNamespace } from './kube.ts';

export const DATA = '/var/lib/kubelet/kafka-data';
export const RELEASE = { 'app.kubernetes.io/instance': 'shop' };
/** Plaintext and undeclared, for the tests' own view. */
export const TEST_PORT = 7000;

export const podsOf = (set, count) => Array.from({ length: count }, (_, ordinal) => `${set}-${ordinal}`);
export const asList = (...items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
export const secret = (name, stringData, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, ...metadata },
  stringData,
});
export const configMap = (name, data) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
export const headless = (name, selector) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name },
  spec: { clusterIP: 'None', publishNotReadyAddresses: true, selector },
});

/** A container that runs Kafka with `settings`, in which $N is the pod's ordinal. It first runs /data/hook, if there is one. */
export function kafkaContainer({ settings, ports, mounts = [], clusterId = 'cGF3bC1sYWItY2x1c3Rlcg', format = '' }) {
  const all = {
    'log.dirs': '/data/kafka',
    'min.insync.replicas': 2,
    'auto.leader.rebalance.enable': false,
    'broker.session.timeout.ms': 6000,
    'broker.heartbeat.interval.ms': 1000,
    'initial.broker.registration.timeout.ms': 300_000,
    ...settings,
  };
  const script = [
    'N=${POD_NAME##*-}',
    'if [ -f /data/hook ]; then . /data/hook; fi',
    'test -z "$BAD_CHANGE"',
    `cat >/tmp/kafka.properties <<END\n${Object.entries(all)
      .map((entry) => entry.join('='))
      .join('\n')}\nEND`,
    'mkdir -p /data/kafka',
    // For a broker, this is all that formatting does, and it saves starting a JVM.
    settings['process.roles'] === 'broker'
      ? `test -f /data/kafka/meta.properties || printf 'version=1\\nnode.id=%s\\ncluster.id=${clusterId}\\n' ${settings['node.id']} >/data/kafka/meta.properties`
      : `test -f /data/kafka/meta.properties || /opt/kafka/bin/kafka-storage.sh format --cluster-id ${clusterId} --config /tmp/kafka.properties ${format}`,
    'exec /opt/kafka/bin/kafka-server-start.sh /tmp/kafka.properties',
  ];
  const field = (name, fieldPath) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  return {
    name: 'kafka',
    image: 'registry.lab/kafka:4.3.1',
    command: ['sh', '-ec', script.join('\n').replaceAll('$(', () => '$$(')],
    env: [field('POD_NAME', 'metadata.name'), field('POD_NAMESPACE', 'metadata.namespace')],
    ports: Object.entries(ports).map(([name, containerPort]) => ({ name, containerPort })),
    readinessProbe: { tcpSocket: { port: Object.values(ports).at(-1) }, periodSeconds: 1 },
    volumeMounts: [{ name: 'data', mountPath: '/data', subPathExpr: '$(POD_NAMESPACE)/$(POD_NAME)' }, ...mounts],
  };
}

export const hostData = { name: 'data', hostPath: { path: DATA, type: 'DirectoryOrCreate' } };

export function statefulSet(role, replicas, pod, spec = {}) {
  const labels = { ...RELEASE, app: 'kafka', role };
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name: `kafka-${role}`, labels: RELEASE },
    spec: {
      replicas,
      serviceName: 'kafka',
      podManagementPolicy: 'Parallel',
      updateStrategy: { type: 'OnDelete' },
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: pod },
      ...spec,
    },
  };
}

export const DOMAIN = 'kafka.$POD_NAMESPACE.svc.cluster.local';
export const quorumOf = (count) => ({
  'controller.listener.names': 'CONTROLLER',
  'controller.quorum.voters': podsOf('kafka-controller', count).map((pod, id) => `${id + 10}@${pod}.${DOMAIN}:9093`),
});

/** Six brokers in three racks, each with a volume claim, a ConfigMap and a Secret; and one controller on an emptyDir. */
export async function createRacks({ keep = false, count = 6 } = {}) {
  const namespace = await createNamespace({ keep });
  const brokers = podsOf('kafka-broker', count);
  const shared = { ...quorumOf(1), 'listener.security.protocol.map': 'BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT' };
  const controller = kafkaContainer({
    settings: { ...shared, 'process.roles': 'controller', 'node.id': '1$N', listeners: 'CONTROLLER://:9093' },
    ports: { controller: 9093 },
  });
  const broker = kafkaContainer({
    settings: {
      ...shared,
      'process.roles': 'broker',
      'node.id': '10$N',
      'broker.rack': 'rack-$((N % 3))',
      listeners: 'BROKER://:9092',
      'advertised.listeners': `BROKER://$POD_NAME.${DOMAIN}:9092`,
      'inter.broker.listener.name': 'BROKER',
    },
    ports: { client: 9092 },
    mounts: ['config', 'tls'].map((name) => ({ name, mountPath: `/${name}` })),
  });
  // The lab has no provisioner.
  const size = { storage: '1Gi' };
  const volumes = brokers.map((pod) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: `${namespace.name}-${pod}` },
    spec: {
      capacity: size,
      accessModes: ['ReadWriteOnce'],
      hostPath: hostData.hostPath,
      claimRef: { namespace: namespace.name, name: `data-${pod}` },
    },
  }));
  const mounted = [
    { name: 'config', configMap: { name: 'config' } },
    { name: 'tls', secret: { secretName: 'tls' } },
  ];
  await namespace.apply(
    asList(
      ...volumes,
      headless('kafka', { app: 'kafka' }),
      configMap('config', { 'server.properties': 'one' }),
      secret('tls', { 'tls.crt': 'one', 'ca.crt': 'one' }),
      statefulSet('controller', 1, { containers: [controller], volumes: [{ name: 'data', emptyDir: {} }] }),
      statefulSet(
        'broker',
        count,
        { containers: [broker], volumes: mounted },
        {
          volumeClaimTemplates: [
            { metadata: { name: 'data' }, spec: { accessModes: ['ReadWriteOnce'], resources: { requests: size } } },
          ],
        },
      ),
    ),
  );
  return kafkaIn(namespace, { name: 'kafka-broker', brokers, firstId: 100, size: count + 1 }).started();
}

export const PASSWORDS = {
  admin: 'admin-s3cret',
  controller: 'controller-s3cret',
  scram: 'scram-s3cret',
  narrow: 'narrow-s3cret',
};

/**
 * Three OrderedReady controllers with a login of their own, and three brokers with a sidecar and ACLs. Brokers take
 * SCRAM over TLS on 9092, PLAIN on 9094 and client certificates on 9095.
 */
export async function createSecured({ keep = false } = {}) {
  const namespace = await createNamespace({ keep });
  // Nobody is given the root above this CA.
  const [ca, stranger] = [await createCa(await createCa()), await createCa()];
  const node = await ca.issue('node', `*.kafka.${namespace.name}.svc.cluster.local`);
  const clientSecret = async (name, issuer) => {
    const { cert, key } = await issuer.issue('roller');
    return secret(name, { 'tls.crt': cert, 'tls.key': key, 'ca.crt': ca.cert });
  };
  const plain = (...users) =>
    `org.apache.kafka.common.security.plain.PlainLoginModule required username="${users[0]}" password="${PASSWORDS[users[0]]}" ${users.map((user) => `user_${user}="${PASSWORDS[user]}"`).join(' ')};`;
  const shared = {
    ...quorumOf(3),
    'listener.security.protocol.map':
      'CLIENT:SASL_SSL,INTERNAL:SASL_PLAINTEXT,MTLS:SSL,TEST:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT',
    'sasl.mechanism.controller.protocol': 'PLAIN',
    'listener.name.controller.sasl.enabled.mechanisms': 'PLAIN',
    'listener.name.controller.plain.sasl.jaas.config': plain('controller'),
    'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
    'super.users': 'User:ANONYMOUS;User:admin;User:controller;User:scram;User:CN=roller',
  };
  const controller = kafkaContainer({
    settings: { ...shared, 'process.roles': 'controller', 'node.id': '1$N', listeners: 'CONTROLLER://:9093' },
    ports: { controller: 9093 },
  });
  // A probe on the controller's own port would wait for a quorum, which OrderedReady never lets form.
  controller.readinessProbe = undefined;
  const listeners = { CLIENT: 9092, INTERNAL: 9094, MTLS: 9095, TEST: TEST_PORT };
  const addresses = (host) => Object.entries(listeners).map(([name, port]) => `${name}://${host}:${port}`);
  const broker = kafkaContainer({
    settings: {
      ...shared,
      'process.roles': 'broker',
      'node.id': '10$N',
      listeners: addresses(''),
      'advertised.listeners': addresses(`$POD_NAME.${DOMAIN}`),
      'inter.broker.listener.name': 'TEST',
      'listener.name.internal.sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256',
      'listener.name.internal.scram-sha-256.sasl.jaas.config':
        'org.apache.kafka.common.security.scram.ScramLoginModule required;',
      'listener.name.internal.plain.sasl.jaas.config': plain('admin', 'narrow'),
      'listener.name.client.sasl.enabled.mechanisms': 'SCRAM-SHA-512',
      'listener.name.client.scram-sha-512.sasl.jaas.config':
        'org.apache.kafka.common.security.scram.ScramLoginModule required;',
      'listener.name.mtls.ssl.client.auth': 'required',
      ...pemStores('/tls/node.pem', '/tls/ca.crt'),
    },
    ports: { client: 9092, mtls: 9095, interbroker: 9094 },
    mounts: [{ name: 'tls', mountPath: '/tls' }],
  });
  // Bitnami's chart names the brokers' own login in this way, though in an init container.
  broker.env.push(
    { name: 'KAFKA_INTER_BROKER_USER', value: 'admin' },
    { name: 'KAFKA_INTER_BROKER_PASSWORD_FILE', value: '/secrets/admin' },
  );
  broker.volumeMounts.push({ name: 'sasl', mountPath: '/secrets' });
  const sidecar = {
    name: 'jmx-exporter',
    image: 'registry.lab/busybox:1',
    command: ['sh', '-c', 'trap exit TERM; httpd -f -p 5556 & wait'],
    ports: [{ name: 'metrics', containerPort: 5556 }],
  };
  const controllers = statefulSet(
    'controller',
    3,
    { containers: [controller], volumes: [hostData] },
    { podManagementPolicy: 'OrderedReady' },
  );
  await namespace.apply(
    asList(
      headless('kafka', { app: 'kafka' }),
      secret('node', { 'node.pem': node.key + node.cert, 'ca.crt': ca.cert }),
      // As Windows saves text, and as `echo` ends it.
      secret('ca', { 'ca.crt': `\uFEFF${ca.cert.replaceAll('\n', '\r\n')}`, other: stranger.cert }),
      secret('scram', { password: `${PASSWORDS.scram}\n` }),
      secret('passwords', PASSWORDS),
      await clientSecret('roller', ca),
      await clientSecret('impostor', stranger),
      controllers,
      statefulSet('broker', 3, {
        containers: [sidecar, broker],
        volumes: [
          hostData,
          { name: 'tls', secret: { secretName: 'node' } },
          { name: 'sasl', projected: { sources: [{ secret: { name: 'passwords' } }] } },
        ],
      }),
    ),
  );

  const kafka = await kafkaIn(namespace, {
    brokers: podsOf('kafka-broker', 3),
    firstId: 100,
    port: TEST_PORT,
    size: 6,
  }).started();
  const [salt, iterations] = [randomBytes(16), 4096];
  const user = {
    name: 'scram',
    mechanism: 2,
    iterations,
    salt,
    saltedPassword: pbkdf2Sync(PASSWORDS.scram, salt, iterations, 64, 'sha512'),
  };
  await kafka.ask('kafka-broker-0', alterUserScramCredentialsV0.api, [], [user]);
  return Object.assign(kafka, {
    controllers,
    podOf: (id) => (id < 100 ? `kafka-controller-${id - 10}` : `kafka-broker-${id - 100}`),
  });
}

export function pemStores(keystore, truststore) {
  return {
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.location': keystore,
    'ssl.truststore.type': 'PEM',
    'ssl.truststore.location': truststore,
  };
}
