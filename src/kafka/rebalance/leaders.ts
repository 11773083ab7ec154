// Evens out the preferred leaders by the order of each partition's replicas, which copies nothing.
import type { Sliced } from './moves.ts';
import { firstBy, type Host, type Placed, type Placement, SLICE } from './placement.ts';

/** A new replica takes the place of one that goes. */
export function orderOf({ from, to }: Placed): readonly Host[] {
  if (from === to) return from;
  const added = to.filter((host) => !from.includes(host));
  if (to.length === from.length) return from.map((host) => (to.includes(host) ? host : (added.shift() as Host)));
  const replaced = from.map((host) => (to.includes(host) ? host : added.shift()));
  return replaced.concat(added).filter((host) => host !== undefined);
}

/** Returns the preferred leader of each partition, by its rank. */
export function* evenLeaders({ hosts, partitions }: Placement, mayChange: (placed: Placed) => boolean): Sliced<Host[]> {
  const leaders = partitions.map((placed) => orderOf(placed)[0] as Host);
  const counts = new Map(hosts.map((host) => [host, 0]));
  const countOf = (host: Host) => counts.get(host) ?? 0;
  for (const host of leaders) counts.set(host, countOf(host) + 1);
  // A list keeps what its broker has handed on since, which is cheaper than taking it out.
  const led = new Map(hosts.map((host): [Host, Placed[]] => [host, []]));
  for (const placed of partitions) if (mayChange(placed)) led.get(leaders[placed.rank] as Host)?.push(placed);
  const hand = (placed: Placed, to: Host) => {
    const from = leaders[placed.rank] as Host;
    led.get(to)?.push(placed);
    counts.set(from, countOf(from) - 1).set(to, countOf(to) + 1);
    leaders[placed.rank] = to;
  };

  // Most go straight from a broker above the mean to one below it.
  const holders = hosts.filter(({ held }) => held.length > 0);
  const mean = partitions.length / holders.length;
  for (const placed of partitions) {
    if (placed.rank % SLICE === 0) yield;
    const count = countOf(leaders[placed.rank] as Host);
    if (count <= Math.ceil(mean) || !mayChange(placed)) continue;
    const least = firstBy(placed.to, (a, b) => countOf(a) < countOf(b));
    if (least && countOf(least) < Math.floor(mean)) hand(placed, least);
  }

  /** Hands one on along the shortest chain to a broker with two fewer. If there is none, it returns those it reached. */
  const relieve = (start: Host): Iterable<Host> => {
    const reached = new Map<Host, Placed | undefined>([[start, undefined]]);
    for (const host of reached.keys())
      for (const placed of led.get(host) ?? []) {
        if (leaders[placed.rank] !== host) continue;
        for (const next of placed.to) {
          if (reached.has(next)) continue;
          reached.set(next, placed);
          if (countOf(next) > countOf(start) - 2) continue;
          for (let [to, link] = [next, reached.get(next)]; link; link = reached.get(to)) {
            const from = leaders[link.rank] as Host;
            hand(link, to);
            to = from;
          }
          return [];
        }
      }
    return reached.keys();
  };
  for (const settled = new Set<Host>(); ; yield) {
    const start = firstBy(
      hosts,
      (a, b) => countOf(a) > countOf(b),
      (host) => !settled.has(host),
    );
    if (!start || holders.every((host) => countOf(host) > countOf(start) - 2)) return leaders;
    for (const host of relieve(start)) settled.add(host);
  }
}
