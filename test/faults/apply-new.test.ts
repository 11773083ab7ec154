import { namespaceWithStorage } from '../support/declared.ts';
import { installPodSetCrd } from '../support/podsets.ts';
import { documents, ended, POD, subject, times } from './declared.ts';
import { sweep } from './harness.ts';

const listeners = [{ name: 'node', port: 9092, type: 'nodeport', tls: false }];

const statusIn = (namespace) => async () => ({
  status: (await namespace.get('podsets', 'shop-main')).status.currentPods,
});

sweep('kafka apply of a new cluster', {
  async prepare(pawl) {
    await installPodSetCrd();
    const namespace = await namespaceWithStorage();
    return {
      ...(await subject(pawl, namespace, ['kafka', 'apply', '-f', documents({ listeners })], statusIn(namespace))),
      remove: namespace.remove,
    };
  },
  writes: [
    'POST request leases',
    'POST leases',
    ...times('PATCH services', 2),
    'POST configmaps',
    ...times('POST secrets', 4),
    ...times('PATCH services', 4).slice(2),
    'PATCH networkpolicies',
    ...['configmaps', 'persistentvolumeclaims', 'poddisruptionbudgets', 'podsets'].map((plural) => `PATCH ${plural}`),
    'POST pods',
    `PATCH pods/${POD}`,
    ...times('PATCH persistentvolumes', 2),
    ...times('PUT configmaps', 3),
    'PATCH configmaps #2',
    'DELETE leases',
  ],
  pivot: 'POST secrets',
  renewalsAfter: ['POST configmaps', 'POST pods'],
  undisturbed: { endState: { objects: 15, deleted: [], status: 1, ...ended } },
  // The CA's key is stored, and its certificate is not.
});
