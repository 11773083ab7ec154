import { fileOf } from '../support/declared.ts';
import { ownerDocument, rule, topicDocument } from '../support/entities.ts';
import { applyUndisturbed, ended, times } from './declared.ts';
import { useCluster } from './entities.ts';
import { sweep } from './harness.ts';

const cluster = useCluster();

sweep('kafka apply of topics and users', {
  async prepare(pawl) {
    const { namespace, name, live, logsIn, subject } = await cluster(pawl);
    const [old, fresh] = [`${name}-old`, `${name}-new`];
    const allowing = (topic) => ({ authorization: { type: 'simple', acls: [rule('topic', topic, 'Read')] } });
    const before = [
      topicDocument(old, { config: { 'segment.ms': 100_000 } }),
      ownerDocument(old, 'tls', { ...allowing('before'), quotas: { producerByteRate: 1 } }),
    ];
    await applyUndisturbed(namespace, fileOf(before));
    const after = [
      topicDocument(old, { partitions: 2, config: { 'max.message.bytes': 5000 } }),
      topicDocument(fresh, { partitions: 3 }),
      ownerDocument(old, undefined, allowing('after')),
      ownerDocument(fresh, undefined, { ...allowing('after'), quotas: { consumerByteRate: 2 } }),
    ];
    const topic = async (each) => ({ ...(await live.topic(each)), id: undefined });
    return subject(['kafka', 'apply', '-f', fileOf(after)], async () => ({
      topics: [await topic(old), await topic(fresh)],
      users: await Promise.all([`CN=${old}`, old, fresh].map(live.user)),
      logins: [await logsIn(old), await logsIn(fresh)],
    }));
  },
  // Each Secret is written once in every run, and so no crash changes a password.
  writes: ['POST leases', ...times('PUT configmaps', 4), 'PUT secrets', 'POST secrets', 'DELETE leases'],
  // The password is stored, and Kafka does not have it.
  pivot: 'POST secrets',
  renewalsAfter: ['PUT configmaps', 'POST secrets', 'PUT configmaps #3'],
  undisturbed: {
    endState: {
      topics: [
        { partitions: 2, options: { 'max.message.bytes': '5000' } },
        { partitions: 3, options: {} },
      ],
      users: [
        { acls: [], hasPassword: false },
        { acls: ['after 3'], hasPassword: true },
        { acls: ['after 3'], quotas: { consumer_byte_rate: 2 }, hasPassword: true },
      ],
      logins: [true, true],
      deleted: [],
      ...ended,
    },
  },
});
