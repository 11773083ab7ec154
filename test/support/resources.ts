// A cluster's custom resources, handled with kubectl, and the leaders that look after its namespace.
import { fileURLToPath } from 'node:url';
import { asResources, textOf } from './declared.ts';
import { createNamespace } from './kube.ts';
import { installation } from './pawl.ts';
import { run } from './process.ts';
import { until } from './wait.ts';

export const [KAFKAS, POOLS] = ['kafkas.pawl.dev', 'kafkanodepools.pawl.dev'];
const CRDS = fileURLToPath(new URL('../../deploy/crds', import.meta.url));

/** One test deletes the CRDs of topics and users, so only those in its file may ask for them. */
export async function installResourceCrds(...more) {
  const files = [KAFKAS, POOLS, ...more].flatMap((name) => ['-f', `${CRDS}/${name.split('.')[0]}.yaml`]);
  await run('kubectl', ['apply', '--server-side', '--force-conflicts', ...files]);
  await run('kubectl', ['wait', '--for', 'condition=Established', ...files]);
}

/** `lead` starts a server and waits until it leads. Its Lease is elsewhere, so that a test may delete the namespace. */
export async function leadersOf(namespace) {
  const [home, pawl] = [await createNamespace(), installation()];
  const lead = async (...flags) => {
    const server = await pawl.serve(['-n', home.name, '--watch-namespace', namespace.name, ...flags]);
    await server.says(/became the leader/);
    return server;
  };
  return { pawl, lead };
}

export function resourcesIn(namespace) {
  const kubectl = (...args) => run('kubectl', ['-n', namespace.name, ...args]);
  const resources = {
    kubectl,
    apply: (documents) => namespace.apply(textOf(asResources(documents))),
    annotate: (annotations) => namespace.patch(KAFKAS, 'shop', { metadata: { annotations } }),
    status: async () => (await namespace.get(KAFKAS, 'shop')).status,
    /** Waits until the status is about the present spec and `wanted` holds. It gets each condition by its type too. */
    async until(wanted) {
      let last;
      return until(
        () => `${String(wanted)} in ${JSON.stringify(last)}`,
        async () => {
          const { metadata, status } = await namespace.get(KAFKAS, 'shop');
          last = status;
          const seen = { ...status, ...Object.fromEntries(status.conditions.map((each) => [each.type, each])) };
          return status.observedGeneration === metadata.generation && wanted(seen) && seen;
        },
        { intervalMs: 200, timeoutMs: 360_000 },
      );
    },
    /** With `after`, only an apply that is later than the one with this id counts. */
    ready: (after) => resources.until(({ Ready, operation }) => Ready.status === 'True' && operation.id !== after),
    stalled: async (words) =>
      (await resources.until(({ Stalled }) => Stalled.status === 'True' && Stalled.message.includes(words))).Stalled,
    events: async () =>
      (await namespace.list('events')).filter(({ involvedObject }) => involvedObject.kind === 'Kafka'),
  };
  return resources;
}
