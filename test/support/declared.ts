// Clusters that "kafka apply" makes. The lab has no storage driver, so these tests stand in for one with local volumes.
import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeConfigsV4 } from '@platformatic/kafka';
import { dump } from 'js-yaml';
import { DAY_MS, issueLeaf } from '../../src/kafka/declared/x509.ts';
import { kafkaIn } from './kafka.ts';
import { call, createNamespace } from './kube.ts';
import { tempDir } from './process.ts';
import { later, sleep } from './wait.ts';

export const IMAGE = 'registry.lab/kafka:4.3.1';
const apiVersion = 'kafka.strimzi.io/v1';

export function poolDocument(name, spec = {}) {
  const storage = { type: 'jbod', volumes: [{ id: 0, type: 'persistent-claim', size: '1Gi', class: 'lab' }] };
  return {
    apiVersion,
    kind: 'KafkaNodePool',
    metadata: { name, labels: { 'strimzi.io/cluster': 'shop' } },
    spec: { replicas: 3, roles: ['controller', 'broker'], storage, ...spec },
  };
}

/** The cluster "shop": `kafka`, and one entry for each pool. Tests change it in place. */
export function documentsOf(replicas = 3) {
  const kafka = {
    image: IMAGE,
    listeners: [
      { name: 'plain', port: 9092, type: 'internal', tls: false },
      { name: 'tls', port: 9093, type: 'internal', tls: true },
    ],
    config: {
      'min.insync.replicas': Math.min(replicas, 2),
      'auto.leader.rebalance.enable': false,
      'broker.session.timeout.ms': 6000,
      'broker.heartbeat.interval.ms': 500,
    },
  };
  return {
    kafka: { apiVersion, kind: 'Kafka', metadata: { name: 'shop' }, spec: { kafka } },
    main: poolDocument('main', { replicas }),
  };
}

/** The same documents in pawl's own API group. */
export function asResources(documents) {
  return Object.fromEntries(
    Object.entries(documents).map(([key, document]) => [key, { ...document, apiVersion: 'pawl.dev/v1alpha1' }]),
  );
}

export function textOf(documents) {
  return Object.values(documents)
    .map((document) => dump(JSON.parse(JSON.stringify(document))))
    .join('---\n');
}

export function fileOf(documents) {
  const path = join(tempDir(), 'kafka.yaml');
  writeFileSync(path, textOf(documents));
  return path;
}

export const volumePath = ({ metadata }) => `/var/lib/kubelet/claims/${metadata.uid}`;

