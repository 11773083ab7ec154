// The planner's working copy of where the replicas are, and the rules that every single move must keep.
import type { Partition } from '../../clients/kafka/answers.ts';
import type { ReplicaMap, Sliced } from './moves.ts';

export interface Host {
  readonly id: number;
  readonly rack: number;
  /** It has answered, and so has told its rack. */
  readonly isKnown: boolean;
  readonly isLeaving: boolean;
  readonly isOpen: boolean;
  /** The smallest comes first. */
  readonly held: Placed[];
  /** How many of those may ever change their rack. */
  unpinned: number;
  bytes: number;
  roomBytes: number;
  /** A replica that should have come here did not fit. */
  wasTooFull: boolean;
  /** How many replicas of each topic it holds. This is counted only once it is asked for. */
  topics: Map<string, number> | undefined;
}

export interface Placed {
  readonly partition: Partition;
  readonly topic: string;
  readonly bytes: number;
  /** Its place among all partitions, by size. */
  readonly rank: number;
  readonly from: readonly Host[];
  /** It is `from` itself until the partition is first changed. */
  to: readonly Host[];
  isRequired: boolean;
  isTraded: boolean;
  /** The number of racks that have a broker. */
  readonly racks: number;
}

export interface Placement {
  readonly hosts: readonly Host[];
  /** Those that may get replicas. */
  readonly open: readonly Host[];
  readonly partitions: readonly Placed[];
}

export const SLICE = 2000;

/** Beside brokers that have racks, one without any counts as a rack by itself. */
export function* placementOf(
  { brokers, partitions, sizes }: ReplicaMap,
  leaving: readonly number[],
): Sliced<Placement> {
  const racks = [...new Set(brokers.map(({ rack }) => rack))];
  const hosts = new Map<number, Host>();
  const hostOf = (id: number): Host => {
    const known = hosts.get(id);
    if (known) return known;
    const broker = brokers.find((each) => each.id === id);
    const isLeaving = leaving.includes(id);
    const host = {
      id,
      rack: racks.length > 1 && broker?.rack === undefined ? racks.length + id : racks.indexOf(broker?.rack),
      isKnown: broker !== undefined,
      isLeaving,
      isOpen: broker !== undefined && !isLeaving && !broker.isCordoned,
      held: [],
      unpinned: 0,
      bytes: 0,
      roomBytes: broker?.roomBytes ?? 0,
      wasTooFull: false,
      topics: undefined,
    };
    hosts.set(id, host);
    return host;
  };
  for (const { id } of brokers) hostOf(id);

  const rackCount = new Set(hosts.values().map(({ rack }) => rack)).size;
  const placed: Placed[] = [];
  const { byName, sizeAt, order } = yield* bySize(partitions, sizes);
  for (const at of order) {
    const partition = byName[at] as Partition;
    const bytes = sizeAt[at] ?? 0;
    const from = partition.replicas.map(hostOf);
    const each = {
      partition,
      topic: partition.topic,
      bytes,
      rank: placed.length,
      from,
      to: from,
      isRequired: false,
      isTraded: false,
      racks: rackCount,
    };
    for (const host of from) {
      host.held.push(each);
      host.bytes += bytes;
    }
    countUnpinned(each, 1);
    if (placed.push(each) % SLICE === 0) yield;
  }
  const all = [...hosts.values()].sort((a, b) => a.id - b.id);
  return { hosts: all, open: all.filter(({ isOpen }) => isOpen), partitions: placed };
}

/** Brokers list topics in no fixed order, so names decide among equals. Flat arrays spare the garbage collector. */
function* bySize(partitions: readonly Partition[], sizes: ReplicaMap['sizes']) {
  const topics = Map.groupBy(partitions, ({ topic }) => topic);
  yield;
  const byName: Partition[] = [];
  const [sizeAt, indexAt] = [new Float64Array(partitions.length), new Int32Array(partitions.length)];
  for (const topic of [...topics.keys()].sort()) {
    const ofTopic = sizes.get(topic);
    for (const partition of topics.get(topic) ?? []) {
      sizeAt[byName.length] = ofTopic?.[partition.index] ?? 0;
      indexAt[byName.length] = partition.index;
      byName.push(partition);
    }
  }
  yield;
  const order = byName
    .map((_, at) => at)
    .sort((a, b) => Math.sign((sizeAt[a] ?? 0) - (sizeAt[b] ?? 0)) || (indexAt[a] ?? 0) - (indexAt[b] ?? 0));
  return { byName, sizeAt, order };
}

