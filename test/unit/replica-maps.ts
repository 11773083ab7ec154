// Made-up clusters for the planner, and what becomes of them when moves are carried out.
import { addedBy, keyOf } from '../../src/kafka/rebalance/moves.ts';
import { planMoves } from '../../src/kafka/rebalance/plan.ts';

export const BALANCE = { leaving: [], replicas: [], balances: true };
export const MB = 1_000_000;

export function planOf(map, goal = BALANCE, options = {}) {
  for (const work = planMoves(map, goal, options); ; ) {
    const { done, value } = work.next();
    if (done) return value;
  }
}

/** Each topic is a list of its partitions' replicas, and `bytes` gives a partition's size. */
export function mapOf(brokers, topics, bytes = () => MB) {
  const entries = Object.entries(topics);
  return {
    brokers: brokers.map((broker) => ({
      roomBytes: Infinity,
      ...(typeof broker === 'number' ? { id: broker } : broker),
    })),
    partitions: entries.flatMap(([topic, lists]) =>
      lists.map((replicas, index) => ({ topic, index, replicas, isr: replicas, leader: replicas[0] })),
    ),
    sizes: new Map(entries.map(([topic, lists]) => [topic, lists.map((_, index) => bytes(topic, index))])),
  };
}

/** Up to nine brokers in racks of unequal size, some of them new and some leaving, with replicas placed by chance. */
export function randomCase(random, { isSkewed = random() < 0.5, maxPartitions = 8 } = {}) {
  const below = (limit) => Math.floor(random() * limit);
  const [count, racks] = [2 + below(8), below(5)];
  const brokers = Array.from({ length: count }, (_, id) => ({
    id: 3 * id,
    rack: racks > 0 ? `rack-${below(racks)}` : undefined,
  }));
  const old = brokers.slice(0, Math.max(count - below(3), 1)).map(({ id }) => id);
  const pick = (ids, many) =>
    ids
      .map((id) => [random(), id])
      .sort(([a], [b]) => a - b)
      .slice(0, many)
      .map(([, id]) => id);
  const topics = Object.fromEntries(
    Array.from({ length: 1 + below(4) }, (_, number) => {
      const factor = 1 + below(Math.min(old.length, 4));
      return [`topic-${number}`, Array.from({ length: 1 + below(maxPartitions) }, () => pick(old, factor))];
    }),
  );
  const scales = Object.fromEntries(Object.keys(topics).map((topic) => [topic, 10 ** (6 + 4 * random())]));
  const map = mapOf(brokers, topics, (topic) => (isSkewed ? Math.round(scales[topic] * (0.2 + random())) : 100 * MB));
  const leaving = random() < 0.4 ? pick(old, Math.min(1 + below(2), count - 1)) : [];
  const replicas = random() < 0.25 ? [{ topic: 'topic-0', count: 1 + below(4) }] : [];
  return { map, goal: { leaving, replicas, balances: true } };
}

export function afterMoves(map, moves) {
  const targets = new Map(moves.map((move) => [keyOf(move), move.to]));
  const gain = (id) =>
    moves.reduce((sum, { from, to, bytes }) => sum + bytes * (to.includes(id) - from.includes(id)), 0);
  return {
    ...map,
    brokers: map.brokers.map((broker) => ({ ...broker, roomBytes: broker.roomBytes - gain(broker.id) })),
    partitions: map.partitions.map((partition) => {
      const replicas = targets.get(keyOf(partition));
      return replicas ? { ...partition, replicas, isr: replicas, leader: replicas[0] } : partition;
    }),
  };
}

export const copiesIn = (moves) => moves.flatMap(addedBy).length;

export function loadOf({ partitions, sizes }, id) {
  const own = partitions.filter(({ replicas }) => replicas.includes(id));
  return {
    replicas: own.length,
    leaders: own.filter(({ leader }) => leader === id).length,
    bytes: own.reduce((sum, { topic, index }) => sum + sizes.get(topic)[index], 0),
  };
}
