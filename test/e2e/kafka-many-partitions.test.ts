import { expect, test } from '@jest/globals';
import { createTopicsV7 } from '@platformatic/kafka';
import { documentsOf, fileOf, namespaceWithStorage, shopIn } from '../support/declared.ts';
import { entitiesOf, topicDocument } from '../support/entities.ts';
import { createKafka } from '../support/kafka.ts';
import { installation } from '../support/pawl.ts';
import { later, until } from '../support/wait.ts';

const [TOPICS, PARTITIONS] = [11, 920];

test('[extended] a broker that leads over 10,000 partitions gets them all back', async () => {
  const kafka = await createKafka({
    edit: (yaml) =>
      yaml
        .replace(
          /^( +)min.insync.replicas=2$/m,
          '$1min.insync.replicas=1\n$1log.index.size.max.bytes=1024\n$1broker.session.timeout.ms=30000\n$1controller.quorum.fetch.timeout.ms=20000',
        )
        .replace(/^( +)env:$/m, '$&\n$1  - { name: KAFKA_OPTS, value: -Xmx900m }'),
  });
  for (let number = 0; number < TOPICS; number++) {
    const assignments = Array.from({ length: PARTITIONS }, (_, partitionIndex) => ({
      partitionIndex,
      brokerIds: [101, partitionIndex % 2 ? 100 : 102],
    }));
    const topic = { name: `wide-${number}`, numPartitions: -1, replicationFactor: -1, assignments, configs: [] };
    const { topics } = await kafka.ask('kafka-0', createTopicsV7.api, [topic], 20_000, false);
    expect(topics[0].errorCode).toBe(0);
    await until(
      'the leader to know it',
      async () => (await kafka.partitions('kafka-1')).length > (number + 1) * PARTITIONS,
    );
  }
  await kafka.healthy();

  const { result, failure } = await installation().json([
    ...kafka.roll,
    '--pod',
    'kafka-1',
    '--settle',
    '0',
    '--grace-period',
    '120',
  ]);

  expect([failure, result.rollKafka.warnings]).toEqual([undefined, undefined]);
  expect((await kafka.partitions()).filter(({ leaderId }) => leaderId === 101).length).toBeGreaterThan(10_000);
}, 1_200_000);

test('[extended] one file of 10,000 topics is applied over gRPC, and a second apply changes nothing', async () => {
  const [namespace, documents, local] = [await namespaceWithStorage(), documentsOf(1), installation()];
  later(namespace.remove);
  documents.kafka.spec.kafka.config['log.index.size.max.bytes'] = 4096;
  // The lab's image has a small heap whatever jvmOptions say.
  documents.kafka.spec.kafka.template = { kafkaContainer: { env: [{ name: '_JAVA_OPTIONS', value: '-Xmx1500m' }] } };
  const pawl = installation({ PAWL_SERVER: (await local.serve()).grpc });
  const apply = (each) => pawl.json(['kafka', 'apply', '-f', fileOf(each), '-n', namespace.name]);
  const spec = { partitions: 1, replicas: 1, config: { 'retention.ms': 86_400_000 } };
  const topics = Array.from({ length: 10_000 }, (_, index) => topicDocument(`topic-${index}`, spec));
  await apply(documents);

  const { failure, result } = await apply(topics);

  expect([failure, result?.applyKafka.moreChanges]).toEqual([undefined, 9000]);
  const live = entitiesOf(shopIn(namespace, 1));
  for (const name of ['topic-0', 'topic-9999'])
    expect((await live.topic(name)).options).toEqual({ 'retention.ms': '86400000' });
  expect((await apply(topics)).result.applyKafka.changes).toBeUndefined();
});