/** Without `source` it only adds a replica, and without `destination` it only drops one. */
export function move(placed: Placed, source: Host | undefined, destination: Host | undefined): void {
  const kept = source ? placed.to.toSpliced(placed.to.indexOf(source), 1) : placed.to;
  countUnpinned(placed, -1);
  placed.to = destination ? kept.toSpliced(kept.length, 0, destination) : kept;
  countUnpinned(placed, 1);
  const { rank } = placed;
  source?.held.splice(source.held.indexOf(placed), 1);
  destination?.held.splice(
    firstWhere(destination.held, (each) => each.rank >= rank),
    0,
    placed,
  );
  if (source) account(source, placed, -1);
  if (destination) account(destination, placed, 1);
}

/** A partition with one replica in each rack is pinned: none of them may change its rack. */
function countUnpinned(placed: Placed, sign: number): void {
  const { to, racks } = placed;
  if (to.length === racks && to.every(({ rack, isKnown }) => isKnown && countInRack(placed, rack) === 1)) return;
  for (const host of to) host.unpinned += sign;
}

function account(host: Host, { bytes, topic }: Placed, sign: number): void {
  host.bytes += sign * bytes;
  host.roomBytes -= sign * bytes;
  host.topics?.set(topic, (host.topics.get(topic) ?? 0) + sign);
}

/** `holds` must be false for the first items, and true for the rest. */
export function firstWhere<T>(items: readonly T[], holds: (item: T) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(items[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

export function countInRack({ to }: Placed, rack: number): number {
  let count = 0;
  for (const host of to) if (host.rack === rack) count++;
  return count;
}

/** A replica may leave its rack only for one that has fewer of the partition. */
export function keepsRacksApart(placed: Placed, source: Host, rack: number): boolean {
  return source.rack === rack || countInRack(placed, source.rack) > countInRack(placed, rack);
}

/** It does not look at free space. */
export function mayMove(placed: Placed, source: Host, destination: Host): boolean {
  return !placed.to.includes(destination) && keepsRacksApart(placed, source, destination.rack);
}

/** Remembers for each broker and rack whether any replica could go there, as that can take a look at all of them. */
export function rackPassages(replicasOn = (host: Host): readonly Placed[] => host.held) {
  const known = new Map<Host, Map<number, boolean>>();
  return (source: Host, { rack }: Host): boolean => {
    if (source.rack === rack) return true;
    if (source.unpinned === 0) return false;
    const ofSource = known.get(source) ?? new Map<number, boolean>();
    const isOpen = ofSource.get(rack) ?? replicasOn(source).some((placed) => keepsRacksApart(placed, source, rack));
    known.set(source, ofSource.set(rack, isOpen));
    return isOpen;
  };
}

/** The replicas that could move, beginning with the one at `start` and going on to the smaller, and then the larger. */
export function* candidatesFrom(source: Host, destination: Host, start: number): Generator<Placed> {
  const fitting = firstWhere(source.held, ({ bytes }) => bytes > destination.roomBytes);
  const first = Math.min(start, fitting - 1);
  for (let step = 0; step < fitting; step++) {
    const placed = source.held[step <= first ? first - step : step] as Placed;
    if (mayMove(placed, source, destination)) yield placed;
  }
}

export function byLoad(a: Host, b: Host): number {
  return a.held.length - b.held.length || a.bytes - b.bytes || a.id - b.id;
}

/** Keeps a list in the order of `byLoad` through a change of some of its brokers. */
export function reorder(ascending: Host[], changing: readonly Host[], change: () => void): void {
  for (const host of changing) ascending.splice(ascending.indexOf(host), 1);
  change();
  for (const host of changing)
    ascending.splice(
      firstWhere(ascending, (each) => byLoad(each, host) > 0),
      0,
      host,
    );
}

/** The first of those that no other comes before. */
export function firstBy<T>(
  items: readonly T[],
  comesBefore: (a: T, b: T) => boolean,
  isEligible?: (item: T) => boolean,
) {
  let best: T | undefined;
  for (const item of items) if ((!best || comesBefore(item, best)) && (!isEligible || isEligible(item))) best = item;
  return best;
}
