// When disruptive steps may start: inside any window, and outside every freeze.
import { daysOf, type Window } from './days.ts';
import { byStart, joined, parsePattern, type Span } from './pattern.ts';
import { BadWindow } from './quartz.ts';
import { DAY_MS, formatTime, parseTime } from './zone.ts';

/** As history holds it. With no windows it is always open, freezes aside. */
export interface Calendar {
  readonly windows: readonly string[];
  /** A cluster's own, which are in UTC whatever the zone. */
  readonly utcWindows?: readonly string[];
  readonly freezes: readonly string[];
  readonly timeZone: string;
}

/** In place of a window: those of the Kafka resource. */
export const CLUSTER_WINDOWS = 'cluster';
/** Planning, taking the lock and judging safety all come before a step. */
export const MIN_OPENING_MS = 60_000;
/** Long enough for a weekday on 29 February to come round once or twice. */
const HORIZON_DAYS = 30 * 366;
/** An opening that lasts longer is given as endless. */
export const LONGEST_DAYS = 400;
const OPENINGS_TRIED = 5000;
/** In a request, and as many again in a cluster. */
export const MAX_WINDOWS = 50;
/** A search may read 800 days span by span. This leaves room for a window that opens every minute. */
const MAX_SPANS_A_DAY = 1500;

class TooIntricate extends BadWindow {}

/** Throws a BadWindow for windows that cannot be read, or that would take too long to search. */
export function expectSearchable(calendar: Pick<Calendar, 'windows' | 'utcWindows'>): void {
  windowsOf(calendar);
}

/** "FROM..TO", or one day. A bare date includes that whole day. */
export function parseFreeze(text: string, zone: string): Span {
  const [from = '', to = from, ...rest] = text.split('..');
  const span = { startMs: parseTime(from, zone), endMs: parseTime(to, zone, true) };
  if (rest.length > 0 || span.endMs <= span.startMs)
    throw new BadWindow('it must be FROM..TO, and end after it begins');
  return span;
}

/**
 * Those that end after `fromMs`, in order. One that is under way has its true start, if that is within `lookBackDays`.
 * Windows that are over the limits never open. A stored request may have such, and must still be shown and deleted.
 */
export function* openings(
  calendar: Calendar,
  fromMs: number,
  range: { lookBackDays?: number; days?: number } = {},
): Generator<Span, undefined, undefined> {
  try {
    yield* search(calendar, fromMs, range);
  } catch (error) {
    if (!(error instanceof TooIntricate)) throw error;
  }
}

function* search(
  calendar: Calendar,
  fromMs: number,
  { lookBackDays = 0, days = HORIZON_DAYS },
): Generator<Span, undefined, undefined> {
  const firstDayMs = Math.floor(fromMs / DAY_MS - 2 - lookBackDays) * DAY_MS;
  let open: Span | undefined;
  for (const spans of spansOf(calendar, firstDayMs, lookBackDays + days + 4)) {
    for (const span of spans) {
      if (open && span.startMs > open.endMs && open.endMs > fromMs) yield open;
      if (!open || span.startMs > open.endMs) open = span;
      else if (span.endMs > open.endMs) open = { startMs: open.startMs, endMs: span.endMs };
      if (open.endMs - Math.max(open.startMs, fromMs) > LONGEST_DAYS * DAY_MS)
        return yield { ...open, endMs: Infinity };
    }
  }
  if (open && open.endMs > fromMs) yield open;
}

export function isOpen(calendar: Calendar, atMs: number): boolean {
  const [first] = openings(calendar, atMs, { days: 0 });
  return first !== undefined && first.startMs <= atMs;
}

/** The present or next opening that is long enough to use. Throws if there is none. */
export function usableOpening(calendar: Calendar, nowMs: number, lookBackDays = 0): Span {
  let tried = 0;
  for (const opening of search(calendar, nowMs, { lookBackDays })) {
    if (opening.endMs - opening.startMs >= MIN_OPENING_MS) return opening;
    if (++tried === OPENINGS_TRIED) break;
  }
  throw new BadWindow(
    tried === 0
      ? 'the window never opens in the next 30 years'
      : 'the window is never open for a minute on end. A Quartz expression is a set of seconds and not a start time, so 02:00 to 04:00 is "* * 2-3 ? * *"',
  );
}

export function describeClosure(calendar: Calendar, nowMs: number, opensAtMs: number): string {
  const freeze = calendar.freezes.find((text) => {
    const { startMs, endMs } = parseFreeze(text, calendar.timeZone);
    return startMs <= nowMs && nowMs < endMs;
  });
  return `${freeze ? `the freeze ${freeze} keeps the window` : 'the maintenance window is'} closed until ${formatTime(calendar.timeZone, opensAtMs)}`;
}

function windowsOf({ windows, utcWindows = [] }: Pick<Calendar, 'windows' | 'utcWindows'>): [Window[], Window[]] {
  if (Math.max(windows.length, utcWindows.length) > MAX_WINDOWS)
    throw new TooIntricate(`there are over ${MAX_WINDOWS} windows`);
  let left = MAX_SPANS_A_DAY;
  const read = (text: string): Window => {
    const pattern = parsePattern(text);
    const spans = [...pattern.spans().take(left + 1)];
    left -= spans.length;
    if (left >= 0) return { spans, opensOn: pattern.opensOn };
    throw new TooIntricate(
      `the windows together have over ${MAX_SPANS_A_DAY} openings a day. A Quartz expression is a set of seconds, so its first field is usually *`,
    );
  };
  return [windows.map(read), (windows.length + utcWindows.length > 0 ? utcWindows : ['00:00-24:00']).map(read)];
}

/** About a day's at a time, in the order of their starts and without the freezes. They may overlap. */
function* spansOf(calendar: Calendar, firstDayMs: number, days: number): Generator<Span[]> {
  const [local, utc] = windowsOf(calendar);
  const [localOn, utcOn] = [daysOf(local, calendar.timeZone), daysOf(utc, 'UTC')];
  const freezes = [...joined(calendar.freezes.map((text) => parseFreeze(text, calendar.timeZone)).sort(byStart))];
  let pending: Span[] = [];
  for (let day = 0; day <= days; day++) {
    const midnightMs = firstDayMs + day * DAY_MS;
    // In any zone, this day's spans lie between these two.
    const [earliestMs, latestMs] = [midnightMs - DAY_MS, midnightMs + 3 * DAY_MS];
    const near = freezes.filter(({ startMs, endMs }) => startMs < latestMs && endMs > earliestMs);
    if (!near.some(({ startMs, endMs }) => startMs <= earliestMs && endMs >= latestMs)) {
      const spans = localOn(midnightMs).concat(utcOn(midnightMs));
      pending = pending.concat(near.length > 0 ? spans.flatMap((span) => without(span, near)) : spans).sort(byStart);
    }
    // No zone's next day begins this early.
    const settled = day === days ? -1 : pending.findIndex(({ startMs }) => startMs >= midnightMs + DAY_MS / 3);
    yield pending.splice(0, settled < 0 ? pending.length : settled);
  }
}

function without(span: Span, freezes: readonly Span[]): Span[] {
  const parts: Span[] = [];
  let { startMs } = span;
  for (const freeze of freezes) {
    if (freeze.startMs > startMs) parts.push({ startMs, endMs: Math.min(freeze.startMs, span.endMs) });
    startMs = Math.max(startMs, freeze.endMs);
  }
  return [...parts, { startMs, endMs: span.endMs }].filter((part) => part.startMs < part.endMs);
}
