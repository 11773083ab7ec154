import { fileOf } from '../support/declared.ts';
import { NO_USER, ownerDocument, topicDocument } from '../support/entities.ts';
import { applyUndisturbed, ended, times } from './declared.ts';
import { useCluster } from './entities.ts';
import { sweep } from './harness.ts';

const cluster = useCluster();

sweep('kafka delete-topic', {
  async prepare(pawl) {
    const { namespace, name, live, subject } = await cluster(pawl);
    await applyUndisturbed(namespace, fileOf([topicDocument(name)]));
    return subject(['kafka', 'delete-topic', 'shop', name], async () => ({
      exist: [Boolean(await live.topic(name)), Boolean(await live.topic('first'))],
    }));
  },
  writes: ['POST leases', 'PUT configmaps', 'DELETE leases'],
  pivot: 'PUT configmaps',
  renewalsAfter: ['POST leases'],
  undisturbed: { endState: { exist: [false, true], ...ended } },
});

sweep('kafka delete-user', {
  async prepare(pawl) {
    const { namespace, name, live, subject } = await cluster(pawl);
    await applyUndisturbed(namespace, fileOf([ownerDocument(name, undefined, { quotas: { producerByteRate: 1 } })]));
    return subject(['kafka', 'delete-user', 'shop', name], async () => ({
      user: await live.user(name),
      hasSecret: Boolean(await namespace.get('secrets', name)),
    }));
  },
  writes: ['POST leases', ...times('PUT configmaps', 2), 'DELETE secrets', 'DELETE leases'],
  pivot: 'DELETE secrets',
  renewalsAfter: ['PUT configmaps'],
  undisturbed: { endState: { user: NO_USER, hasSecret: false, ...ended } },
});
