// The calendar's rules without its shortcuts: every span of every window on every day, placed one by one.
import { parseFreeze } from '../../src/windows/calendar.ts';
import { parsePattern } from '../../src/windows/pattern.ts';
import { utcTime } from '../../src/windows/quartz.ts';
import { DAY_MS, offsetMs } from '../../src/windows/zone.ts';

/** The first moment at which the clocks show this time or a later one. They change only on a quarter of an hour. */
function firstShowing(zone, wallMs) {
  const offsets = [-DAY_MS, DAY_MS].map((shift) => offsetMs(zone, wallMs + shift));
  let atMs = wallMs - Math.max(...offsets);
  while (atMs + offsetMs(zone, atMs) < wallMs)
    atMs = Math.min(wallMs - Math.min(...offsets), (Math.floor(atMs / 900_000) + 1) * 900_000);
  return atMs;
}

function spansOf(text, zone, midnightMs) {
  const pattern = parsePattern(text);
  if (!pattern.opensOn(utcTime(midnightMs), new Date(midnightMs).getUTCDay())) return [];
  return [...pattern.spans()].map((span) => {
    const [startMs, endMs] = [span.startMs, span.endMs].map((ms) => firstShowing(zone, midnightMs + ms));
    return { startMs, endMs: endMs > startMs ? endMs : startMs + span.endMs - span.startMs };
  });
}

/** Cut to the time from `fromMs` to `toMs`. */
export function naiveOpenings({ windows, utcWindows, freezes, timeZone }, fromMs, toMs) {
  const spans = [];
  for (let dayMs = (Math.floor(fromMs / DAY_MS) - 3) * DAY_MS; dayMs < toMs + DAY_MS; dayMs += DAY_MS) {
    spans.push(...windows.flatMap((text) => spansOf(text, timeZone, dayMs)));
    spans.push(...utcWindows.flatMap((text) => spansOf(text, 'UTC', dayMs)));
  }
  const frozen = freezes.map((text) => parseFreeze(text, timeZone));
  const covers = (list, atMs) => list.some(({ startMs, endMs }) => startMs <= atMs && atMs < endMs);
  const edges = [fromMs, toMs, ...[...spans, ...frozen].flatMap(({ startMs, endMs }) => [startMs, endMs])];
  const found = [];
  let startMs;
  for (const atMs of [...new Set(edges)].filter((ms) => fromMs <= ms && ms <= toMs).sort((a, b) => a - b)) {
    if (atMs < toMs && covers(spans, atMs) && !covers(frozen, atMs)) startMs ??= atMs;
    else if (startMs !== undefined) {
      found.push({ startMs, endMs: atMs });
      startMs = undefined;
    }
  }
  return found;
}
