// Some of Kafka's options are one setting under several names. Only the first name can be set while Kafka runs.
import type { Options } from './options.ts';

const [MINUTE_MS, HOUR_MS] = [60_000n, 3_600_000n];

/** In Kafka's order, with the unit of each: the first that is set wins. */
const SYNONYMS: readonly Readonly<Record<string, bigint>>[] = [
  { 'log.retention.ms': 1n, 'log.retention.minutes': MINUTE_MS, 'log.retention.hours': HOUR_MS },
  { 'log.roll.ms': 1n, 'log.roll.hours': HOUR_MS },
  { 'log.roll.jitter.ms': 1n, 'log.roll.jitter.hours': HOUR_MS },
];

const GROUPS = new Map(
  SYNONYMS.flatMap((units) =>
    Object.keys(units).map((name, _, names) => [name, { names, unit: units[name] }] as const),
  ),
);

export function synonymsOf(name: string): readonly string[] {
  return GROUPS.get(name)?.names ?? [name];
}

export function primaryName(name: string): string {
  return synonymsOf(name)[0] ?? name;
}

/** The name under which `options` decide the setting, if they do. */
export function decidingName(options: Partial<Options>, name: string): string | undefined {
  return synonymsOf(name).find((each) => options[each] !== undefined);
}

/** In the unit of the primary name. */
export function valueOf(options: Partial<Options>, name: string): string | undefined {
  const deciding = decidingName(options, name) ?? name;
  const [value, unit] = [options[deciding], GROUPS.get(deciding)?.unit];
  if (value === undefined || unit === undefined || !/^\s*[+-]?\d+\s*$/.test(value)) return value;
  const scaled = BigInt(value) * unit;
  // Any negative retention means for ever.
  return String(scaled < 0n && name.startsWith('log.retention.') ? -1n : scaled);
}
