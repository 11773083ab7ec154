// Topics that take time to move, and what Kafka says of their replicas and throttles.
import { randomBytes } from 'node:crypto';
import {
  alterPartitionReassignmentsV0,
  describeConfigsV4,
  describeQuorumV2,
  incrementalAlterConfigsV1,
  listPartitionReassignmentsV0,
  metadataV12,
  produceV11,
} from '@platformatic/kafka';
import { until } from './wait.ts';

const RECORD = randomBytes(250_000);
const [TOPIC, BROKER] = [2, 4];

export async function partitionsOf(kafka, topic) {
  const { topics } = await kafka.ask(kafka.brokers[0], metadataV12.api, topic ? [topic] : null, false, false);
  return topics.flatMap(({ name, partitions }) => partitions.map((each) => ({ topic: name, ...each })));
}

/** Creates a topic, and writes so many megabytes to each of its partitions. */
export async function storeMegabytes(kafka, topic, megabytes, placement) {
  await kafka.createTopic(topic, placement);
  await writeMegabytes(kafka, topic, megabytes);
}

export async function writeMegabytes(kafka, topic, megabytes) {
  const write = async ({ partitionIndex: partition, leaderId }) => {
    for (let left = megabytes * 4; left > 0; left -= 3) {
      const records = Array(Math.min(Math.ceil(left), 3)).fill({ topic, partition, value: RECORD });
      await until(`a write to ${topic}`, async () => {
        const { responses } = await kafka.ask(kafka.podOf(leaderId), produceV11.api, -1, 15_000, records);
        return responses[0].partitionResponses[0].errorCode === 0;
      });
    }
  };
  await Promise.all((await partitionsOf(kafka, topic)).map(write));
}

/** How many replicas each broker holds, by its id. */
export async function replicaCounts(kafka, topic) {
  const counts = {};
  for (const id of (await partitionsOf(kafka, topic)).flatMap(({ replicaNodes }) => replicaNodes))
    counts[id] = (counts[id] ?? 0) + 1;
  return counts;
}

export async function runningMoves(kafka) {
  const { topics } = await kafka.ask(kafka.brokers[0], listPartitionReassignmentsV0.api, 5000, null);
  return topics.flatMap(({ name, partitions }) => partitions.map((each) => ({ topic: name, ...each })));
}

/** As someone else would. With null it cancels. */
export function reassign(kafka, name, partitionIndex, replicas) {
  return kafka.ask(kafka.brokers[0], alterPartitionReassignmentsV0.api, 5000, true, [
    { name, partitions: [{ partitionIndex, replicas }] },
  ]);
}

/** Of a broker by its id, or of a topic by its name. An option without a value is removed. */
export async function setOptions(kafka, of, options) {
  const configs = Object.entries(options).map(([name, value]) => ({
    name,
    value,
    configOperation: value === undefined ? 1 : 0,
  }));
  const [pod, resourceType] = typeof of === 'number' ? [kafka.podOf(of), BROKER] : [kafka.brokers[0], TOPIC];
  const { responses } = await kafka.ask(
    pod,
    incrementalAlterConfigsV1.api,
    [{ resourceType, resourceName: String(of), configs }],
    false,
  );
  if (responses[0].errorCode !== 0) throw new Error(responses[0].errorMessage);
}

/** Every throttle that is set on a topic or on a broker that is not fenced, as "BROKER-OR-TOPIC option=value". */
export async function throttlesIn(kafka) {
  const { brokers, topics } = await kafka.ask(kafka.brokers[0], metadataV12.api, null, false, false);
  const describe = async (pod, resourceType, names) => {
    const resources = names.map((name) => ({ resourceType, resourceName: String(name), configurationKeys: null }));
    return (await kafka.ask(pod, describeConfigsV4.api, resources, false, false)).results;
  };
  const results = await Promise.all([
    ...brokers.map(({ nodeId }) => describe(kafka.podOf(nodeId), BROKER, [nodeId])),
    describe(
      kafka.brokers[0],
      TOPIC,
      topics.map(({ name }) => name),
    ),
  ]);
  return results
    .flat()
    .flatMap(({ resourceName, configs }) =>
      configs
        .filter(({ name, configSource }) => name.includes('throttled') && configSource <= 3)
        .map(({ name, value }) => `${resourceName} ${name}=${value}`),
    )
    .sort();
}

/** The directory id of each voter, by its node's id. */
export async function votersOf(kafka) {
  const log = [{ topicName: '__cluster_metadata', partitions: [{ partitionIndex: 0 }] }];
  const read = async () =>
    (await kafka.ask(kafka.brokers[0], describeQuorumV2.api, log)).topics[0].partitions[0].currentVoters;
  const voters = await until('a leader of the quorum', async () => (await read()).length > 0 && read());
  return Object.fromEntries(voters.map(({ replicaId, replicaDirectoryId }) => [replicaId, replicaDirectoryId]));
}
