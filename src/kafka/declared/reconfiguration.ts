// Which changed options Kafka can take while it runs. They are set as defaults of the whole cluster, which outrank the files.
import type { Option } from '../../clients/kafka/answers.ts';
import { changedOptions, hasPlaceholder, isSameValue, type Options } from './options.ts';

/** A node that answers. */
export interface Configured {
  readonly loaded: Options;
  readonly wanted: Options;
  readonly settings: readonly Option[];
}

export interface Alteration {
  readonly name: string;
  /** Undefined removes the cluster's default. */
  readonly value?: string;
  /** Whether the nodes then run with what is declared. If not, it only clears the way for a restart. */
  readonly suffices: boolean;
}

/** `overrides` are the cluster's present defaults. One for an option that pawl never declared is left alone. */
export function alterationsFor(nodes: readonly Configured[], overrides: Options): Alteration[] {
  const wanted: Options = Object.assign({}, ...nodes.map((node) => node.wanted)) as Options;
  const names = new Set([
    ...nodes.flatMap((node) => changedOptions(node.loaded, node.wanted)),
    ...Object.keys(wanted).filter((name) => name in overrides && !isSameValue(overrides[name], wanted[name])),
  ]);
  return [...names].sort().flatMap((name): Alteration[] => {
    const settings = nodes.flatMap((node) => node.settings.find((setting) => setting.name === name) ?? []);
    const value = wanted[name];
    const clear = name in overrides ? [{ name, suffices: false }] : [];
    if (settings.length === 0 || settings.some(({ readOnly }) => readOnly) || hasPlaceholder(value ?? '')) return clear;
    if (value !== undefined) return [{ name, value, suffices: true }];
    // A process falls back on the file that it started with, so only naming the default undoes an option in there.
    // Kafka also refuses to be left without a min.insync.replicas.
    if (!settings.some(({ isInFile }) => isInFile) && name !== 'min.insync.replicas') return [{ name, suffices: true }];
    const fallback = settings[0]?.defaultValue;
    return fallback === undefined ? clear : [{ name, value: fallback, suffices: true }];
  });
}

/** Whether the node runs with what an alteration asked for. */
export function hasTaken({ settings }: Pick<Configured, 'settings'>, { name, value }: Alteration): boolean {
  const setting = settings.find((each) => each.name === name);
  return value === undefined ? setting?.isOverridden === false : isSameValue(setting?.value, value);
}

const FORMS: Readonly<Record<string, RegExp>> = {
  'true or false': /^(true|false)$/i,
  'a whole number': /^[+-]?\d+$/,
  'a number': /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i,
};

/** A value on which every restarted node would crash. */
export function wrongType(nodes: readonly Configured[]): string | undefined {
  for (const { wanted, settings } of nodes) {
    for (const { name, type = '' } of settings) {
      const value = wanted[name];
      if (value !== undefined && !hasPlaceholder(value) && FORMS[type]?.test(value.trim()) === false)
        return `the option ${name} must be ${type}`;
    }
  }
  return undefined;
}

/** Changed options that no node knows: a plugin's, or misspelt. */
export function unknownOptions(nodes: readonly Configured[]): string[] {
  const known = new Set(nodes.flatMap(({ settings }) => settings.flatMap(({ name, type }) => (type ? [name] : []))));
  const changed = nodes.flatMap(({ loaded, wanted }) =>
    changedOptions(loaded, wanted).filter((name) => name in wanted),
  );
  return [...new Set(changed)].filter((name) => !known.has(name));
}
