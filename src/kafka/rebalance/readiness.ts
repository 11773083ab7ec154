// What must be so before replicas move, and what no waiting would make so.
import type { LogDirectory, Reassignment } from '../../clients/kafka/answers.ts';
import type { Blocker } from '../../operations/blocker.ts';
import { topicsOf } from '../assignments.ts';
import type { Objection } from '../declared/refusals.ts';
import { formatList } from '../format-list.ts';
import { formatBytes } from './amounts.ts';
import type { AvailablePlan } from './availability.ts';
import { addedBy, type Broker, type Goal, type Move, type ReplicaMap } from './moves.ts';

/** No move fills a volume beyond the rest. */
export const RESERVE = 0.1;

/** Its brokers are those that answer and are not fenced. */
export interface Surveyed extends ReplicaMap {
  readonly running: readonly Reassignment[];
  readonly minIsr: ReadonlyMap<string, number>;
  /** The brokers that have an offline log directory. */
  readonly offline: readonly number[];
  /** Such as "kafka-1 is not ready". */
  readonly troubles: readonly string[];
  /** The brokers in the ledger of a declared cluster. */
  readonly declared?: readonly number[];
}

/** Kafka puts a new replica into the directory that has fewest, however full it is. */
export function roomIn(directories: readonly LogDirectory[]): Pick<Broker, 'roomBytes' | 'leastRoomBytes'> {
  const rooms = directories.map(({ totalBytes, usableBytes }) =>
    totalBytes < 0 ? Infinity : usableBytes - RESERVE * totalBytes,
  );
  const leastRoomBytes = Math.min(...rooms);
  return { leastRoomBytes, roomBytes: leastRoomBytes * Math.max(rooms.length, 1) };
}

export function holdersIn({ partitions }: ReplicaMap): Set<number> {
  const ids = new Set<number>();
  for (const { replicas } of partitions) for (const id of replicas) ids.add(id);
  return ids;
}

/** Metadata silently leaves out the topics that the caller may not describe, so a broker could look empty and not be. */
export function hiddenTopicsIn({ partitions, sizes }: ReplicaMap): Blocker | undefined {
  const hidden = new Set(sizes.keys());
  for (const { topic } of partitions) hidden.delete(topic);
  const message = `the brokers store ${formatList([...hidden].sort())} but do not list it, as when the credentials lack the ACL Describe on it`;
  return hidden.size > 0 ? { reason: 'HiddenTopics', message } : undefined;
}

/** The brokers that are to stay, and cannot be asked. Those among `expected` count although they hold nothing yet. */
export function absentFrom(seen: Surveyed, { leaving }: Goal, expected: readonly number[] = []): number[] {
  // With every pod up, one that is missing has been scaled away.
  const ids = new Set([...holdersIn(seen), ...(seen.troubles.length > 0 ? expected : [])]);
  return [...ids]
    .filter((id) => !leaving.includes(id) && !seen.brokers.some((each) => each.id === id))
    .sort((a, b) => a - b);
}

export function blockerIn(seen: Surveyed, goal: Goal, expected?: readonly number[]): Blocker | undefined {
  const { running, troubles } = seen;
  if (running.length > 0)
    return {
      reason: 'Reassignment',
      message: `a reassignment of ${formatList(topicsOf(running))} is running, which this operation has not started`,
    };
  const absent = absentFrom(seen, goal, expected);
  if (absent.length > 0)
    return troubles.length > 0
      ? { reason: 'NodeDown', message: `broker ${formatList(absent, 10)} does not answer: ${formatList(troubles)}` }
      : {
          reason: 'NodeSilent',
          message: `broker ${formatList(absent, 10)} holds replicas, and is silent, fenced or run by no known pod`,
        };
  const offline = seen.offline.filter((id) => !goal.leaving.includes(id));
  if (offline.length > 0)
    return { reason: 'OfflineLogDirectory', message: `broker ${formatList(offline, 10)} has an offline log directory` };
  return hiddenTopicsIn(seen);
}

