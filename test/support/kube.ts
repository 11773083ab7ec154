// The tests' own view of the lab, which shares no code with the client under test.
import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { Agent, request } from 'undici';
import { run, tempDir } from './process.ts';
import { later, until } from './wait.ts';

let lab;

/** The lab's API server. Refuses any other cluster, since the tests delete things. */
export function apiServer() {
  if (lab) return lab;
  const config = load(readFileSync(process.env.KUBECONFIG ?? '', 'utf8'));
  if (config.users[0].user.token !== 'lab-admin') throw new Error('these tests run only inside the lab: use npm test');
  const { server, 'certificate-authority': caFile } = config.clusters[0].cluster;
  const dispatcher = new Agent({ connect: { ca: readFileSync(caFile) }, bodyTimeout: 0 });
  return (lab = { server, caFile, dispatcher, authorization: 'Bearer lab-admin' });
}

export function send(method, path, { body, headers = {}, signal, server = apiServer().server } = {}) {
  const { dispatcher, authorization } = apiServer();
  return request(server + path, { method, body, signal, dispatcher, headers: { authorization, ...headers } });
}

/** The parsed answer, or undefined for 404. */
export async function call(method, path, body, server) {
  const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
  const response = await send(method, path, {
    body: body && JSON.stringify(body),
    headers: { 'content-type': type },
    server,
  });
  const text = await response.body.text();
  if (response.statusCode === 404) return undefined;
  if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${text}`);
  return JSON.parse(text);
}

const OLM = 'apis/operators.coreos.com';
const GROUPS = {
  deployments: 'apis/apps/v1',
  statefulsets: 'apis/apps/v1',
  leases: 'apis/coordination.k8s.io/v1',
  ingresses: 'apis/networking.k8s.io/v1',
  networkpolicies: 'apis/networking.k8s.io/v1',
  poddisruptionbudgets: 'apis/policy/v1',
  podsets: 'apis/pawl.dev/v1alpha1',
  'kafkas.pawl.dev': 'apis/pawl.dev/v1alpha1',
  'kafkanodepools.pawl.dev': 'apis/pawl.dev/v1alpha1',
  'kafkatopics.pawl.dev': 'apis/pawl.dev/v1alpha1',
  'kafkausers.pawl.dev': 'apis/pawl.dev/v1alpha1',
  endpointslices: 'apis/discovery.k8s.io/v1',
  kafkas: 'apis/kafka.strimzi.io/v1',
  kafkarebalances: 'apis/kafka.strimzi.io/v1',
  strimzipodsets: 'apis/core.strimzi.io/v1',
  operatorgroups: `${OLM}/v1`,
  catalogsources: `${OLM}/v1alpha1`,
  subscriptions: `${OLM}/v1alpha1`,
  installplans: `${OLM}/v1alpha1`,
  clusterserviceversions: `${OLM}/v1alpha1`,
};

export function inNamespace(name) {
  const path = (plural, object = '') =>
    `/${GROUPS[plural] ?? 'api/v1'}/namespaces/${name}/${plural.split('.')[0]}${object && `/${object}`}`;
  const list = async (plural) => (await call('GET', path(plural))).items;
  return {
    name,
    path,
    list,
    names: async (plural) => (await list(plural)).map(({ metadata }) => metadata.name),
    get: (plural, object) => call('GET', path(plural, object)),
    create: (plural, object) => call('POST', path(plural), object),
    patch: (plural, object, patch) => call('PATCH', path(plural, object), patch),
    delete: (plural, object) => call('DELETE', path(plural, object)),
    apply: (yaml) => run('kubectl', ['apply', '-n', name, '-f', '-'], { input: yaml }),
    /** Frees the cores at once; Kubernetes would first let every broker shut down in order. */
    async remove() {
      for (const plural of ['subscriptions', 'clusterserviceversions', 'statefulsets', 'deployments'])
        await call('DELETE', path(plural));
      await call('DELETE', `${path('pods')}?gracePeriodSeconds=1`);
      await call('DELETE', `/api/v1/namespaces/${name}`);
    },
  };
}

/** A new namespace. Unless `keep` is set, it is removed after the test. */
export async function createNamespace({ labels = {}, keep = false } = {}) {
  const namespace = inNamespace(`t-${randomBytes(4).toString('hex')}`);
  await call('POST', '/api/v1/namespaces', { metadata: { name: namespace.name, labels } });
  if (!keep) later(() => namespace.remove());
  await until('the default service account', () => namespace.get('serviceaccounts', 'default'));
  return namespace;
}

/** From now on, lists the name of each pod that is deleted, once for every pod that had the name. */
export async function watchDeletions(namespace) {
  const { metadata } = await call('GET', namespace.path('pods'));
  const stop = new AbortController();
  const { body } = await send('GET', `${namespace.path('pods')}?watch=1&resourceVersion=${metadata.resourceVersion}`, {
    signal: stop.signal,
  });
  const deleted = new Map();
  let pending = '';
  body.setEncoding('utf8').on('error', () => {});
  body.on('data', (text) => {
    const lines = (pending + text).split('\n');
    pending = lines.pop();
    for (const { type, object } of lines.map((line) => JSON.parse(line))) {
      if (type === 'DELETED' || object.metadata.deletionTimestamp)
        deleted.set(object.metadata.uid, object.metadata.name);
    }
  });
  later(() => stop.abort());
  return () => [...deleted.values()];
}

/** Writes a kubeconfig whose one context, "lab", leads to `server`. */
export function kubeconfigFor(server, { token = 'lab-admin', caFile } = {}) {
  const path = join(tempDir(), 'kubeconfig');
  const config = {
    'current-context': 'lab',
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }],
    clusters: [{ name: 'lab', cluster: { server, 'certificate-authority': caFile } }],
    users: [{ name: 'lab', user: { token } }],
  };
  writeFileSync(path, JSON.stringify(config));
  return path;
}
