// Evens out the number of replicas by single moves, and picks those whose sizes even out the bytes too.
import { AIM, toleratedGapOf } from './bytes.ts';
import type { Sliced } from './moves.ts';
import {
  byLoad,
  candidatesFrom,
  firstWhere,
  type Host,
  move,
  type Placed,
  type Placement,
  rackPassages,
  reorder,
} from './placement.ts';

/** So many replicas of a fitting size are looked at for one of a topic that the destination has little of. */
const CHOICES = 16;

export function* evenCounts({ open }: Placement): Sliced<boolean> {
  const aimedGap = AIM * toleratedGapOf(open);
  const [spent, hasPassage] = [new Set<Host>(), rackPassages()];
  const ascending = open.toSorted(byLoad);
  const relieve = (source: Host): boolean => {
    for (const destination of ascending) {
      if (destination.held.length >= source.held.length - 1) break;
      if (!hasPassage(source, destination)) continue;
      const placed = choose(source, destination, aimedGap);
      if (placed) {
        reorder(ascending, [source, destination], () => move(placed, source, destination));
        return true;
      }
      destination.wasTooFull ||= (source.held.at(-1)?.bytes ?? 0) > destination.roomBytes;
    }
    return false;
  };
  for (let hasMoved = false; ; yield) {
    const source = ascending.findLast((host) => !spent.has(host));
    if (!source) return hasMoved;
    if (relieve(source)) hasMoved = true;
    else spent.add(source);
  }
}

/** The size is such that the gap in bytes comes down to `aimedGap` as the gap in replicas closes. */
function choose(source: Host, destination: Host, aimedGap: number): Placed | undefined {
  const gap = source.bytes - destination.bytes;
  const ideal = (gap - aimedGap) / (source.held.length - destination.held.length);
  const above = firstWhere(source.held, ({ bytes }) => bytes >= ideal);
  const overshoots = above > 0 && 2 * (source.held[above]?.bytes ?? Infinity) > gap;
  const candidates = candidatesFrom(source, destination, overshoots ? above - 1 : above);
  const first = candidates.next().value as Placed | undefined;
  if (!first) return undefined;
  // A topic's partitions tend to be of one size, and so would otherwise all come to the same broker.
  const topics = (destination.topics ??= countTopics(destination));
  const countOf = ({ topic }: Placed) => topics.get(topic) ?? 0;
  let [best, least] = [first, countOf(first)];
  for (let left = CHOICES; left > 0 && least > 0; left--) {
    const next = candidates.next().value as Placed | undefined;
    if (!next) break;
    if (Math.abs(next.bytes - first.bytes) <= first.bytes / 2 && countOf(next) < least)
      [best, least] = [next, countOf(next)];
  }
  return best;
}

function countTopics({ held }: Host): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { topic } of held) counts.set(topic, (counts.get(topic) ?? 0) + 1);
  return counts;
}
