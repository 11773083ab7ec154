import { jest } from '@jest/globals';
import { converting, keepWriting, UNHARMED } from '../support/conversion.ts';
import { call } from '../support/kube.ts';
import { crdPath, SCENARIO_TIMEOUT_MS, STUCK, useServer } from '../support/olm.ts';
import { sweep } from './harness.ts';

const HELPERS = ['configmaps', 'services', 'deployments'];
const OLM = ['catalogsources', 'operatorgroups', 'subscriptions'];
const each = (method, plurals, suffix = '') => plurals.map((plural) => `${method} ${plural}${suffix}`);

jest.setTimeout(SCENARIO_TIMEOUT_MS);
const open = useServer();

/** What is in the scenario's namespace, without the names and hashes that differ from run to run. */
async function stateOf(t) {
  const describe = ({ metadata, spec, data }) => ({
    name: metadata.name,
    owners: (metadata.ownerReferences ?? []).map(({ kind, name }) => `${kind}/${name}`),
    ...(metadata.labels?.['app.kubernetes.io/managed-by'] === 'pawl' && {
      spec: { ...spec, clusterIP: '', clusterIPs: [] },
      annotations: metadata.annotations,
      channel: data?.['catalog.json'].split('\n')[1],
    }),
  });
  const lists = await Promise.all([...HELPERS, ...OLM].map(t.namespace.list));
  const [source] = await t.namespace.list('catalogsources');
  const state = {
    objects: lists.map((list) => list.map(describe).toSorted((a, b) => a.owners.join().localeCompare(b.owners.join()))),
    served: (await t.servers()).map(({ metadata }) => source.spec.address.startsWith(metadata.name)),
    csvs: (await t.csvs()).map(({ spec, status }) => `${spec.version} ${status.phase}`),
    crd: (await call('GET', crdPath(t.name))) !== undefined,
    widgets: (await call('GET', t.widgets(t.name)))?.items.length,
    leases: await t.namespace.names('leases'),
  };
  const text = JSON.stringify(state).replaceAll(t.namespace.name, 'NAMESPACE').replaceAll(t.name, 'PACKAGE');
  return JSON.parse(text.replace(/[0-9a-f]{10,}|(?<=-sub-)[0-9a-f]{5}/g, 'HASH'));
}

/** `setUp` returns the command to disturb. */
function sweepCommand(name, { setUp, effective, exitCode = 0, racing = [], endState, ...faults }) {
  async function prepare(pawl) {
    const t = await open();
    const args = await setUp(t);
    return {
      exitCode,
      // OLM may give an orphaned OperatorCondition its owner back, and Kubernetes then deletes it.
      racing: ['DELETE operatorconditions', ...racing],
      pawl,
      args,
      leases: () => t.namespace.names('leases'),
      async endState() {
        if (endState.csvs.length === 0) await t.emptied();
        const operations = await pawl.operations();
        const endings = operations.map(
          ({ state, failure }) =>
            failure?.nextStep.replaceAll(t.name, 'PACKAGE').replace(t.namespace.name, 'NAMESPACE') ?? state,
        );
        await t.client?.written();
        return { ...(await stateOf(t)), endings, widget: await t.client?.look() };
      },
      remove: t.remove,
    };
  }
  sweep(name, {
    ...faults,
    prepare,
    sideBySide: true,
    writes: ['POST leases', ...effective, 'DELETE leases'],
    undisturbed: { endState: { leases: [], ...endState } },
  });
}

async function installFirst(t) {
  await t.ok(t.install(await t.push()));
  await t.createWidget(t.name, { name: 'kept' });
}

const INSTALL = [...each('POST', [...HELPERS, ...OLM]), ...each('PATCH', HELPERS), 'PATCH installplans'];
const UPGRADE = [...each('POST', HELPERS), 'PATCH catalogsources', ...each('PATCH', HELPERS), 'PATCH installplans'];
const CLEANUP = each('DELETE', [...OLM, 'customresourcedefinitions', 'clusterserviceversions']);
const running = (version) => ({ csvs: [`${version} Succeeded`], served: [true, true, true], crd: true });
const NOTHING = { csvs: [], served: [], crd: false };

