// Where the replicas should be. The same cluster always gives the same plan, and one that follows it gives an empty one.
import { evenBytes } from './bytes.ts';
import { followChains } from './chains.ts';
import { evenCounts } from './counts.ts';
import { evenLeaders, orderOf } from './leaders.ts';
import { type Goal, isSameOrder, type Move, type ReplicaMap, type Sliced } from './moves.ts';
import { type Placed, type Placement, placementOf, SLICE } from './placement.ts';
import { makeRequiredMoves, type Obstacle, spreadAll } from './required.ts';

export interface Plan {
  /** A move whose two lists are the same only needs an election. */
  readonly moves: readonly Move[];
  /** The brokers that would get more if they had room. */
  readonly tooFull: readonly number[];
  /** With this, the goal cannot be met, and there are no moves. */
  readonly obstacle?: Obstacle;
}

/** Without `trades`, replicas that are even in number stay where they are, whatever their sizes. */
export function* planMoves(map: ReplicaMap, goal: Goal, { trades = true } = {}): Sliced<Plan> {
  const placement = yield* placementOf(map, goal.leaving);
  const obstacle = yield* makeRequiredMoves(placement, goal);
  if (obstacle) return { moves: [], tooFull: [], obstacle };
  if (goal.balances) yield* balance(placement, trades);
  else yield* followChains(placement, { mayAddMoves: false, savesCopies: true });

  const mayChange = ({ isRequired }: Placed) => goal.balances || isRequired;
  const leaders = yield* evenLeaders(placement, mayChange);
  const moves: Move[] = [];
  for (const placed of placement.partitions) {
    const { partition, bytes, rank, isRequired, isTraded } = placed;
    if (rank % SLICE === 0) yield;
    if (!mayChange(placed) && placed.to === placed.from) continue;
    const { topic, index, replicas: from, leader, isr } = partition;
    const first = leaders[rank]?.id ?? -1;
    const needsElection = goal.balances && leader !== first && isr.includes(first);
    if (placed.to === placed.from && first === from[0] && !needsElection) continue;
    const ids = orderOf(placed).map(({ id }) => id);
    const to = ids[0] === first ? ids : [first].concat(ids.filter((id) => id !== first));
    if (needsElection || !isSameOrder(from, to))
      moves.push({ topic, index, bytes, from, to, leader, isRequired, isTraded });
  }
  return { moves, tooFull: placement.open.flatMap(({ id, wasTooFull }) => (wasTooFull ? id : [])) };
}

/** One sort of move can make room for another, so they take turns until none finds anything. */
function* balance(placement: Placement, trades: boolean): Sliced {
  // Saving copies would take back the trades, so only the first round does.
  for (let savesCopies = true; ; savesCopies = false) {
    const changes = [
      yield* spreadAll(placement),
      yield* evenCounts(placement),
      yield* followChains(placement, { mayAddMoves: true, savesCopies }),
      trades && (yield* evenBytes(placement)),
    ];
    if (!changes.includes(true)) return;
  }
}
