import { namespaceWithStorage } from '../support/declared.ts';
import { applyUndisturbed, ended, POD, subject, times } from './declared.ts';
import { sweep } from './harness.ts';

sweep('kafka delete', {
  async prepare(pawl) {
    const namespace = await namespaceWithStorage();
    await applyUndisturbed(namespace);
    return {
      ...(await subject(pawl, namespace, ['kafka', 'delete', 'shop', '--delete-data'])),
      racing: [`DELETE pods/${POD}`],
      remove: namespace.remove,
    };
  },
  writes: [
    'PUT request leases',
    'POST leases',
    'DELETE podsets',
    'PATCH persistentvolumes',
    ...times('DELETE services', 2),
    'DELETE networkpolicies',
    'DELETE poddisruptionbudgets',
    'DELETE persistentvolumeclaims',
    ...times('DELETE secrets', 4),
    ...times('DELETE configmaps', 2),
    'DELETE leases',
  ],
  pivot: 'DELETE podsets',
  renewalsAfter: ['DELETE podsets'],
  undisturbed: { endState: { objects: 0, deleted: [POD], ...ended } },
});
