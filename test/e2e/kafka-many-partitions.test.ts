import { expect, test } from '@jest/globals';
import { createTopicsV7 } from '@platformatic/kafka';
import { createKafka } from '../support/kafka.ts';
import { installation } from '../support/pawl.ts';
import { until } from '../support/wait.ts';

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
