// Evens out the bytes of brokers whose numbers of replicas are even, by trading a large replica for a small one.
import type { Sliced } from './moves.ts';
import { candidatesFrom, firstWhere, type Host, move, type Placement, rackPassages } from './placement.ts';

/** Two brokers may differ by this share of the mean, so that each is within about a tenth of it. */
const TOLERANCE = 0.2;
const LEAST_GAP_BYTES = 16 << 20;
/** A plan goes this far into the tolerance. Any further would copy more, and any less would not last. */
export const AIM = 0.8;
/** A trade must close the gap by this share of what it copies, and by so many bytes. */
const [LEAST_YIELD, LEAST_GAIN_BYTES] = [0.1, 1 << 20];

export function toleratedGapOf(open: readonly Host[]): number {
  return Math.max((TOLERANCE * open.reduce((sum, { bytes }) => sum + bytes, 0)) / open.length, LEAST_GAP_BYTES);
}

/** Returns whether it has changed anything. */
export function* evenBytes({ open }: Placement): Sliced<boolean> {
  const tolerated = toleratedGapOf(open);
  for (let round = 0; ; round++) {
    const [ascending, busy, hasPassage] = [open.toSorted((a, b) => a.bytes - b.bytes), new Set<Host>(), rackPassages()];
    for (const heavy of ascending.toReversed()) {
      for (const light of ascending) {
        if (busy.has(light) || busy.has(heavy)) continue;
        if (heavy.bytes - light.bytes <= tolerated) break;
        if (hasPassage(heavy, light) && trade(heavy, light, AIM * tolerated, hasPassage)) busy.add(heavy).add(light);
      }
      yield;
    }
    if (busy.size === 0) return round > 0;
  }
}

function trade(heavy: Host, light: Host, aimedGap: number, hasPassage: (from: Host, to: Host) => boolean): boolean {
  const gap = heavy.bytes - light.bytes;
  // A broker that has more replicas need take none back.
  const isOneWay = heavy.held.length > light.held.length;
  const [small] = isOneWay || !hasPassage(light, heavy) ? [] : candidatesFrom(light, heavy, 0);
  if (!small && !isOneWay) return false;
  const back = small?.bytes ?? 0;
  const ideal = firstWhere(heavy.held, ({ bytes }) => bytes - back >= (gap - aimedGap) / 2);
  const tooLarge = firstWhere(heavy.held, ({ bytes }) => bytes - back >= gap);
  const isWorthIt = (bytes: number) =>
    Math.min(bytes - back, gap - bytes + back) >= Math.max(LEAST_YIELD * (bytes + back), LEAST_GAIN_BYTES);
  const large = candidatesFrom(heavy, light, Math.min(ideal, tooLarge - 1))
    .take(3)
    .find(({ bytes }) => isWorthIt(bytes));
  if (!large) return false;
  move(large, heavy, light);
  if (small) move(small, light, heavy);
  for (const placed of [large, small]) if (placed) placed.isTraded = true;
  return true;
}
