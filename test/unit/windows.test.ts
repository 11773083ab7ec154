import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { isOpen, openings, parseFreeze, usableOpening } from '../../src/windows/calendar.ts';
import { parsePattern } from '../../src/windows/pattern.ts';
import { isZone } from '../../src/windows/zone.ts';
import { naiveOpenings } from './naive-calendar.ts';

const calendar = (windows, timeZone = 'UTC', freezes = []) => ({ windows: [windows].flat(), timeZone, freezes });
const minute = (ms) => new Date(ms).toISOString().slice(5, 16);
const next = (of, from, count) =>
  openings(of, Date.parse(`${from}Z`))
    .take(count)
    .map(({ startMs, endMs }) => `${minute(startMs)} ${minute(endMs)}`)
    .toArray();

test('the days of a plain window are those on which it opens', () => {
  expect(next(calendar('Sat,Sun 22:00-04:00'), '2026-12-25T00:00', 3)).toEqual([
    '12-26T22:00 12-27T04:00',
    '12-27T22:00 12-28T04:00',
    '01-02T22:00 01-03T04:00',
  ]);
});

test('windows that touch or overlap are one opening, and a range of days may wrap', () => {
  expect(next(calendar(['Fri-Mon 00:00-24:00', '* * 0-1 ? * TUE']), '2026-12-24T00:00', 1)).toEqual([
    '12-25T00:00 12-29T02:00',
  ]);
});

test('a freeze overrides the windows, includes its last day, and is read in the time zone', () => {
  const frozen = calendar('22:00-04:00', 'Europe/Berlin', ['2026-12-24..2026-12-26']);
  expect(next(frozen, '2026-12-23T12:00', 2)).toEqual(['12-23T21:00 12-23T23:00', '12-26T23:00 12-27T03:00']);
});

test("a cluster's own windows stay in UTC", () => {
  const both = { ...calendar('10:00-11:00', 'Asia/Tokyo'), utcWindows: ['* * 10 ? * *'] };
  expect(next(both, '2026-12-25T00:00', 2)).toEqual(['12-25T01:00 12-25T02:00', '12-25T10:00 12-25T11:00']);
});

test.each([
  ['skip', '2027-03-27T12:00', ['03-28T01:00 03-28T01:30', '03-29T00:15 03-29T00:45']],
  ['repeat', '2027-10-30T12:00', ['10-31T00:15 10-31T00:45', '11-01T01:15 11-01T01:45']],
])('a window in the hour that the clocks %s opens once that night', (_, from, expected) => {
  expect(next(calendar('02:15-02:45', 'Europe/Berlin'), from, 2)).toEqual(expected);
});

const ZONES = ['Europe/Berlin', 'America/Santiago', 'Australia/Lord_Howe', 'Pacific/Kiritimati', 'Pacific/Pago_Pago'];
const clock = (minutes) => `${Math.floor(minutes / 60) % 24}:${String(minutes % 60).padStart(2, '0')}`;

test('a daily window opens exactly 365 times a year, in any zone', async () => {
  const property = fc.property(
    fc.constantFrom(...ZONES),
    fc.integer({ min: 0, max: 4 * 60 }),
    fc.integer({ min: 1, max: 600 }),
    (zone, start, length) => {
      const all = [
        ...openings(calendar(`${clock(start)}-${clock(start + length)}`, zone), Date.UTC(2027, 0)).take(366),
      ];
      expect(all[365].startMs - all[0].startMs).toBe(365 * 86_400_000);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 40 });
});

test('a plain window is open when a wall clock says so, away from a change of clocks', async () => {
  const DAYS = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat'];
  const property = fc.property(
    fc.constantFrom(...ZONES),
    fc.subarray(DAYS, { minLength: 1 }),
    fc.integer({ min: 0, max: 1439 }),
    fc.integer({ min: 1, max: 1439 }),
    fc.integer({ min: 0, max: 60 * 1440 }),
    (timeZone, days, start, length, minutes) => {
      const atMs = Date.UTC(2027, 4, 1) + minutes * 60_000;
      const wall = new Date(`${new Date(atMs).toLocaleString('sv', { timeZone })}Z`);
      const sinceStart = wall.getUTCHours() * 60 + wall.getUTCMinutes() - start;
      const openedOn = DAYS[(wall.getUTCDay() + (sinceStart < 0 ? 6 : 0)) % 7];
      expect(isOpen(calendar(`${days.join()} ${clock(start)}-${clock(start + length)}`, timeZone), atMs)).toBe(
        days.includes(openedOn) && (sinceStart + 1440) % 1440 < length,
      );
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 2000 });
});

