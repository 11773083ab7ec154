// The offsets of partitions and of consumer groups, which each broker knows only for its own.
import { ifAnswered } from '../../clients/kafka/error.ts';
import type { Link } from '../../clients/kafka/session.ts';
import type { Position } from '../../kafka/lag.ts';
import type { Cluster } from './cluster.ts';

/** `isComplete` is false if a broker was not heard, whose groups are then missing. */
export async function readPositions(cluster: Cluster): Promise<{ positions: Position[]; isComplete: boolean }> {
  const brokers = await cluster.brokers();
  const [registered, ...answers] = await Promise.all([
    brokers[0] && ifAnswered(brokers[0].client.brokers()),
    ...brokers.map(({ client }) => ifAnswered(client.offsets.committed())),
  ]);
  const committed = answers.flatMap((each) => each ?? []);
  // The ends are read last, so that no commit is ahead of them.
  const ends = await readOffsets(brokers, 'end', new Set(committed.map(({ topic }) => topic)));
  return {
    positions: committed.map((each) => ({ ...each, end: ends.get(`${each.topic}/${each.partition}`) })),
    isComplete:
      registered?.every(({ id }) => answers[brokers.findIndex(({ identity }) => identity.nodeId === id)]) ?? false,
  };
}

/** By "TOPIC/INDEX", of the partitions whose leaders answer. */
export async function readOffsets(
  brokers: readonly Link[],
  time: 'start' | 'end',
  topics: ReadonlySet<string>,
): Promise<Map<string, number>> {
  const metadata = topics.size > 0 && brokers[0] ? await ifAnswered(brokers[0].client.metadata()) : undefined;
  const partitions = (metadata?.partitions ?? []).filter(({ topic }) => topics.has(topic));
  const answers = await Promise.all(
    brokers.map(async ({ client, identity }) => {
      const led = partitions.filter(({ leader }) => leader === identity.nodeId);
      return led.length > 0 ? ifAnswered(client.offsets.at(time, led)) : undefined;
    }),
  );
  return new Map(answers.flatMap((each) => [...(each ?? [])]));
}
