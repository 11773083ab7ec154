// Thousands of topics and users, beside Kafka's Java admin client. Each run has a new cluster of one node.
import { describeQuorumV1 } from '@platformatic/kafka';
import { connect } from '../src/index.ts';
import { fileOf, namespaceWithStorage, shopIn } from '../test/support/declared.ts';
import {
  addressOf,
  entitiesOf,
  rule,
  securedDocuments,
  topicDocument,
  userDocument,
} from '../test/support/entities.ts';
import { startJava } from '../test/support/java.ts';
import { installation } from '../test/support/pawl.ts';
import { compare, interleave, secondsOf } from './measure.ts';

const [TOPICS, USERS, AT_ONCE] = [2000, 500, 50];

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const topics = (count) =>
  times(count, (index) =>
    topicDocument(`topic-${index}`, { partitions: 1, replicas: 1, config: { 'retention.ms': 86_400_000 } }),
  );
/** The same as test/lab/clients/Baseline.java makes. */
const users = times(USERS, (index) =>
  userDocument(`user-${index}`, {
    authentication: { type: 'scram-sha-512' },
    authorization: { type: 'simple', acls: [rule('topic', `user-${index}`, 'Read', 'Write')] },
    quotas: { producerByteRate: 1e6 },
  }),
);

export async function entities({ runs = 5 }) {
  const pawl = installation();
  const api = connect((await pawl.serve()).grpc);
  const apply = async (namespace, items, fields = {}) => {
    const documents = JSON.stringify({ kind: 'List', items });
    return secondsOf(async () => {
      const { id } = await api.applyKafka({ namespace: namespace.name, documents, ...fields });
      for await (const { failure } of api.watchOperation({ id }, AbortSignal.timeout(600_000)))
        if (failure) throw new Error(failure.message);
    });
  };
  const onNewCluster = async (measure) => {
    const [namespace, documents] = [await namespaceWithStorage(), securedDocuments()];
    // A log's two index files would otherwise take 20 MB, and Kafka would write an empty record twice a second.
    Object.assign(documents.kafka.spec.kafka.config, {
      'log.index.size.max.bytes': 4096,
      'metadata.max.idle.interval.ms': 0,
    });
    const { failure } = await pawl.json(['kafka', 'apply', '-f', fileOf(documents), '-n', namespace.name]);
    if (failure) throw new Error(failure.message);
    return measure(namespace, entitiesOf(shopIn(namespace, 1))).finally(namespace.remove);
  };

  const { pawl: own, java } = await interleave(runs, {
    pawl: () =>
      onNewCluster(async (namespace, live) => {
        const items = [...topics(TOPICS), ...users];
        const first = await apply(namespace, items);
        if (!(await live.topic(`topic-${TOPICS - 1}`))) throw new Error('pawl has not made the last topic');
        const before = await marksOf(namespace, live);
        const second = await apply(namespace, items);
        const after = await marksOf(namespace, live);
        return { first, second, writes: after.filter((mark, index) => mark !== before[index]).length };
      }),
    java: () =>
      onNewCluster(async (namespace) => {
        const secrets = await secondsOf(async () => {
          for (let at = 0; at < USERS; at += AT_ONCE)
            await Promise.all(
              users.slice(at, at + AT_ONCE).map(({ metadata: { name } }) =>
                namespace.create('secrets', {
                  metadata: { name },
                  stringData: { password: name, 'sasl.jaas.config': name },
                }),
              ),
            );
        });
        const { stdout, stderr } = await startJava('Baseline', addressOf(namespace, 9092), TOPICS, USERS).ended;
        if (!(Number(stdout) > 0)) throw new Error(stderr);
        return { first: secrets + Number(stdout) };
      }),
  });
  let round = 0;
  const plans = await onNewCluster((namespace) => {
    // A text that was seen before would not be parsed again.
    const plan = (count) => async () => ({
      plan: await apply(namespace, [...topics(count - 1), topicDocument(`r${++round}`)], { dryRun: true }),
    });
    return interleave(runs, { few: plan(1000), many: plan(10_000) });
  });
  api.close();

  const changed = own.writes.reduce((sum, each) => sum + each);
  return [
    compare(`${TOPICS} topics and ${USERS} users`, {
      pawl: own.first,
      baseline: java.first,
      against: 'Java and the Secrets',
      target: 1.5,
    }),
    compare('a second apply', { pawl: own.second, baseline: own.first, against: 'the first' }),
    {
      missed: changed > 0,
      cells: [
        'what all second applies changed',
        `${changed} objects or logs`,
        '',
        '',
        changed > 0 ? 'none MISSED' : 'none met',
      ],
    },
    compare('planning 10,000 topics', {
      pawl: plans.many.plan,
      baseline: plans.few.plan,
      against: 'for 1,000',
      target: 12,
    }),
  ];
}

/** The end of Kafka's metadata log, and the version of every Secret and ConfigMap. */
async function marksOf(namespace, live) {
  const { topics } = await live.ask(describeQuorumV1, [
    { topicName: '__cluster_metadata', partitions: [{ partitionIndex: 0 }] },
  ]);
  const objects = [...(await namespace.list('secrets')), ...(await namespace.list('configmaps'))];
  return [topics[0].partitions[0].highWatermark, ...objects.map(({ metadata }) => metadata.resourceVersion)];
}