test('any mix of windows and freezes opens as a naive calendar says, also when the clocks change', async () => {
  const DAY_MS = 86_400_000;
  const plain = fc
    .tuple(fc.constantFrom('', 'Sun ', 'Fri-Sat '), fc.nat(48), fc.oneof(fc.nat(8), fc.nat(286)))
    .map(([days, start, length]) => `${days}${clock(5 * start)}-${clock(5 * (start + length + 1))}`);
  const quartz = fc
    .tuple(
      fc.constantFrom('*', '*', '10-40'),
      fc.constantFrom('15', '0/30', '59,0'),
      fc.constantFrom('2', '23-3', '0/6'),
      fc.constantFrom('? * *', '? * SUN', '1/2 * ?', 'LW * ?', '? * 1L'),
    )
    .map((fields) => fields.join(' '));
  const changes = fc.constantFrom(
    ...[
      ['Europe/Berlin', '2027-03-28', '2027-10-31'],
      ['America/Santiago', '2027-04-04', '2027-09-05'],
      ['Australia/Lord_Howe', '2027-04-04', '2027-10-03'],
      ['Pacific/Kiritimati', '2027-01-01'],
    ].flatMap(([zone, ...dates]) => dates.map((date) => [zone, Date.parse(date)])),
  );
  const property = fc.property(
    changes,
    fc.array(fc.oneof(plain, quartz), { minLength: 1, maxLength: 5 }),
    fc.array(quartz, { maxLength: 1 }),
    fc.array(fc.tuple(fc.nat(240), fc.nat(150)), { maxLength: 3 }),
    ([timeZone, changeMs], windows, utcWindows, periods) => {
      const [fromMs, toMs] = [changeMs - 3 * DAY_MS, changeMs + 4 * DAY_MS];
      const hour = (count) => new Date(fromMs + (count - 72) * 3_600_000).toISOString().slice(0, 16);
      const freezes = periods.map(([start, length]) => `${hour(start)}..${hour(start + length + 2)}`);
      const mix = { windows, utcWindows, freezes, timeZone };
      const found = openings(mix, fromMs, { days: 8 })
        .filter(({ startMs }) => startMs < toMs)
        .map(({ startMs, endMs }) => ({ startMs: Math.max(startMs, fromMs), endMs: Math.min(endMs, toMs) }));
      expect([...found]).toEqual(naiveOpenings(mix, fromMs, toMs));
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 150 });
});

test.each([
  [calendar(['*/2 * * ? * *', '1/2 * * ? * *']), 'over 1500 openings a day'],
  [{ ...calendar('* 0/2 * ? * *'), utcWindows: ['0-29 * * ? * *'] }, 'over 1500 openings a day'],
  [{ ...calendar([]), utcWindows: Array(51).fill('* * * ? * *') }, 'over 50 windows'],
])('stored windows over a limit are closed, and an operation is told why (%#)', (stored, why) => {
  expect([isOpen(stored, Date.UTC(2027, 0)), next(stored, '2027-01-01T00:00', 1)]).toEqual([false, []]);
  expect(() => usableOpening(stored, Date.UTC(2027, 0), 400)).toThrow(why);
});

test.each([
  ['* * * 30 2 ?', 'never opens'],
  ['* * * ? * * 2020', 'never opens'],
  ['0 0 2 ? * *', 'never open for a minute'],
  ['10:00-10:00:30', 'never open for a minute'],
])('%s cannot be used', (window, why) => {
  expect(() => usableOpening(calendar(window), Date.UTC(2027, 0))).toThrow(why);
});

test.each([
  ['Sat', 'write it as'],
  ['Sa 22:00-04:00', '"Sa" is no day'],
  ['22:00-25:00', '"25:00" is no time'],
  ['22:00-22:00', 'it is empty'],
])('%s cannot be read', (window, why) => {
  expect(() => parsePattern(window)).toThrow(why);
});

test('a day that does not exist, a freeze that ends first and an ambiguous zone are refused', () => {
  expect(() => parseFreeze('2027-02-30', 'UTC')).toThrow('is no date');
  expect(() => parseFreeze('2027-02-03..2027-02-01', 'UTC')).toThrow('end after it begins');
  expect(['BST', 'Mars/Olympus', 'Europe/London'].map(isZone)).toEqual([false, false, true]);
});
