// The offsets of partitions and of consumer groups, which each broker knows only for its own.
import type { Partition } from '../../clients/kafka/answers.ts';
import { ifAnswered } from '../../clients/kafka/error.ts';
import type { Link } from '../../clients/kafka/session.ts';
import type { Position } from '../../kafka/lag.ts';
import type { Cluster } from './cluster.ts';

const GROUPS = '__consumer_offsets';

/** `isComplete` is false if some groups are missing, as their broker was not heard or their offsets have no leader. */
export async function readPositions(cluster: Cluster): Promise<{ positions: Position[]; isComplete: boolean }> {
  const brokers = await cluster.brokers();
  const [registered, ...answers] = await Promise.all([
    brokers[0] && ifAnswered(brokers[0].client.brokers()),
    ...brokers.map(({ client }) => ifAnswered(client.offsets.committed())),
  ]);
  const committed = answers.flatMap((each) => each ?? []);
  const topics = new Set(committed.map(({ topic }) => topic));
  const partitions = await readPartitions(brokers, new Set([...topics, GROUPS]));
  // The ends are read last, so that no commit is ahead of them.
  const ends = await readOffsets(
    brokers,
    'end',
    partitions?.filter(({ topic }) => topics.has(topic)),
  );
  // Kafka lists only the brokers that are alive.
  const coordinators = partitions?.flatMap(({ topic, leader }) => (topic === GROUPS ? leader : []));
  const isHeard = (id: number) => answers[brokers.findIndex(({ identity }) => identity.nodeId === id)];
  return {
    positions: committed.map((each) => ({ ...each, end: ends.get(`${each.topic}/${each.partition}`) })),
    isComplete: Boolean(registered?.every(({ id }) => isHeard(id)) && coordinators?.every(isHeard)),
  };
}

/** Undefined if no broker tells them. */
export async function readPartitions(
  [broker]: readonly Link[],
  topics: ReadonlySet<string>,
): Promise<Partition[] | undefined> {
  return (broker && (await ifAnswered(broker.client.metadata())))?.partitions.filter(({ topic }) => topics.has(topic));
}

/** By "TOPIC/INDEX", of the partitions whose leaders answer. */
export async function readOffsets(
  brokers: readonly Link[],
  time: 'start' | 'end',
  partitions: readonly Partition[] = [],
): Promise<Map<string, number>> {
  const answers = await Promise.all(
    brokers.map(async ({ client, identity }) => {
      const led = partitions.filter(({ leader }) => leader === identity.nodeId);
      return led.length > 0 ? ifAnswered(client.offsets.at(time, led)) : undefined;
    }),
  );
  return new Map(answers.flatMap((each) => [...(each ?? [])]));
}
