// How a topic's options or a user's quotas get to what is declared, beside those that other people have set.
import { isSameValue, type Options } from '../declared/options.ts';
import type { Values } from './ledger.ts';

export interface SettingChange {
  readonly name: string;
  /** Undefined removes it. */
  readonly value?: string;
  readonly from?: string;
  /** Someone else has set the value that goes. */
  readonly isForeign: boolean;
}

export interface SettingsPlan {
  readonly changes: SettingChange[];
  /** For the ledger. A declared value counts as pawl's, also if it was there before. */
  readonly values?: Values;
  /** They are no longer declared, and stay as someone else has changed them since. */
  readonly left: string[];
}

export function planSettings(
  declared: Options,
  liveValueOf: (name: string) => string | undefined,
  recorded: Values = {},
): SettingsPlan {
  const [wanted, earlier] = [new Map(Object.entries(declared)), new Map(Object.entries(recorded))];
  const [changes, values, left]: [SettingChange[], [string, string[]][], string[]] = [[], [], []];
  for (const name of [...new Set([...wanted.keys(), ...earlier.keys()])].sort()) {
    const [value, from] = [wanted.get(name), liveValueOf(name)];
    const own = (earlier.get(name) ?? []).filter((each) => isSameValue(each, from)).slice(0, 1);
    const isForeign = from !== undefined && own.length === 0;
    if (isSameValue(value, from)) {
      if (value !== undefined) values.push([name, [value]]);
    } else if (value === undefined && isForeign) left.push(name);
    else {
      changes.push({ name, value, from, isForeign });
      values.push([name, value === undefined ? own : [...own, value]]);
    }
  }
  return { changes, left, values: values.length > 0 ? Object.fromEntries(values) : undefined };
}

export function describeSetting({ name, from = '(none)', value = '(none)' }: SettingChange): string {
  return `${from}${value}`.length > 120 ? name : `${name}: ${from} -> ${value}`;
}
