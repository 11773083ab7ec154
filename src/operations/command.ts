// A kind's command line, as plain data. The build writes it to a file, so that --help loads no kind.

export interface Flag {
  /** As for commander, such as "-l, --selector <labels>". */
  readonly syntax: string;
  /** A flag without one is left out of the help. */
  readonly description?: string;
  /** A "list" may be repeated, or hold several values with commas. */
  readonly value?: 'list' | 'repeated' | 'number';
  /** Its heading in the help. */
  readonly group?: string;
  readonly isRequired?: boolean;
  /** The switch that it also turns on. */
  readonly implies?: string;
  /** Why the flag has no effect. It is accepted with a note that says so. */
  readonly obsolete?: string;
}

export interface CommandLine {
  /** Such as ["kafka", "roll"]. */
  readonly words: readonly string[];
  readonly description: string;
  readonly argument?: readonly [syntax: string, description: string];
  /** Beside those that every operation has. */
  readonly flags: readonly Flag[];
  readonly defaultTimeout: string;
  /** Each without the command's own words. */
  readonly examples: readonly string[];
  /** It stands in for a command of operator-sdk, and so takes Go's syntax too. */
  readonly isSdk?: boolean;
}

/** A command as it was typed. */
export interface Invocation {
  readonly args: readonly string[];
  /** By their names in camel case. */
  readonly flags: Readonly<Record<string, unknown>>;
  /** Prints a line to stderr. */
  note(this: void, text: string): void;
}

/** The fields of a request, beside those that every operation has. */
export interface RequestFields {
  readonly fields: Readonly<Record<string, unknown>>;
  /** What an error calls each field that has no flag of its own name. */
  readonly names: Readonly<Record<string, string>>;
}

export function flag(syntax: string, description: string, value?: Flag['value']): Flag {
  return { syntax, description, value };
}

export function inGroup(group: string, ...flags: readonly Flag[]): Flag[] {
  return flags.map((each) => ({ ...each, group }));
}

/** For flags that are request fields of the same name. */
export function pick({ flags }: Invocation, ...names: readonly string[]): Record<string, unknown> {
  return Object.fromEntries(names.map((name) => [name, flags[name]]));
}
