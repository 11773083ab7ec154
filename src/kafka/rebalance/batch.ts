// Which of a plan's moves are started together.
import type { Totals } from './estimate.ts';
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
  const admitted = (some: readonly Move[], limit: number) => some.values().filter(admit).take(limit).toArray();
  const copying = moves.filter((move) => move.isRequired || addedBy(move).length > 0).reverse();
  if (copying.length === 0) return admitted(moves, MAX_PARTITIONS);
  const {
    required = [],
    evening = [],
    trades = [],
  } = Object.groupBy(copying, ({ isRequired, isTraded }) =>
    isRequired ? 'required' : isTraded ? 'trades' : 'evening',
  );
  const batch = admitted([...required, ...evening], MAX_PARTITIONS);
  // A trade that went ahead of the moves that it counts on could be undone by the next plan.
  if (batch.length > 0 && batch.length < required.length + evening.length) return batch;
  return [...batch, ...admitted(trades, MAX_PARTITIONS - batch.length)];
}

/** Sizes never stop changing, others may move things too, and plans can undo each other's trades, so a run sets a limit. */
export function leewayOf(planned: Totals | undefined, moved: Totals): { trades: boolean; balances: boolean } {
  const isWithin = (times: number) => !planned || moved.partitions <= times * (planned.partitions + 10);
  return { trades: isWithin(2), balances: isWithin(4) };
}
