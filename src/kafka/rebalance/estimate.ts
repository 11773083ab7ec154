// What a plan amounts to, for people to read.
import { addedBy, type Move, type ReplicaMap } from './moves.ts';

export interface Totals {
  /** Those that are copied to another broker. */
  readonly replicas: number;
  readonly bytes: number;
  /** The partitions whose leader changes. */
  readonly leaders: number;
  /** Those that change in any way. */
  readonly partitions: number;
  /** The replicas that go with no copy in their place. */
  readonly dropped?: number;
}

export const NOTHING: Totals = { replicas: 0, bytes: 0, leaders: 0, partitions: 0 };

export function totalsOf(moves: readonly Omit<Move, 'isRequired'>[], earlier = NOTHING): Totals {
  let { replicas, bytes, leaders, dropped = 0 } = earlier;
  for (const move of moves) {
    const copies = addedBy(move).length;
    replicas += copies;
    bytes += copies * move.bytes;
    leaders += Number(move.to[0] !== move.leader);
    dropped += Math.max(move.from.length - move.to.length, 0);
  }
  return { replicas, bytes, leaders, partitions: earlier.partitions + moves.length, dropped: dropped || undefined };
}

/** The throttle holds for each broker, so the one that sends or receives most decides. Undefined without a throttle. */
export function secondsFor(moves: readonly Move[], throttle: number): number | undefined {
  const [sent, received] = [new Map<number, number>(), new Map<number, number>()];
  for (const move of moves)
    for (const id of addedBy(move)) {
      sent.set(move.leader, (sent.get(move.leader) ?? 0) + move.bytes);
      received.set(id, (received.get(id) ?? 0) + move.bytes);
    }
  return throttle > 0 ? Math.ceil(Math.max(0, ...sent.values(), ...received.values()) / throttle) : undefined;
}

type Loads = Map<number, { replicas: number; leaders: number; bytes: number }>;

export function estimateOf({ brokers, partitions, sizes }: ReplicaMap, moves: readonly Move[], throttle: number) {
  const before: Loads = new Map();
  for (const { id } of brokers) loadOf(before, id);
  for (const { topic, index, replicas, leader } of partitions)
    count(before, replicas, leader, sizes.get(topic)?.[index] ?? 0, 1);
  const after: Loads = new Map([...before].map(([id, load]) => [id, { ...load }]));
  for (const { from, to, leader, bytes } of moves) {
    count(after, from, leader, bytes, -1);
    count(after, to, to[0], bytes, 1);
  }
  return {
    ...totalsOf(moves),
    seconds: secondsFor(moves, throttle),
    brokers: [...after.keys()]
      .sort((a, b) => a - b)
      .map((id) => ({
        id,
        rack: brokers.find((each) => each.id === id)?.rack,
        before: loadOf(before, id),
        after: loadOf(after, id),
      })),
  };
}

function count(loads: Loads, ids: readonly number[], leader: number | undefined, bytes: number, sign: number): void {
  for (const id of ids) {
    const load = loadOf(loads, id);
    load.replicas += sign;
    load.bytes += sign * bytes;
    if (id === leader) load.leaders += sign;
  }
}

function loadOf(loads: Loads, id: number) {
  const known = loads.get(id);
  if (known) return known;
  const none = { replicas: 0, leaders: 0, bytes: 0 };
  loads.set(id, none);
  return none;
}
