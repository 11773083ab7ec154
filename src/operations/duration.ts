const UNIT_MS: Readonly<Record<string, number>> = {
  h: 3_600_000,
  m: 60_000,
  s: 1000,
  ms: 1,
  us: 1e-3,
  µs: 1e-3,
  ns: 1e-6,
};
/** It is sticky, and reads digits in one way only, so that its time grows no faster than the text. */
const PART = /(\d+(?:\.\d*)?|\.\d+)(h|ms|m|s|us|µs|ns)/gy;

/** Reads a Go duration such as "1h30m", which includes protobuf's form "5400s". */
export function parseDurationMs(text: string): number | undefined {
  if (text === '0') return 0;
  if (text === '' || text.replace(PART, '') !== '') return undefined;
  let total = 0;
  for (const [, amount, unit = ''] of text.matchAll(PART)) total += Number(amount) * (UNIT_MS[unit] ?? 0);
  // Zero means "no limit", so nothing else may round to it.
  return total > 0 ? Math.max(1, Math.round(total)) : 0;
}

/** For durations that a request schema has already checked. */
export function durationMs(text: string): number {
  const ms = parseDurationMs(text);
  if (ms === undefined) throw new Error(`"${text}" is not a duration`);
  return ms;
}
