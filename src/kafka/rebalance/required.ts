// The moves that a rule demands: off the leaving brokers, to the wanted number of replicas, and out of a crowded rack.
import type { Objection } from '../declared/refusals.ts';
import { formatBytes } from './amounts.ts';
import type { Goal, Sliced } from './moves.ts';
import { byLoad, countInRack, firstBy, type Host, move, type Placed, type Placement, SLICE } from './placement.ts';

export interface Obstacle extends Objection {
  readonly reason: 'TooFewBrokers' | 'NoSpace';
}

/** The largest go first, while there is most room for them. */
export function* makeRequiredMoves({ open, partitions }: Placement, goal: Goal): Sliced<Obstacle | undefined> {
  const counts = new Map(goal.replicas.map(({ topic, count }) => [topic, count]));
  const racks = [...Map.groupBy(open, ({ rack }) => rack)];
  for (const placed of partitions.toReversed()) {
    const count = counts.get(placed.topic) ?? placed.from.length;
    for (const host of placed.from) if (host.isLeaving) move(placed, host, undefined);
    while (placed.to.length > count) move(placed, mostCrowded(placed), undefined);
    while (placed.to.length < count) {
      const hosts = inEmptiestRacks(placed, racks);
      const host = withRoom(placed, hosts);
      if (!host) return hosts.length > 0 ? noSpace(placed, hosts) : tooFewBrokers(placed, count);
      move(placed, undefined, host);
    }
    placed.isRequired = placed.to !== placed.from;
    if (placed.to !== placed.from || placed.rank % SLICE === 0) yield;
  }
  return undefined;
}

type Racks = readonly (readonly [rack: number, hosts: readonly Host[]])[];

/** Returns whether it has changed anything. */
export function* spreadAll({ open, partitions }: Placement): Sliced<boolean> {
  const racks = [...Map.groupBy(open, ({ rack }) => rack)];
  let hasMoved = false;
  for (const placed of racks.length > 1 ? partitions.toReversed() : []) {
    const { to } = placed;
    spreadOverRacks(placed, racks);
    hasMoved ||= placed.to !== to;
    if (placed.to !== to || placed.rank % SLICE === 0) yield;
  }
  return hasMoved;
}

function spreadOverRacks(placed: Placed, racks: Racks): void {
  while (placed.to.some(({ rack }) => countInRack(placed, rack) > 1)) {
    const [source, hosts] = [mostCrowded(placed), inEmptiestRacks(placed, racks)];
    if (!source || !hosts[0] || countInRack(placed, source.rack) - countInRack(placed, hosts[0].rack) < 2) return;
    const destination = withRoom(placed, hosts);
    if (!destination) return;
    move(placed, source, destination);
  }
}

function mostCrowded(placed: Placed): Host | undefined {
  return firstBy(placed.to, (a, b) => {
    const crowding = countInRack(placed, a.rack) - countInRack(placed, b.rack);
    return crowding === 0 ? byLoad(a, b) > 0 : crowding > 0;
  });
}

/** The brokers that lack the partition, of the racks that have least of it. */
function inEmptiestRacks(placed: Placed, racks: Racks): Host[] {
  const spare = racks.filter(([, hosts]) => hosts.some((host) => !placed.to.includes(host)));
  const least = Math.min(...spare.map(([rack]) => countInRack(placed, rack)));
  const emptiest: Host[] = [];
  for (const [rack, hosts] of spare)
    if (countInRack(placed, rack) === least)
      for (const host of hosts) if (!placed.to.includes(host)) emptiest.push(host);
  return emptiest;
}

function withRoom({ bytes }: Placed, hosts: readonly Host[]): Host | undefined {
  const fitting = firstBy(
    hosts,
    (a, b) => byLoad(a, b) < 0,
    ({ roomBytes }) => bytes <= roomBytes,
  );
  if (!fitting) for (const host of hosts) host.wasTooFull = true;
  return fitting;
}

function tooFewBrokers({ partition, to }: Placed, count: number): Obstacle {
  return {
    reason: 'TooFewBrokers',
    message: `the topic ${partition.topic} would have ${count} ${count === 1 ? 'replica' : 'replicas'}, and ${to.length === 0 ? 'no broker' : to.length === 1 ? 'only 1 broker' : `only ${to.length} brokers`} could hold one`,
    nextStep: 'Keep more brokers that are not cordoned, or give the topic fewer replicas',
  };
}

function noSpace({ partition: { topic, index }, bytes }: Placed, hosts: readonly Host[]): Obstacle {
  const roomiest = firstBy(hosts, (a, b) => a.roomBytes > b.roomBytes);
  return {
    reason: 'NoSpace',
    message: `no broker that may take partition ${index} of ${topic} has room for it`,
    nextStep: `It has ${formatBytes(bytes)}, and broker ${roomiest?.id} would have most left, with ${formatBytes(Math.max(roomiest?.roomBytes ?? 0, 0))} above its reserve. Grow the volumes, add brokers, or shorten the retention`,
  };
}
