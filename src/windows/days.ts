// The windows of one time zone, as the spans of time that they give on each day.
import { byStart, joined, type Pattern, type Span } from './pattern.ts';
import { utcTime } from './quartz.ts';
import { clockFrom } from './zone.ts';

/** A pattern with its spans worked out. */
export interface Window extends Pick<Pattern, 'opensOn'> {
  readonly spans: readonly Span[];
}

/** Returns what gives the spans that begin on the day at a wall-clock midnight, in no order. */
export function daysOf(windows: readonly Window[], zone: string): (midnightMs: number) => Span[] {
  const unions = new Map<string, Span[]>();
  return (midnightMs) => {
    const [date, weekday] = [utcTime(midnightMs), new Date(midnightMs).getUTCDay()];
    const open = windows.filter((window) => window.opensOn(date, weekday));
    if (open.length === 0) return [];
    const key = open.map((window) => windows.indexOf(window)).join();
    const all = () => ([] as Span[]).concat(...open.map(({ spans }) => spans));
    const union = unions.get(key) ?? [...joined(all().sort(byStart))];
    unions.set(key, union);

    const clock = clockFrom(zone, midnightMs);
    const place = (span: Span) => {
      const [startMs, endMs] = [clock(midnightMs + span.startMs), clock(midnightMs + span.endMs)];
      // One that the clocks skip altogether opens when they do, and is as long as ever.
      return { startMs, endMs: endMs > startMs ? endMs : startMs + span.endMs - span.startMs };
    };
    // That rule is about each window's own spans, so the union will not do on a day that is cut short.
    const lastMs = union.at(-1)?.endMs ?? 0;
    const isShort = clock(midnightMs + lastMs) - clock(midnightMs) < lastMs;
    return (isShort ? all() : union).map(place);
  };
}
