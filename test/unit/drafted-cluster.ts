// A declared cluster's objects, as Kubernetes would hold them after an apply.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { createScheme } from '../../src/clients/kube/apis/index.ts';
import { assignedIn, upkeepAt } from '../../src/kafka/declared/addresses.ts';
import { parseDeclaration } from '../../src/kafka/declared/declaration.ts';
import { nextLedger, nodesOf } from '../../src/kafka/declared/ledger.ts';
import { draftsOf, exposingObjectsOf } from '../../src/kafka/declared/objects.ts';
import { stampsOf } from '../../src/kafka/declared/secrets.ts';
import { documentsOf, textOf } from '../support/declared.ts';

const scheme = createScheme();
const VERSIONS = {
  Ingress: 'networking.k8s.io/v1',
  NetworkPolicy: 'networking.k8s.io/v1',
  PodDisruptionBudget: 'policy/v1',
  PodSet: 'pawl.dev/v1alpha1',
};
export const stored = (object) =>
  scheme.decode(JSON.parse(JSON.stringify({ apiVersion: VERSIONS[object.kind] ?? 'v1', ...object })));

export const listening = (type, configuration = {}, more = {}) => ({
  listeners: [{ name: 'out', port: 9094, type, tls: true, configuration, ...more }],
});
export const valueFrom = { configMapKeyRef: { name: 'files', key: 'file' } };
export const INGRESS = { bootstrap: { host: 'kafka.example.com' }, hostTemplate: '{nodePodName}.example.com' };

export function textWith(fields, edit = (_documents) => {}) {
  const documents = documentsOf(2);
  Object.assign(documents.kafka.spec.kafka, fields);
  edit(documents);
  return textOf(documents);
}

/** A cluster of two nodes, whose Services have what `assign` gives each of them. */
export function clusterOf(fields, assign = (_service, _index) => {}, files = {}) {
  const declaration = parseDeclaration(textWith(fields));
  const ledger = nextLedger(declaration, { clusterId: 'id', pools: [], retiring: [] });
  const bare = { declaration, namespace: 'ns', nodes: nodesOf(declaration, ledger) };
  const exposing = exposingObjectsOf(bare).map(stored);
  exposing.forEach(assign);
  const layout = { ...bare, assigned: assignedIn(exposing), files };
  const drafts = draftsOf(layout, ledger, () => stampsOf());
  const own = drafts.filter(({ metadata }) => !metadata.labels['pawl.dev/listener']).map(stored);
  const pods = drafts.at(-1).spec.pods.map((pod) => stored({ ...pod, kind: 'Pod' }));
  const present = [...exposing, ...own, ...pods];
  const get = (kind, name) => present.find((each) => each.kind === kind && each.metadata.name === name);
  const option = (name, id = 0) =>
    fileReadBy(pods[id], get('ConfigMap', `shop-main-${id}`))
      .split('\n')
      .find((line) => line.startsWith(`${name}=`))
      ?.slice(name.length + 1);
  return { declaration, ledger: { ...ledger, upkeep: upkeepAt(layout) }, layout, drafts, present, pods, get, option };
}

export const balanced = (service, index) => (service.status.loadBalancer.ingress = [{ ip: `192.0.2.${index + 1}` }]);

/** Runs the lines of a pod's start script that prepare Kafka's file, and returns the file that Kafka is then given. */
export function fileReadBy(pod, configMap) {
  const script = pod.spec.containers[0].command[2];
  const [, file] = /kafka-server-start\.sh (\S+)/.exec(script);
  const lines = script.split('\n').filter((line) => line.includes('/tmp/server.properties') && !line.includes('/opt/'));
  const directory = mkdtempSync(`${tmpdir()}/pawl-`);
  const local = [...lines, `cat ${file}`]
    .join('\n')
    .replace(/\/(tmp|etc\/pawl\/config)\/server\.properties/g, (_, place) => (place === 'tmp' ? 'copy' : 'given'));
  try {
    writeFileSync(`${directory}/given`, configMap.data['server.properties']);
    return execFileSync('sh', ['-ec', local], { cwd: directory, encoding: 'utf8' });
  } finally {
    rmSync(directory, { recursive: true });
  }
}
