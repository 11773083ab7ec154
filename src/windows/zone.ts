// Wall-clock time in an IANA zone. A wall time is given as the milliseconds that it would be in UTC.
import { BadWindow } from './quartz.ts';

export const DAY_MS = 86_400_000;
const formats = new Map<string, Intl.DateTimeFormat>();

export function offsetMs(zone: string, atMs: number): number {
  if (zone === 'UTC') return 0;
  const [, sign = '+', hours = '0', minutes = '0'] =
    /GMT(?:([+-])(\d+):(\d+))?/.exec(formatOf(zone).format(atMs)) ?? [];
  return Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

/** A time that the clocks repeat is its first occurrence, and one that they skip is the moment at which they do. */
export function instantOf(zone: string, wallMs: number): number {
  return acrossChange(zone, wallMs - DAY_MS, wallMs + DAY_MS)(wallMs);
}

/** As `instantOf`, for many times of the day that begins at `midnightMs` and of the next. */
export function clockFrom(zone: string, midnightMs: number): (wallMs: number) => number {
  return acrossChange(zone, midnightMs - DAY_MS, midnightMs + 3 * DAY_MS);
}

/** The clocks must change at most once between the two moments. */
function acrossChange(zone: string, fromMs: number, toMs: number): (wallMs: number) => number {
  const [before, after] = [offsetMs(zone, fromMs), offsetMs(zone, toMs)];
  if (before === after) return (wallMs) => wallMs - before;
  let [early, late] = [fromMs, toMs];
  while (late - early > 1) {
    const middle = Math.floor((early + late) / 2);
    if (offsetMs(zone, middle) === before) early = middle;
    else late = middle;
  }
  return (wallMs) => (wallMs - before < late ? wallMs - before : Math.max(late, wallMs - after));
}

/** Such as "2026-12-26 22:00 Europe/Berlin", with seconds only if there are any. */
export function formatTime(zone: string, atMs: number): string {
  const wall = new Date(atMs + offsetMs(zone, atMs)).toISOString();
  return `${wall.slice(0, 10)} ${wall.slice(11, 19).replace(/:00$/, '')} ${zone}`;
}

/** A date, or a date and time. Without an offset it is read in `zone`. With `isEnd`, a bare date is the end of that day. */
export function parseTime(text: string, zone: string, isEnd = false): number {
  const [, date, time, offset] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/.exec(text.trim()) ?? [];
  const wallMs = Date.parse(`${date}T${time ?? '00:00'}Z`);
  if (Number.isNaN(wallMs) || !new Date(`${date}T00:00Z`).toISOString().startsWith(date ?? ''))
    throw new BadWindow(`"${text}" is no date or time such as 2026-12-24 or 2026-12-24T18:00`);
  return offset ? Date.parse(`${date}T${time}${offset}`) : instantOf(zone, wallMs + (isEnd && !time ? DAY_MS : 0));
}

export function isZone(zone: string): boolean {
  try {
    // An abbreviation such as BST is accepted, and may well mean another place than was meant.
    return zone.length <= 100 && (zone.includes('/') || /^(UTC|GMT)$/i.test(zone)) && Boolean(formatOf(zone));
  } catch {
    return false;
  }
}

function formatOf(zone: string): Intl.DateTimeFormat {
  // A name is valid in any mix of cases, so its spellings would fill the memory.
  const key = zone.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  const format = formats.get(key) ?? new Intl.DateTimeFormat('en-US', { timeZone: zone, timeZoneName: 'longOffset' });
  formats.set(key, format);
  return format;
}
