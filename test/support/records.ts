import { fetchV12, metadataV12, produceV11 } from '@platformatic/kafka';
import { until } from './wait.ts';

const OFFSET_OUT_OF_RANGE = 1;
const PER_PARTITION = 10;

const partitionsOf = async (kafka, topic) =>
  (await kafka.ask(kafka.brokers[0], metadataV12.api, [topic], false, false)).topics[0].partitions;

/** Creates a topic with records that claim to be `ageMs` old. `readBack` counts those that are still there. */
export async function storeRecords(kafka, topic, { ageMs = 0, partitions = 3, ...placement }) {
  await kafka.createTopic(topic, { partitions, ...placement });
  const timestamp = BigInt(Date.now() - ageMs);
  const all = await partitionsOf(kafka, topic);
  for (const { partitionIndex: partition, leaderId } of all) {
    const records = Array.from({ length: PER_PARTITION }, (_, index) => ({
      topic,
      partition,
      timestamp,
      value: Buffer.from(`${partition} ${index}`),
    }));
    await until(`a write to ${topic}`, async () => {
      const { responses } = await kafka.ask(kafka.podOf(leaderId), produceV11.api, -1, 4000, records);
      return responses[0].partitionResponses[0].errorCode === 0;
    });
  }
  const read = () => until(`${topic} to be readable`, () => readAll(kafka, topic));
  return { count: all.length * PER_PARTITION, readBack: async () => (await read()).size };
}

/** The values in a topic. A partition whose start has been deleted counts as lost. */
export async function readAll(kafka, topic) {
  const values = new Set();
  for (const { partitionIndex, leaderId } of await partitionsOf(kafka, topic)) {
    for (let offset = 0n, end = 1n; offset < end; ) {
      const wanted = {
        partition: partitionIndex,
        currentLeaderEpoch: -1,
        fetchOffset: offset,
        lastFetchedEpoch: -1,
        partitionMaxBytes: 1 << 24,
      };
      const { responses } = await kafka.ask(
        kafka.podOf(leaderId),
        fetchV12.api,
        0,
        0,
        1 << 24,
        0,
        0,
        -1,
        [{ topicId: topic, partitions: [wanted] }],
        [],
        '',
      );
      const [{ errorCode, highWatermark, records }] = responses[0].partitions;
      if (errorCode === OFFSET_OUT_OF_RANGE) break;
      if (errorCode !== 0) throw new Error(`cannot read partition ${partitionIndex}: error ${errorCode}`);
      end = highWatermark;
      for (const batch of records ?? []) {
        for (const { value } of batch.records) values.add(value.toString());
        offset = batch.firstOffset + BigInt(batch.lastOffsetDelta) + 1n;
      }
    }
  }
  return values;
}
