// Quartz cron expressions, read as Strimzi reads them: a set of seconds, not a start time.

/** A moment as a wall clock shows it. Months count from 1. */
export interface WallTime {
  readonly year: number;
  readonly month: number;
  readonly day: number;
  readonly hour: number;
  readonly minute: number;
  readonly second: number;
}

export interface Quartz {
  readonly seconds: ReadonlySet<number>;
  readonly minutes: ReadonlySet<number>;
  readonly hours: ReadonlySet<number>;
  hasDay(date: Pick<WallTime, 'year' | 'month' | 'day'>): boolean;
}

export class BadWindow extends Error {}

interface Field {
  readonly name: string;
  readonly min: number;
  readonly max: number;
  readonly names?: readonly string[];
}

const SECOND: Field = { name: 'second', min: 0, max: 59 };
const MINUTE: Field = { name: 'minute', min: 0, max: 59 };
const HOUR: Field = { name: 'hour', min: 0, max: 23 };
const DAY: Field = { name: 'day of the month', min: 1, max: 31 };
const MONTH: Field = {
  name: 'month',
  min: 1,
  max: 12,
  names: 'JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC'.split(' '),
};
const WEEKDAY: Field = { name: 'day of the week', min: 1, max: 7, names: 'SUN MON TUE WED THU FRI SAT'.split(' ') };
const YEAR: Field = { name: 'year', min: 1970, max: 2199 };

/** `weekday` is 1 for Sunday. */
type DayRule = (day: number, month: { length: number; weekday(day: number): number }) => boolean;

/** Room for every second, minute, hour and day to be listed. */
const MAX_LENGTH = 1000;

export function expectShort(text: string): void {
  if (text.length > MAX_LENGTH) throw new BadWindow(`it is longer than ${MAX_LENGTH} characters`);
}

export function parseQuartz(text: string): Quartz {
  expectShort(text);
  const fields = text.trim().toUpperCase().split(/\s+/);
  const [second = '', minute = '', hour = '', day = '', month = '', weekday = '', year = '*'] = fields;
  if (fields.length < 6 || fields.length > 7)
    throw new BadWindow('it needs six or seven fields: second, minute, hour, day, month, weekday and year');
  if ((day === '?') === (weekday === '?')) throw new BadWindow('exactly one of its two day fields must be ?');

  const [months, years] = [valuesOf(month, MONTH), valuesOf(year, YEAR)];
  const isChosen = remembered(day === '?' ? weekdayRule(weekday) : dayRule(day));
  return {
    seconds: valuesOf(second, SECOND),
    minutes: valuesOf(minute, MINUTE),
    hours: valuesOf(hour, HOUR),
    hasDay: (date) => years.has(date.year) && months.has(date.month) && isChosen(date),
  };
}

/** A search asks about every day of 30 years, and a rule sees only a month's length and its first weekday. */
function remembered(rule: DayRule): Quartz['hasDay'] {
  const byShape = new Map<number, boolean[]>();
  const daysOf = (year: number, month: number) => {
    const length = new Date(Date.UTC(year, month, 0)).getUTCDate();
    const first = new Date(Date.UTC(year, month - 1, 1)).getUTCDay();
    const weekday = (day: number) => ((first + day - 1) % 7) + 1;
    const days =
      byShape.get(length * 7 + first) ?? Array.from({ length }, (_, at) => rule(at + 1, { length, weekday }));
    byShape.set(length * 7 + first, days);
    return days;
  };
  let last = { year: 0, month: 0, days: [] as boolean[] };
  return ({ year, month, day }) => {
    if (last.year !== year || last.month !== month) last = { year, month, days: daysOf(year, month) };
    return last.days[day - 1] ?? false;
  };
}

export function matches(quartz: Quartz, time: WallTime): boolean {
  return (
    quartz.seconds.has(time.second) &&
    quartz.minutes.has(time.minute) &&
    quartz.hours.has(time.hour) &&
    quartz.hasDay(time)
  );
}

export function utcTime(atMs: number): WallTime {
  const date = new Date(atMs);
  return {
    year: date.getUTCFullYear(),
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
  };
}

function dayRule(text: string): DayRule {
  const rules = text.split(',').map((item): DayRule => {
    const [isSpecial, offset, fixed, toWeekday] = /^(?:L(?:-(\d+))?|(\d+)(?=W))(W?)$/.exec(item) ?? [];
    if (!isSpecial) {
      const days = valuesOf(item, DAY);
      return (day) => days.has(day);
    }
    if (Number(offset) > 30) throw new BadWindow(`${item} counts back more than 30 days`);
    if (fixed !== undefined) numberOf(fixed, DAY);
    return (day, month) => {
      const anchor = fixed === undefined ? month.length - Number(offset ?? 0) : Number(fixed);
      if (anchor < 1 || anchor > month.length) return false;
      if (!toWeekday) return day === anchor;
      // The nearest of Monday to Friday, without leaving the month.
      const shifts: Record<number, number> = { 7: anchor === 1 ? 2 : -1, 1: anchor === month.length ? -2 : 1 };
      return day === anchor + (shifts[month.weekday(anchor)] ?? 0);
    };
  });
  return (day, month) => rules.some((rule) => rule(day, month));
}

function weekdayRule(text: string): DayRule {
  const [isSpecial, name = '', nth] = /^(\d|[A-Z]{3})(?:L|#(\d+))$/.exec(text) ?? [];
  if (!isSpecial) {
    const weekdays = valuesOf(text === 'L' ? '7' : text, WEEKDAY);
    return (day, month) => weekdays.has(month.weekday(day));
  }
  const wanted = numberOf(name, WEEKDAY);
  if (nth !== undefined && !/^[1-5]$/.test(nth)) throw new BadWindow('the number after # must be from 1 to 5');
  return (day, month) =>
    month.weekday(day) === wanted && (nth === undefined ? day + 7 > month.length : Math.ceil(day / 7) === Number(nth));
}

function valuesOf(text: string, field: Field): Set<number> {
  const { name, min, max } = field;
  const values = new Set<number>();
  for (const item of text.split(',')) {
    const [isValid, from, to, step] = /^(?:\*|(?=\/)|(\d+|[A-Z]{3})(?:-(\d+|[A-Z]{3}))?)(?:\/(\d+))?$/.exec(item) ?? [];
    if (!isValid) throw new BadWindow(`"${item}" is no ${name}`);
    if (step !== undefined && (Number(step) < 1 || Number(step) > max))
      throw new BadWindow(`the step in "${item}" must be from 1 to ${max}`);
    // Quartz takes MON/2 as MON, which nobody who writes it can mean.
    if (step !== undefined && /[A-Z]/.test(item))
      throw new BadWindow(`Quartz ignores the step in "${item}": write the ${name} as a number`);
    const first = from === undefined ? min : numberOf(from, field);
    const last = to === undefined ? (from === undefined || step !== undefined ? max : first) : numberOf(to, field);
    if (last < first && field === YEAR) throw new BadWindow(`the years "${item}" run backwards`);
    const span = max - min + 1;
    for (let value = first; value <= (last < first ? last + span : last); value += Number(step ?? 1))
      values.add(min + ((value - min) % span));
  }
  return values;
}

function numberOf(text: string, { name, min, max, names = [] }: Field): number {
  const value = /^\d+$/.test(text) ? Number(text) : names.includes(text) ? names.indexOf(text) + 1 : NaN;
  if (value >= min && value <= max) return value;
  throw new BadWindow(`"${text}" is no ${name} (${min} to ${max})`);
}
