// Which of a plan's moves are started together.
import { addedBy, type Broker, type Move } from './moves.ts';

/** At its throttle, no broker sends or receives for longer than this, unless a single partition takes longer. */
export const BATCH_SECONDS = 60;
const UNTHROTTLED_RATE = 100_000_000;
/** The record of a batch must fit into an annotation. */
const MAX_PARTITIONS = 200;

export interface BatchLimits {
  /** In bytes a second. Zero stands for none. */
  readonly throttle: number;
  /** How many replicas one broker may receive. */
  readonly batchSize: number;
}

/** What the goal requires comes first. Leaders come last, as they follow from where the replicas end up. */
export function nextBatchOf(moves: readonly Move[], brokers: readonly Broker[], limits: BatchLimits): Move[] {
  const maxBytes = (limits.throttle || UNTHROTTLED_RATE) * BATCH_SECONDS;
  const loads = new Map(
    brokers.map(({ id, roomBytes, leastRoomBytes = roomBytes }) => [
      id,
      { leastRoomBytes, count: 0, received: 0, sent: 0 },
    ]),
  );
  const admit = (move: Move): boolean => {
    const { bytes, leader } = move;
    const [source, destinations] = [loads.get(leader), addedBy(move).map((id) => loads.get(id))];
    const isWithin = (used: number, more: number) => used === 0 || used + more <= maxBytes;
    const fits = destinations.every(
      (load) =>
        load &&
        load.count < limits.batchSize &&
        isWithin(load.received, bytes) &&
        load.received + bytes <= load.leastRoomBytes,
    );
    if (!fits || !source || !isWithin(source.sent, bytes * destinations.length)) return false;
    source.sent += bytes * destinations.length;
    for (const load of destinations)
      if (load) Object.assign(load, { count: load.count + 1, received: load.received + bytes });
    return true;
  };
  const changesReplicas = (move: Move) => move.isRequired || addedBy(move).length > 0;
  const copying = moves.filter(changesReplicas).reverse();
  const ordered = copying.toSorted((a, b) => Number(b.isRequired) - Number(a.isRequired));
  return (copying.length > 0 ? ordered : moves).values().filter(admit).take(MAX_PARTITIONS).toArray();
}
