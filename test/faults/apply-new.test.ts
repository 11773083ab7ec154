import { namespaceWithStorage } from '../support/declared.ts';
import { installPodSetCrd } from '../support/podsets.ts';
import { documents, ended, subject, times } from './declared.ts';
import { sweep } from './harness.ts';

const statusIn = (namespace) => async () => ({
  status: (await namespace.get('podsets', 'shop-main')).status.currentPods,
});

sweep('kafka apply of a new cluster', {
  async prepare(pawl) {
    await installPodSetCrd();
    const namespace = await namespaceWithStorage();
    return {
      ...(await subject(pawl, namespace, ['kafka', 'apply', '-f', documents()], statusIn(namespace))),
      remove: namespace.remove,
    };
  },
  writes: [
    'POST request leases',
    'POST leases',
    'POST configmaps',
    ...times('POST secrets', 4),
    ...times('PATCH services', 2),
    ...['configmaps', 'persistentvolumeclaims', 'poddisruptionbudgets', 'podsets'].map((plural) => `PATCH ${plural}`),
    'POST pods',
    ...times('PATCH persistentvolumes', 2),
    ...times('PUT configmaps', 2),
    'DELETE leases',
  ],
  pivot: 'POST secrets',
  renewalsAfter: ['POST configmaps', 'POST pods'],
  undisturbed: { endState: { objects: 12, deleted: [], status: 1, ...ended } },
  // The CA's key is stored, and its certificate is not.
});
