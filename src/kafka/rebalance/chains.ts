// Chains of moves from broker to broker. They even out what racks keep single moves from, and take back moves that
// turn out to be needless. This is cycle cancelling for a minimum-cost flow, with the brokers as its vertices.
import type { Sliced } from './moves.ts';
import { type Host, mayMove, move, type Placed, type Placement, rackPassages } from './placement.ts';

/** Any gain in evenness outweighs the copies of any one chain. */
const EVENNESS = 10_000;
/** The search for fewer copies ends after about so many steps, since on a large cluster each find saves next to nothing. */
const EFFORT = 500_000;
const NONE = 127;

interface Options {
  /** Without it, a chain may only redirect moves that are planned already. */
  readonly mayAddMoves: boolean;
  /** Without it, only chains count that make the numbers more even. */
  readonly savesCopies: boolean;
}

/** Returns whether it has changed anything. */
export function* followChains({ open, partitions }: Placement, { mayAddMoves, savesCopies }: Options): Sliced<boolean> {
  const failed = new Set<number>();
  let [effort, hasMoved] = [savesCopies ? 0 : EFFORT, false];
  for (;;) {
    const changed = partitions.filter(({ from, to }) => from !== to);
    const costs = yield* costsAmong(open, changed, mayAddMoves);
    for (const edge of failed) costs[edge] = NONE;
    const cycle = yield* negativeCycle(open, costs, effort < EFFORT ? 1 : 0);
    if (!cycle) return hasMoved;
    effort += open.length ** 2 + changed.length;
    const edge = carryOut(open, costs, cycle);
    if (edge === undefined) hasMoved = true;
    else failed.add(edge);
  }
}

/** How many more copies the plan has after this move. It is -1 for one that takes another back. */
function costOf({ from }: Placed, source: Host, destination: Host): number {
  return Number(from.includes(source)) - Number(from.includes(destination));
}

function isPossible(placed: Placed, source: Host, destination: Host): boolean {
  return placed.bytes <= destination.roomBytes && mayMove(placed, source, destination);
}

/** The cost of the cheapest move between each two brokers, row by row. */
function* costsAmong(open: readonly Host[], changed: readonly Placed[], mayAddMoves: boolean): Sliced<Int8Array> {
  const costs = new Int8Array(open.length ** 2).fill(NONE);
  const indexes = new Map(open.map((host, index) => [host, index]));
  const arrivals = new Map(open.map((host): [Host, Placed[]] => [host, []]));
  for (const placed of changed)
    for (const source of placed.to) {
      if (!placed.from.includes(source)) arrivals.get(source)?.push(placed);
      for (const former of placed.from) {
        if (!source.isOpen || !former.isOpen || !isPossible(placed, source, former)) continue;
        const edge = (indexes.get(source) ?? 0) * open.length + (indexes.get(former) ?? 0);
        costs[edge] = Math.min(costs[edge] ?? NONE, costOf(placed, source, former));
      }
    }

  const sorts = [(host: Host) => arrivals.get(host) ?? [], ...(mayAddMoves ? [(host: Host) => host.held] : [])];
  for (const [cost, replicasOn] of sorts.entries()) {
    const hasPassage = rackPassages(replicasOn);
    for (const [row, source] of open.entries()) {
      const replicas = replicasOn(source);
      open.forEach((destination, column) => {
        const edge = row * open.length + column;
        if (costs[edge] !== NONE || row === column || !hasPassage(source, destination)) return;
        // The smallest comes first, so a full broker is not tried with every replica.
        if ((replicas[0]?.bytes ?? Infinity) > destination.roomBytes) return;
        if (replicas.some((placed) => isPossible(placed, source, destination))) costs[edge] = cost;
      });
      yield;
    }
  }
  return costs;
}

/**
 * By Bellman and Ford. One more vertex, after the brokers, turns a chain with two ends into a cycle, and its edges
 * weigh what that chain does to the sum of the squared counts.
 */
function* negativeCycle(open: readonly Host[], costs: Int8Array, weightOfCopy: number): Sliced<number[] | undefined> {
  const ends = open.length;
  const [distances, before] = [new Float64Array(ends + 1), new Int32Array(ends + 1).fill(-1)];
  for (let hasChanged = true; hasChanged; yield) {
    hasChanged = false;
    const relax = (from: number, to: number, weight: number) => {
      const distance = (distances[from] ?? 0) + weight;
      if (distance >= (distances[to] ?? 0)) return;
      distances[to] = distance;
      before[to] = from;
      hasChanged = true;
    };
    open.forEach(({ held }, row) => relax(ends, row, -EVENNESS * (2 * held.length - 1)));
    costs.forEach((cost, edge) => cost === NONE || relax(Math.floor(edge / ends), edge % ends, cost * weightOfCopy));
    open.forEach(({ held }, row) => relax(row, ends, EVENNESS * (2 * held.length + 1)));
    const cycle = cycleIn(before);
    if (cycle) return cycle;
  }
  return undefined;
}

function cycleIn(before: Int32Array): number[] | undefined {
  const seen = new Set<number>();
  for (const start of before.keys()) {
    const path: number[] = [];
    let vertex = start;
    for (; vertex >= 0 && !seen.has(vertex); vertex = before[vertex] ?? -1) {
      seen.add(vertex);
      path.push(vertex);
    }
    if (path.includes(vertex)) return path.slice(path.indexOf(vertex)).reverse();
  }
  return undefined;
}

/** Two moves of one partition may rule each other out. It then takes all back, and returns the edge that has failed. */
function carryOut(open: readonly Host[], costs: Int8Array, cycle: readonly number[]): number | undefined {
  const made: [Placed, Host, Host][] = [];
  for (const [at, row] of cycle.entries()) {
    const column = cycle[(at + 1) % cycle.length] ?? 0;
    const [source, destination, edge] = [open[row], open[column], row * open.length + column];
    if (!source || !destination) continue;
    const placed = source.held.find(
      (each) => costOf(each, source, destination) <= (costs[edge] ?? 0) && isPossible(each, source, destination),
    );
    if (!placed) {
      for (const each of made.toReversed()) move(...each);
      return edge;
    }
    move(placed, source, destination);
    made.push([placed, destination, source]);
  }
  return undefined;
}
