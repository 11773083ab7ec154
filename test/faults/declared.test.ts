// One node makes every kind of write that a larger cluster does, in a third of the time.
import { afterAll } from '@jest/globals';
import { describeConfigsV4 } from '@platformatic/kafka';
import { documentsOf, fileOf, inventory, namespaceWithStorage, shopIn } from '../support/declared.ts';
import { watchDeletions } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { installPodSetCrd } from '../support/podsets.ts';
import { sweep } from './harness.ts';

const POD = 'shop-main-0';
const times = (label, count) =>
  Array.from({ length: count }, (_, index) => (index === 0 ? label : `${label} #${index + 1}`));

function documents(edit = {}) {
  const given = documentsOf(1);
  // Alone, a node has no controller left to shut down with.
  Object.assign(given.kafka.spec.kafka, { template: { pod: { terminationGracePeriodSeconds: 3 } }, ...edit });
  return fileOf(given);
}

async function subject(pawl, namespace, args, more = async () => ({})) {
  const deletions = await watchDeletions(namespace);
  return {
    pawl,
    args: [...args, '-n', namespace.name],
    leases: () => namespace.names('leases'),
    endState: async () => ({
      objects: Object.keys(await inventory(namespace)).length,
      deleted: deletions(),
      leases: await namespace.names('leases'),
      operations: (await pawl.operations()).map(({ state }) => state),
      ...(await more()),
    }),
  };
}

async function applyUndisturbed(namespace) {
  const { code, stderr } = await installation().run(['kafka', 'apply', '-f', documents(), '-n', namespace.name]);
  if (code !== 0) throw new Error(stderr);
}

const statusIn = (namespace) => async () => ({
  status: (await namespace.get('podsets', 'shop-main')).status.currentPods,
});
const ended = { leases: [], operations: ['SUCCEEDED'] };

sweep('[extended] kafka apply of a new cluster', {
  async prepare(pawl) {
    await installPodSetCrd();
    const namespace = await namespaceWithStorage();
    return {
      ...(await subject(pawl, namespace, ['kafka', 'apply', '-f', documents()], statusIn(namespace))),
      remove: namespace.remove,
    };
  },
  writes: [
    'POST leases',
    'POST configmaps',
    ...times('POST secrets', 4),
    ...times('PATCH services', 2),
    ...['configmaps', 'persistentvolumeclaims', 'poddisruptionbudgets', 'podsets'].map((plural) => `PATCH ${plural}`),
    'POST pods',
    'PUT configmaps',
    'DELETE leases',
  ],
  pivot: 'POST secrets',
  renewalsAfter: ['POST configmaps', 'POST pods'],
  undisturbed: { endState: { objects: 12, deleted: [], status: 1, ...ended } },
  // The CA's key is stored, and its certificate is not.
  always: [{ write: 'POST secrets', kind: 'killed after' }],
});

let standing;
let round = 0;
afterAll(() => standing?.remove());

sweep('kafka apply of a change', {
  async prepare(pawl) {
    if (!standing) await applyUndisturbed((standing = await namespaceWithStorage()));
    const wanted = { 'log.retention.ms': String(1_000_000 + ++round), 'num.partitions': String(1 + round) };
    const file = documents({ config: { ...documentsOf(1).kafka.spec.kafka.config, ...wanted } });
    const args = ['kafka', 'apply', '-f', file, '--allow-quorum-loss', '--settle', '0'];
    return subject(pawl, standing, args, async () => {
      const resource = { resourceType: 4, resourceName: '0', configurationKeys: Object.keys(wanted) };
      const { results } = await shopIn(standing, 1).ask(POD, describeConfigsV4.api, [resource], false, false);
      return { taken: results[0].configs.filter(({ name, value }) => wanted[name] === value).length };
    });
  },
  writes: [
    'POST leases',
    'PATCH configmaps',
    'PATCH podsets',
    `PATCH pods/${POD} (options)`,
    `PATCH pods/${POD}`,
    `DELETE pods/${POD}`,
    'POST events',
    'POST pods',
    `PATCH pods/${POD} (record)`,
    'DELETE leases',
  ],
  pivot: `DELETE pods/${POD}`,
  renewalsAfter: ['PATCH podsets', `DELETE pods/${POD}`],
  undisturbed: { endState: { deleted: [POD], taken: 2, ...ended } },
  always: [{ write: `DELETE pods/${POD}`, kind: 'killed after' }],
});

sweep('[extended] kafka delete', {
  async prepare(pawl) {
    const namespace = await namespaceWithStorage();
    await applyUndisturbed(namespace);
    return {
      ...(await subject(pawl, namespace, ['kafka', 'delete', 'shop', '--delete-data'])),
      racing: `DELETE pods/${POD}`,
      remove: namespace.remove,
    };
  },
  writes: [
    'POST leases',
    'DELETE podsets',
    ...times('DELETE services', 2),
    'DELETE poddisruptionbudgets',
    'DELETE persistentvolumeclaims',
    ...times('DELETE secrets', 4),
    ...times('DELETE configmaps', 2),
    'DELETE leases',
  ],
  pivot: 'DELETE podsets',
  renewalsAfter: ['DELETE podsets'],
  undisturbed: { endState: { objects: 0, deleted: [POD], ...ended } },
  always: [],
  draws: 1,
});