/** A namespace under the restricted Pod Security level, in which each claim of the class "lab" or of none gets a volume. */
export async function namespaceWithStorage(reclaimPolicy = 'Retain') {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  const namespace = await createNamespace({ keep: true, labels });
  const storageClass = { metadata: { name: 'lab' }, provisioner: 'lab.invalid/none', allowVolumeExpansion: true };
  await call('POST', '/apis/storage.k8s.io/v1/storageclasses', storageClass).catch((error) => {
    if (!error.message.includes('AlreadyExists')) throw error;
  });
  const served = new Set();
  let isRemoved = false;
  const provision = async () => {
    for (; !isRemoved; await sleep(300)) {
      for (const { metadata, spec } of await namespace.list('persistentvolumeclaims')) {
        if (served.has(metadata.uid) || spec.volumeName || (spec.storageClassName ?? 'lab') !== 'lab') continue;
        served.add(metadata.uid);
        const isReserved = ({ spec: { claimRef } }) =>
          claimRef?.namespace === namespace.name && claimRef.name === metadata.name && !claimRef.uid;
        if ((await call('GET', '/api/v1/persistentvolumes')).items.some(isReserved)) continue;
        mkdirSync(volumePath({ metadata }), { recursive: true });
        // The volumes share the machine's disk, but for a tiny one, which a test wants to be full.
        const [, megabytes] = /^(\d\d)Mi$/.exec(spec.resources.requests.storage) ?? [];
        if (megabytes)
          execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${megabytes}m`, 'tmpfs', volumePath({ metadata })]);
        await call('POST', '/api/v1/persistentvolumes', {
          metadata: { name: `pv-${metadata.uid}` },
          spec: {
            accessModes: spec.accessModes,
            capacity: spec.resources.requests,
            storageClassName: spec.storageClassName,
            persistentVolumeReclaimPolicy: reclaimPolicy,
            claimRef: { namespace: namespace.name, name: metadata.name, uid: metadata.uid },
            // Unlike a hostPath, this kind is given to the pod's fsGroup.
            local: { path: volumePath({ metadata }) },
            nodeAffinity: {
              required: {
                nodeSelectorTerms: [{ matchExpressions: [{ key: 'kubernetes.io/os', operator: 'Exists' }] }],
              },
            },
          },
        });
        // Or else the binder would notice only at its next pass, up to 15 s later.
        await namespace.patch('persistentvolumeclaims', metadata.name, { spec: { volumeName: `pv-${metadata.uid}` } });
      }
    }
  };
  const provisioning = provision();
  return {
    ...namespace,
    remove: async () => {
      isRemoved = true;
      await provisioning;
      await namespace.delete('podsets', '');
      await namespace.remove();
    },
  };
}

/** The tests' own connections to the pool "main", and by id to a node each of the pools "more" and "spare". */
export function shopIn(namespace, replicas = 3) {
  const brokers = Array.from({ length: replicas }, (_, id) => `shop-main-${id}`);
  const kafka = kafkaIn(namespace, { name: 'shop', service: 'shop-kafka-brokers', brokers, firstId: 0 });
  return Object.assign(kafka, {
    valuesOf: (name) =>
      Promise.all(
        brokers.map(async (pod, id) => {
          const resource = { resourceType: 4, resourceName: String(id), configurationKeys: [name] };
          return (await kafka.ask(pod, describeConfigsV4.api, [resource], false, false)).results[0].configs[0].value;
        }),
      ),
    podOf: (id) => brokers[id] ?? `shop-${id === replicas ? 'more' : 'spare'}-${id}`,
  });
}

/** The cluster "shop" with so many brokers and one controller apart from them. `resize` changes the number of brokers. */
export async function brokersApart(pawl, count, config = {}) {
  const [namespace, documents] = [await namespaceWithStorage(), documentsOf(count)];
  later(namespace.remove);
  Object.assign(documents.kafka.spec.kafka.config, config);
  documents.main.spec.roles = ['broker'];
  // Pools get their ids in the order of their names, so the controller is node 0.
  documents.controller = poolDocument('controller', { replicas: 1, roles: ['controller'] });
  const resize = async (replicas) => {
    documents.main.spec.replicas = replicas;
    const { code, stderr } = await pawl.run(['kafka', 'apply', '-f', fileOf(documents), '-n', namespace.name]);
    if (code !== 0) throw new Error(stderr);
    const brokers = Array.from({ length: replicas }, (_, index) => `shop-main-${index + 1}`);
    return Object.assign(
      kafkaIn(namespace, { name: 'shop', service: 'shop-kafka-brokers', brokers, firstId: 1, size: replicas + 1 }),
      { resize },
    );
  };
  return resize(count);
}

export const KINDS = [
  'podsets',
  'pods',
  'services',
  'ingresses',
  'networkpolicies',
  'configmaps',
  'secrets',
  'persistentvolumeclaims',
  'poddisruptionbudgets',
];

/** The UID of everything that pawl made, with what shows a change to it. */
export async function inventory(namespace) {
  const entries = await Promise.all(
    KINDS.map(async (plural) =>
      ((await call('GET', `${namespace.path(plural)}?labelSelector=pawl.dev/cluster`))?.items ?? []).map(
        ({ metadata, data, spec }) => [
          `${plural}/${metadata.name}`,
          { uid: metadata.uid, labels: metadata.labels, annotations: metadata.annotations, data, spec },
        ],
      ),
    ),
  );
  return Object.fromEntries(entries.flat());
}

export async function secretText(namespace, name, key) {
  return Buffer.from((await namespace.get('secrets', name)).data[key], 'base64').toString();
}

/** Stores certificates for the nodes and for pawl that were issued a day ago and end in `leftMs`. Returns that end. */
export async function shortenCertificates({ namespace, brokers }, leftMs) {
  const ca = {
    key: await secretText(namespace, 'shop-cluster-ca', 'ca.key'),
    certificate: await secretText(namespace, 'shop-cluster-ca-cert', 'ca.crt'),
  };
  const endMs = Date.now() + leftMs;
  for (const name of [...brokers, 'shop-admin-certs']) {
    const { subjectAltName = '' } = new X509Certificate(await secretText(namespace, name, 'tls.crt'));
    const hosts = subjectAltName.match(/(?<=DNS:)[^,]+/g) ?? [];
    const { certificate, key } = await issueLeaf(ca, 'short', hosts, 1, endMs - DAY_MS);
    await namespace.patch('secrets', name, { stringData: { 'tls.crt': certificate, 'tls.key': key } });
  }
  return endMs;
}
