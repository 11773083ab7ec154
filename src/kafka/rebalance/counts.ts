// Evens out the number of replicas by single moves, and picks those whose sizes even out the bytes too.
import { AIM, toleratedGapOf } from './bytes.ts';
import type { Sliced } from './moves.ts';
import {
  candidatesFrom,
  firstBy,
  firstWhere,
  type Host,
  hasFewer,
  move,
  type Placed,
  type Placement,
  rackPassages,
} from './placement.ts';

/** So many replicas of a fitting size are looked at for one of a topic that the destination has little of. */
const CHOICES = 16;

export function* evenCounts({ open }: Placement): Sliced<boolean> {
  const aimedGap = AIM * toleratedGapOf(open);
  const [spent, hasPassage] = [new Set<Host>(), rackPassages()];
  let hasMoved = false;
  for (;;) {
    const source = firstBy(
      open,
      (a, b) => hasFewer(b, a),
      (host) => !spent.has(host),
    );
    if (!source) return hasMoved;
    const tried = new Set<Host>();
    const isEligible = (host: Host) =>
      host.held.length < source.held.length - 1 && !tried.has(host) && hasPassage(source, host);
    for (;;) {
      const destination = firstBy(open, hasFewer, isEligible);
      const placed = destination && choose(source, destination, aimedGap);
      if (placed) move(placed, source, destination);
      else if (!destination) spent.add(source);
      hasMoved ||= placed !== undefined;
      yield;
      if (placed || !destination) break;
      tried.add(destination);
      destination.wasTooFull ||= (source.held.at(-1)?.bytes ?? 0) > destination.roomBytes;
    }
  }
}

/** The size is such that the gap in bytes comes down to `aimedGap` as the gap in replicas closes. */
function choose(source: Host, destination: Host, aimedGap: number): Placed | undefined {
  const gap = source.bytes - destination.bytes;
  const ideal = (gap - aimedGap) / (source.held.length - destination.held.length);
  const above = firstWhere(source, ({ bytes }) => bytes >= ideal);
  const overshoots = above > 0 && 2 * (source.held[above]?.bytes ?? Infinity) > gap;
  const candidates = candidatesFrom(source, destination, overshoots ? above - 1 : above);
  const first = candidates.next().value as Placed | undefined;
  if (!first) return undefined;
  // A topic's partitions tend to be of one size, and so would otherwise all come to the same broker.
  const topics = (destination.topics ??= countTopics(destination));
  const countOf = ({ topic }: Placed) => topics.get(topic) ?? 0;
  const alike = candidates.take(CHOICES).filter(({ bytes }) => Math.abs(bytes - first.bytes) <= first.bytes / 2);
  return countOf(first) === 0 ? first : firstBy([first, ...alike], (a, b) => countOf(a) < countOf(b));
}

function countTopics({ held }: Host): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { topic } of held) counts.set(topic, (counts.get(topic) ?? 0) + 1);
  return counts;
}