sweepCommand('rollback of an upgrade', {
  async setUp(t) {
    await installFirst(t);
    return t.upgrade(await t.push({ version: '2.0.0', ...STUCK }), '--rollback-on-failure');
  },
  effective: [
    ...UPGRADE,
    ...UPGRADE.map((write) => `${write} #2`),
    'PATCH catalogsources #3',
    ...each('DELETE', ['subscriptions', 'clusterserviceversions']),
    'DELETE clusterserviceversions #2',
    'POST subscriptions',
    ...each('DELETE', HELPERS),
    ...each('DELETE', HELPERS, ' #2'),
  ],
  renewalsAfter: [
    'PATCH installplans',
    'DELETE subscriptions',
    'DELETE clusterserviceversions #2',
    'POST subscriptions',
  ],
  pivot: 'DELETE clusterserviceversions',
  exitCode: 1,
  endState: { ...running('1.0.0'), widgets: 1, endings: ['It was rolled back to PACKAGE.v1.0.0. Correct the bundle'] },
});

sweepCommand('reinstall under a conversion webhook', {
  async setUp(t) {
    await t.ok(t.install(await t.push(converting(t.name))));
    t.client = await keepWriting(t);
    return t.install(await t.push(converting(t.name, { build: 2 })));
  },
  effective: [
    ...UPGRADE,
    'PATCH catalogsources #2',
    'DELETE subscriptions',
    'PATCH clusterserviceversions',
    'DELETE clusterserviceversions',
    'POST subscriptions',
    ...each('DELETE', HELPERS),
  ],
  // The CSV is sent back only if OLM has run its plan twice.
  racing: ['PATCH status'],
  renewalsAfter: ['DELETE subscriptions', 'DELETE clusterserviceversions'],
  pivot: 'DELETE clusterserviceversions',
  endState: { ...running('1.0.0'), widget: UNHARMED, endings: ['SUCCEEDED'] },
});

sweepCommand('run bundle-upgrade', {
  async setUp(t) {
    await installFirst(t);
    return t.upgrade(await t.push({ version: '2.0.0' }));
  },
  effective: [...UPGRADE, ...each('DELETE', HELPERS)],
  renewalsAfter: ['POST deployments', 'PATCH catalogsources', 'PATCH installplans'],
  pivot: 'PATCH installplans',
  endState: { ...running('2.0.0'), widgets: 1, endings: ['SUCCEEDED'] },
});

sweepCommand('rollback of an install', {
  setUp: async (t) => t.install(await t.push(STUCK), '--rollback-on-failure'),
  effective: [...INSTALL, ...CLEANUP],
  renewalsAfter: ['PATCH installplans', 'DELETE subscriptions'],
  pivot: 'DELETE subscriptions',
  exitCode: 1,
  endState: {
    ...NOTHING,
    endings: [
      "The install was rolled back, leaving operator/PACKAGE.NAMESPACE: OLM's record of the install. Correct the bundle",
    ],
  },
});

sweepCommand('cleanup', {
  async setUp(t) {
    await installFirst(t);
    return t.cleanup(t.name);
  },
  effective: CLEANUP,
  renewalsAfter: [
    'POST leases',
    ...each('DELETE', ['subscriptions', 'customresourcedefinitions', 'clusterserviceversions']),
  ],
  pivot: 'DELETE customresourcedefinitions',
  endState: { ...NOTHING, endings: ['SUCCEEDED'] },
});

sweepCommand('run bundle', {
  setUp: async (t) => t.install(await t.push()),
  effective: INSTALL,
  renewalsAfter: [
    ...each('POST', ['leases', ...HELPERS, 'operatorgroups', 'subscriptions']),
    ...each('PATCH', ['deployments', 'installplans']),
  ],
  pivot: 'PATCH installplans',
  endState: { ...running('1.0.0'), endings: ['SUCCEEDED'] },
});
