// One window expression, plain or Quartz, as the days on which it opens and its spans on such a day.
import { BadWindow, expectShort, parseQuartz, type Quartz, type WallTime } from './quartz.ts';

/** From its start until just before its end. */
export interface Span {
  readonly startMs: number;
  readonly endMs: number;
}

export interface Pattern {
  /** Counted from midnight, in order. The last may reach into the next day. */
  spans(): IteratorObject<Span>;
  /** `weekday` is 0 for Sunday. */
  readonly opensOn: (date: WallTime, weekday: number) => boolean;
}

const WEEKDAYS = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];
const PLAIN = /^(?:(.*?)\s+)?(\d\d?:\d\d(?::\d\d)?)\s*[-–]\s*(\d\d?:\d\d(?::\d\d)?)$/;

export function parsePattern(text: string): Pattern {
  if (!text.includes(':') && /^[\d*/]/.test(text.trim())) return quartzPattern(text);
  expectShort(text);
  const [isPlain, days, from = '', to = ''] = PLAIN.exec(text.trim()) ?? [];
  if (!isPlain) throw new BadWindow('write it as "Sat,Sun 22:00-04:00", or as a Quartz expression');
  const [startMs, endMs] = [timeOfDay(from), timeOfDay(to)];
  if (from.startsWith('24')) throw new BadWindow('write a start at midnight as 00:00');
  if (startMs === endMs) throw new BadWindow('it is empty; a whole day is 00:00-24:00');
  const weekdays = days === undefined ? undefined : weekdaysOf(days);
  return {
    spans: () => [{ startMs, endMs: endMs > startMs ? endMs : endMs + timeOfDay('24:00') }].values(),
    opensOn: (_, weekday) => weekdays?.has(weekday) ?? true,
  };
}

function quartzPattern(text: string): Pattern {
  const quartz = parseQuartz(text);
  return { spans: () => joined(quartzSpans(quartz)), opensOn: (date) => quartz.hasDay(date) };
}

function* quartzSpans(quartz: Quartz): Generator<Span> {
  const sorted = (values: ReadonlySet<number>) => [...values].sort((a, b) => a - b);
  const minutes = sorted(quartz.minutes);
  const inMinute = [
    ...joined(sorted(quartz.seconds).map((second) => ({ startMs: second * 1000, endMs: (second + 1) * 1000 }))),
  ];
  for (const hour of sorted(quartz.hours)) {
    for (const minute of minutes) {
      const atMs = (hour * 60 + minute) * 60_000;
      for (const { startMs, endMs } of inMinute) yield { startMs: atMs + startMs, endMs: atMs + endMs };
    }
  }
}

/** Makes one of spans that touch or overlap. They must come in the order of their starts. */
export function* joined(spans: Iterable<Span>): Generator<Span, undefined> {
  let open: Span | undefined;
  for (const span of spans) {
    if (open && span.startMs > open.endMs) yield open;
    if (!open || span.startMs > open.endMs) open = span;
    else if (span.endMs > open.endMs) open = { startMs: open.startMs, endMs: span.endMs };
  }
  if (open) yield open;
}

export function byStart(a: Span, b: Span): number {
  return a.startMs - b.startMs;
}

function timeOfDay(text: string): number {
  const [hour = 0, minute = 0, second = 0] = text.split(':').map(Number);
  const seconds = (hour * 60 + minute) * 60 + second;
  if (minute > 59 || second > 59 || seconds > 86_400) throw new BadWindow(`"${text}" is no time of day`);
  return seconds * 1000;
}

function weekdaysOf(text: string): Set<number> {
  const numberOf = (name: string) => {
    const index = WEEKDAYS.findIndex((day) => name.length >= 3 && day.startsWith(name.toLowerCase()));
    if (index < 0) throw new BadWindow(`"${name}" is no day such as Mon, or range such as Mon-Fri`);
    return index;
  };
  return new Set(
    text.split(',').flatMap((item) => {
      const [, from = item.trim(), to = from] = /^\s*(\w+)\s*[-–]\s*(\w+)\s*$/.exec(item) ?? [];
      const first = numberOf(from);
      return Array.from({ length: ((numberOf(to) - first + 7) % 7) + 1 }, (_, index) => (first + index) % 7);
    }),
  );
}