/** Why none of these moves can start. */
export function blockerOfMoves(moves: readonly Move[], { brokers }: ReplicaMap): Blocker {
  const stuck = moves.filter(({ leader }) => !brokers.some(({ id }) => id === leader));
  if (stuck.length > 0)
    return {
      reason: 'NodeDown',
      message: `partitions of ${formatList(topicsOf(stuck))} have no leader that answers, so nothing can copy them`,
    };
  const ids = [...new Set(moves.flatMap(addedBy))].sort((a, b) => a - b);
  return {
    reason: 'NoSpace',
    message: `broker ${formatList(ids, 10)} has a log directory without room for the next partition`,
  };
}

export function mistakeIn(
  seen: Surveyed,
  { leaving, replicas, balances }: Goal,
): (Objection & { isMissing?: true }) | undefined {
  const known = [...holdersIn(seen).union(new Set(seen.brokers.map(({ id }) => id)))].sort((a, b) => a - b);
  const strangers = leaving.filter((id) => !known.includes(id));
  if (strangers.length > 0)
    return {
      isMissing: true,
      message: `no broker ${formatList(strangers, 10)} answers or holds a replica`,
      nextStep: `Choose from ${formatList(known, 20)}`,
    };
  const topics = new Set(replicas.length > 0 ? topicsOf(seen.partitions) : []);
  const missing = replicas.flatMap(({ topic }) => (topics.has(topic) ? [] : topic));
  if (missing.length > 0)
    return {
      isMissing: true,
      message: `there is no topic ${formatList(missing, 10)}`,
      nextStep: 'Check its name in Kafka',
    };
  return balances ? rackObjection(seen, leaving) : undefined;
}

export function raisedObjection({ partitions }: ReplicaMap, { replicas }: Goal): Objection | undefined {
  const limits = new Map(replicas.map(({ topic, count, present = Infinity }) => [topic, Math.max(count, present)]));
  const raised =
    limits.size > 0 && partitions.find((each) => each.replicas.length > (limits.get(each.topic) ?? Infinity));
  return raised
    ? {
        message: `someone has given the topic ${raised.topic} ${raised.replicas.length} replicas meanwhile, and pawl does not take them away`,
        nextStep: `Declare replicas: ${raised.replicas.length}`,
      }
    : undefined;
}

/** To keep such a broker apart from the racks, it would need a replica of every partition. */
export function rackObjection({ brokers }: ReplicaMap, leaving: readonly number[]): Objection | undefined {
  const staying = brokers.filter(({ id, isCordoned }) => !isCordoned && !leaving.includes(id));
  const rackless = staying.flatMap(({ id, rack }) => (rack === undefined ? id : []));
  return rackless.length > 0 && rackless.length < staying.length
    ? {
        message: `broker ${formatList(rackless, 10)} has no rack, and the others have`,
        nextStep: 'Give every broker a broker.rack, or none',
      }
    : undefined;
}

export function warningsOn(seen: Surveyed, { leaving }: Goal, { moves, tooFull, spared }: AvailablePlan): string[] {
  const staying = seen.brokers.filter(({ id }) => !leaving.includes(id));
  const lostRacks = new Set(seen.brokers.flatMap(({ rack }) => rack ?? [])).difference(
    new Set(staying.map(({ rack }) => rack)),
  );
  const fewer = moves.filter(({ from, to }) => to.length < from.length);
  return [
    ...seen.troubles.slice(0, 10),
    ...staying.flatMap(({ id, isCordoned }) =>
      isCordoned ? `broker ${id} is cordoned or being removed, so it gets no replicas` : [],
    ),
    ...staying.flatMap(({ id, roomBytes }) =>
      tooFull.includes(id)
        ? `broker ${id} gets less than its share, as it has ${formatBytes(Math.max(roomBytes, 0))} free above its reserve`
        : [],
    ),
    ...(spared.length > 0
      ? [
          `${formatList(spared, 10)} stays where it is: with fewer replicas than its min.insync.replicas, it would refuse writes while it is copied, which --allow-unavailable accepts`,
        ]
      : []),
    ...(lostRacks.size > 0 ? [`no broker stays in the rack ${formatList([...lostRacks])}`] : []),
    ...(fewer.length > 0
      ? [
          `with fewer replicas, the records of ${formatList(topicsOf(fewer), 10)} are less safe${fewer.some(({ topic, to }) => to.length < (seen.minIsr.get(topic) ?? 0)) ? ', and Kafka acknowledges writes on fewer copies than min.insync.replicas' : ''}`,
        ]
      : []),
  ];
}
