import { beforeAll } from '@jest/globals';
import { pushBundle } from '../support/bundle.ts';
import { createNamespace } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { sweep } from './harness.ts';

const HELPERS = ['configmaps', 'services', 'deployments'];
const CREATED = [...HELPERS, 'catalogsources', 'operatorgroups', 'subscriptions'];

let bundle;
beforeAll(async () => {
  bundle = await pushBundle();
});

async function prepare() {
  const namespace = await createNamespace();
  const pawl = installation();
  const describe = ({ metadata, spec, data }) => {
    // Kubernetes picks the address, and OLM hashes the namespace into its Deployment.
    const content =
      metadata.labels?.['app.kubernetes.io/managed-by'] === 'pawl'
        ? { ...spec, clusterIP: '', clusterIPs: [], data }
        : undefined;
    const owners = (metadata.ownerReferences ?? []).map(({ kind, name }) => `${kind}/${name}`);
    return JSON.parse(JSON.stringify({ name: metadata.name, owners, content }).replaceAll(namespace.name, 'NAMESPACE'));
  };
  return {
    start: (kubeconfig) =>
      pawl.start(['run', 'bundle', bundle.image, '-n', namespace.name, '--kubeconfig', kubeconfig]),
    endState: async () => ({
      objects: await Promise.all(CREATED.map(async (plural) => (await namespace.list(plural)).map(describe))),
      plans: (await namespace.list('installplans')).map(({ status }) => status.phase),
      csvs: (await namespace.list('clusterserviceversions')).map(({ status }) => status.phase),
      leases: await namespace.names('leases'),
      operations: (await pawl.json(['ops', 'list'])).operations.map(({ state }) => state),
    }),
  };
}

const effective = [
  ...CREATED.map((plural) => `POST ${plural}`),
  ...HELPERS.map((plural) => `PATCH ${plural}`),
  'PATCH installplans',
];

sweep('run bundle', {
  prepare,
  writes: ['POST leases', ...effective, 'DELETE leases'],
  renewalsAfter: [
    'POST leases',
    'POST configmaps',
    'POST services',
    'POST deployments',
    'PATCH deployments',
    'POST operatorgroups',
    'POST subscriptions',
    'PATCH installplans',
  ],
  always: [{ write: 'POST catalogsources', kind: 'killed after' }],
  undisturbed: {
    effectiveWrites: Object.fromEntries(effective.map((label) => [label, 1])),
    endState: { plans: ['Complete'], csvs: ['Succeeded'], leases: [], operations: ['SUCCEEDED'] },
  },
});
