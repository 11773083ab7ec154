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

export function estimateOf({ brokers, partitions, sizes }: ReplicaMap, moves: readonly Move[], throttle: number) {
  const loads = new Map<number, Record<'before' | 'after', { replicas: number; leaders: number; bytes: number }>>();
  const loadOf = (id: number) => {
    const none = { replicas: 0, leaders: 0, bytes: 0 };
    const load = loads.get(id) ?? { before: none, after: { ...none } };
    loads.set(id, load);
    return load;
  };
  const count = (
    when: 'before' | 'after',
    ids: readonly number[],
    leader: number | undefined,
    bytes: number,
    sign = 1,
  ) => {
    for (const id of ids) {
      const load = (loads.get(id) ?? loadOf(id))[when];
      load.replicas += sign;
      load.bytes += sign * bytes;
      if (id === leader) load.leaders += sign;
    }
  };
  for (const { id } of brokers) loadOf(id);
  for (const { topic, index, replicas, leader } of partitions)
    count('before', replicas, leader, sizes.get(topic)?.[index] ?? 0);
  for (const load of loads.values()) load.after = { ...load.before };
  for (const { from, to, leader, bytes } of moves) {
    count('after', from, leader, bytes, -1);
    count('after', to, to[0], bytes);
  }
  return {
    ...totalsOf(moves),
    seconds: secondsFor(moves, throttle),
    brokers: [...loads]
      .sort(([a], [b]) => a - b)
      .map(([id, load]) => ({ id, rack: brokers.find((each) => each.id === id)?.rack, ...load })),
  };
}
