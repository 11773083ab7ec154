import {
  boolYaml11Tag,
  CORE_SCHEMA,
  defineScalarTag,
  FAILSAFE_SCHEMA,
  floatCoreTag,
  intYaml11Tag,
  loadAll,
  mergeTag,
  NOT_RESOLVED,
  YAMLException,
} from 'js-yaml';
import { decodeText } from '../clients/text.ts';
import { HIDDEN } from './secrets.ts';

// Kubernetes tools read `yes` and `0644` as YAML 1.1 does, but leave dates and `12:30` as strings.
const SCHEMA = CORE_SCHEMA.withTags(
  boolYaml11Tag,
  mergeTag,
  defineScalarTag(intYaml11Tag.tagName, {
    ...intYaml11Tag,
    resolve: (source, ...rest) => (source.includes(':') ? NOT_RESOLVED : intYaml11Tag.resolve(source, ...rest)),
  }),
);

/** A number that would not be written the same again stays text: 4.10 is a version, and 2^63 - 1 a limit. */
const EXACT_SCHEMA = SCHEMA.withTags(
  ...[intYaml11Tag, floatCoreTag].map((tag) =>
    defineScalarTag(tag.tagName, {
      ...tag,
      resolve: (source, ...rest) => (String(Number(source)) === source ? tag.resolve(source, ...rest) : NOT_RESOLVED),
    }),
  ),
);

const TEXT_SCHEMA = FAILSAFE_SCHEMA.withTags(mergeTag);

/** Parsing takes about 500 bytes a value. A CRD of 2 MB has under a third as many. */
const MAX_VALUES_IN_FILE = 300_000;
const MAX_BYTES_IN_FILE = 16 << 20;
const FILE_TOO_LARGE = 'it is far larger than an object that Kubernetes can store';
const MAX_WEIGHT = 64 << 20;
const WEIGHT_OF_VALUE = 32;
/** Aliases may make a file this many times larger, and add this much more, so that a small request stays a small job. */
const ALIAS_GROWTH = 4;
const ALIAS_WEIGHT = 1 << 20;

export class UnreadableYaml extends Error {}

/** Bounds the time and memory that several files take together. */
export class Allowance {
  #left: number;

  constructor(weight = MAX_WEIGHT) {
    this.#left = weight;
  }

  get isSpent(): boolean {
    return this.#left < 0;
  }

  spend(values: number, characters: number): void {
    this.#left -= values * WEIGHT_OF_VALUE + characters;
    if (this.isSpent) throw new Error('with it, the input holds far more than a cluster can take');
  }
}

export interface ParseOptions {
  readonly allowance?: Allowance;
  /** For what a request carries. Also refuses a key that is given twice, and aliases that add much. */
  readonly exact?: boolean;
  /** Gives every scalar as it was written. */
  readonly asText?: boolean;
  /** For a file that holds many objects. */
  readonly maxValues?: number;
}

/** The documents of a YAML or JSON file, without the empty ones. */
export function parseDocuments(
  path: string,
  content: Buffer,
  { allowance = new Allowance(), exact = false, asText = false, maxValues = MAX_VALUES_IN_FILE }: ParseOptions = {},
): unknown[] {
  try {
    allowance.spend(0, content.length);
    if (content.length > MAX_BYTES_IN_FILE) throw new Error(FILE_TOO_LARGE);
    const text = decodeText(content);
    const values = mostValuesIn(text, maxValues);
    allowance.spend(values, 0);
    if (values > maxValues)
      throw new Error(maxValues === MAX_VALUES_IN_FILE ? FILE_TOO_LARGE : `it has over ${maxValues} lines and values`);
    const all = loadAll(text, { schema: asText ? TEXT_SCHEMA : exact ? EXACT_SCHEMA : SCHEMA, json: !exact });
    // Aliases are shared in memory, so a tiny file can stand for gigabytes of JSON.
    if (text.includes('&') && text.includes('*')) {
      if (exact) weigh(all, new Allowance(ALIAS_WEIGHT + values * 2 * WEIGHT_OF_VALUE + text.length * ALIAS_GROWTH));
      weigh(all, allowance);
    }
    // Kubernetes refuses `version: 4.10` as an annotation. It was meant as text, and "4.1" would not be that text.
    const maps = all.flatMap(stringMapsIn);
    if (maps.some((map) => Object.values(map).some((value) => typeof value !== 'string'))) {
      const asWritten = loadAll(text, { schema: TEXT_SCHEMA, json: true }).flatMap(stringMapsIn);
      for (const [index, map] of maps.entries()) {
        for (const key of Object.keys(map)) delete map[key];
        Object.assign(map, asWritten[index]);
      }
    }
    return all.filter((document) => document != null);
  } catch (error) {
    if (!(error instanceof YAMLException))
      throw new UnreadableYaml(`${path} cannot be read: ${(error as Error).message.split('\n')[0]}`);
    throw new UnreadableYaml(
      `${path}${error.mark ? ` line ${error.mark.line + 1}` : ''} is not valid YAML: ${withoutQuotation(error.reason)}`,
    );
  }
}

/** A password that starts with * or ! is taken for an alias or a tag, which the parser's reason then quotes. */
function withoutQuotation(reason: string): string {
  return /\b(alias|tag)\b/.test(reason) ? reason.replace(/(: | ["!]).*/s, ` ${HIDDEN}`) : reason;
}

/** Counts the marks at which a value can begin, which is known before parsing. */
function mostValuesIn(text: string, limit: number): number {
  let count = 0;
  for (const mark = /[,[{\n\r]\n?|[-?:][ \t]/g; count <= limit && mark.test(text); ) count++;
  return count;
}

function weigh(value: unknown, allowance: Allowance, depth = 0): void {
  if (depth > 200) throw new Error('an alias in it refers to itself');
  allowance.spend(1, typeof value === 'string' ? value.length : 0);
  if (typeof value !== 'object' || value === null) return;
  for (const [key, inner] of Object.entries(value)) {
    allowance.spend(0, key.length);
    weigh(inner, allowance, depth + 1);
  }
}

/** The labels and annotations of a manifest, of metadata/annotations.yaml, and of whatever a manifest nests. */
function stringMapsIn(value: unknown): Record<string, unknown>[] {
  const isMap = (each: unknown): each is Record<string, unknown> => typeof each === 'object' && each !== null;
  const walk = (each: unknown, isMetadata: boolean): Record<string, unknown>[] =>
    Object.entries(isMap(each) ? each : {}).flatMap(([key, inner]) => {
      // A CRD's schema only describes such maps.
      if (key === 'openAPIV3Schema') return [];
      const holdsText = isMetadata ? key === 'labels' || key === 'annotations' : key === 'matchLabels';
      return holdsText && isMap(inner) ? [inner] : walk(inner, key === 'metadata');
    });
  return walk(value, true);
}
