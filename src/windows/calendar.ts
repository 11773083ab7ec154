// When disruptive steps may start: inside any window, and outside every freeze.
import { type Pattern, parsePattern, type Span } from './pattern.ts';
import { BadWindow } from './quartz.ts';
import { DAY_MS, formatTime, instantOf, parseTime } from './zone.ts';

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

/** "FROM..TO", or one day. A bare date includes that whole day. */
export function parseFreeze(text: string, zone: string): Span {
  const [from = '', to = from, ...rest] = text.split('..');
  const span = { startMs: parseTime(from, zone), endMs: parseTime(to, zone, true) };
  if (rest.length > 0 || span.endMs <= span.startMs)
    throw new BadWindow('it must be FROM..TO, and end after it begins');
  return span;
}

/** Those that end after `fromMs`, in order. One that is under way has its true start, if that is within `lookBackDays`. */
export function* openings(
  calendar: Calendar,
  fromMs: number,
  { lookBackDays = 0, days = HORIZON_DAYS } = {},
): Generator<Span, undefined, undefined> {
  const freezes = calendar.freezes
    .map((text) => parseFreeze(text, calendar.timeZone))
    .sort((a, b) => a.startMs - b.startMs);
  const firstDayMs = Math.floor(fromMs / DAY_MS - 2 - lookBackDays) * DAY_MS;
  let open: Span | undefined;
  for (const span of spansOf(calendar, firstDayMs, lookBackDays + days + 4)) {
    for (const part of without(span, freezes)) {
      if (open && part.startMs > open.endMs && open.endMs > fromMs) yield open;
      open = open && part.startMs <= open.endMs ? { ...open, endMs: Math.max(open.endMs, part.endMs) } : part;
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
  for (const opening of openings(calendar, nowMs, { lookBackDays })) {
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

/** In the order of their starts. They may overlap. */
function* spansOf({ windows, utcWindows = [], timeZone }: Calendar, firstDayMs: number, days: number): Generator<Span> {
  const inZone = (zone: string) => (text: string) => ({ zone, pattern: parsePattern(text) });
  const all = [...windows.map(inZone(timeZone)), ...utcWindows.map(inZone('UTC'))];
  if (all.length === 0) all.push(inZone('UTC')('00:00-24:00'));
  let pending: Span[] = [];
  for (let day = 0; day <= days; day++) {
    const midnightMs = firstDayMs + day * DAY_MS;
    pending = [...pending, ...all.flatMap(({ zone, pattern }) => spansOn(pattern, zone, midnightMs))].sort(
      (a, b) => a.startMs - b.startMs,
    );
    // No zone's next day begins this early.
    const settled = day === days ? -1 : pending.findIndex(({ startMs }) => startMs >= midnightMs + DAY_MS / 3);
    yield* pending.splice(0, settled < 0 ? pending.length : settled);
  }
}

function spansOn({ spans, opensOn }: Pattern, zone: string, midnightMs: number): Span[] {
  if (!opensOn(midnightMs)) return [];
  const [startOffset, endOffset] = [midnightMs, midnightMs + 2 * DAY_MS].map(
    (wallMs) => wallMs - instantOf(zone, wallMs),
  );
  const at = (ms: number) =>
    startOffset === endOffset ? midnightMs + ms - (startOffset ?? 0) : instantOf(zone, midnightMs + ms);
  return spans.map((span) => {
    const [startMs, endMs] = [at(span.startMs), at(span.endMs)];
    // One that the clocks skip altogether opens when they do, and is as long as ever.
    return { startMs, endMs: endMs > startMs ? endMs : startMs + span.endMs - span.startMs };
  });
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
