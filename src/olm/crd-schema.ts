// What a CRD's schema keeps and accepts. Formats and CEL rules are left out: neither prunes, and OLM ignores CEL too.
import { isDeepStrictEqual } from 'node:util';
import { RE2JS } from 're2js';
import type { Schema } from '../clients/kube/apis/apiextensions-v1.ts';

/** Names a field and never its value, which may be a secret. */
export interface Mismatch {
  /** The API server drops a `pruned` field on the next read, and refuses an `invalid` one. */
  readonly kind: 'pruned' | 'invalid';
  readonly path: string;
  readonly why: string;
}

const PRESERVES = 'x-kubernetes-preserve-unknown-fields';
const INT_OR_STRING = 'x-kubernetes-int-or-string';
const EMBEDDED = 'x-kubernetes-embedded-resource';
/** The API server keeps these of a resource whatever its schema says. */
const IMPLICIT = ['apiVersion', 'kind', 'metadata'];
const MINIMA = ['minimum', 'minLength', 'minItems', 'minProperties'] as const;
const MAXIMA = ['maximum', 'maxLength', 'maxItems', 'maxProperties'] as const;

export const ANYTHING: Schema = { [PRESERVES]: true, nullable: true };
/** Under `additionalProperties: true`, a value of any type stays, but without fields of its own. */
const FIELDLESS: Schema = { nullable: true };

/** The first field at which `next` may prune or refuse what `live` keeps. Undefined if no object can be harmed. */
export function narrowedAt(live: Schema, next: Schema, path = ''): string | undefined {
  if (isStricter(live, next) || (live[PRESERVES] && !next[PRESERVES])) return path || '.';
  if (live === ANYTHING && next === ANYTHING) return undefined;
  const isResource = path === '' || next[EMBEDDED];
  // The empty name stands for every key that neither schema lists.
  for (const key of new Set([...Object.keys({ ...live.properties, ...next.properties }), ''])) {
    const [before, after] = [fieldOf(live, key), fieldOf(next, key)];
    if (!before || (isResource && IMPLICIT.includes(key))) continue;
    const inner = `${path}.${key || '*'}`;
    const found = after ? narrowedAt(before, after, inner) : inner;
    if (found) return found;
  }
  return live.items && narrowedAt(itemOf(live), itemOf(next), `${path}[*]`);
}

/** What `next` would do to an object that was read under `live`. */
export function* mismatchesIn(value: unknown, live: Schema, next: Schema, path = ''): Generator<Mismatch> {
  if (next === ANYTHING) return;
  const why = violation(value, next);
  if (why) yield { kind: 'invalid', path: path || '.', why };
  else if (Array.isArray(value)) {
    for (const [index, item] of value.entries())
      yield* mismatchesIn(item, itemOf(live), itemOf(next), `${path}[${index}]`);
  } else if (isObject(value)) {
    for (const [key, inner] of Object.entries(value)) {
      if ((path === '' || next[EMBEDDED]) && IMPLICIT.includes(key)) continue;
      const [before = ANYTHING, after] = [fieldOf(live, key), fieldOf(next, key)];
      if (after) yield* mismatchesIn(inner, before, after, `${path}.${key}`);
      // Every object shows a field that has a default, whether or not anyone set it.
      else if (!isDeepStrictEqual(inner, before.default))
        yield { kind: 'pruned', path: `${path}.${key}`, why: 'is not in the schema' };
    }
  }
}

/** Undefined for a field that is pruned. */
function fieldOf(schema: Schema, key: string): Schema | undefined {
  const { properties = {}, additionalProperties } = schema;
  if (Object.hasOwn(properties, key)) return properties[key];
  if (typeof additionalProperties === 'object') return additionalProperties;
  if (schema[PRESERVES]) return ANYTHING;
  return additionalProperties ? FIELDLESS : undefined;
}

function itemOf(schema: Schema): Schema {
  if (!schema.items) return schema === FIELDLESS ? FIELDLESS : ANYTHING;
  return schema[PRESERVES] ? { ...schema.items, [PRESERVES]: true } : schema.items;
}

/** Undefined stands for every type. */
function typesOf(schema: Schema): string[] | undefined {
  if (schema[INT_OR_STRING]) return ['integer', 'string'];
  if (schema.type === 'number') return ['number', 'integer'];
  return schema.type ? [schema.type] : undefined;
}

/** Compares the two schemas' own rules, and not those of their fields. */
function isStricter(live: Schema, next: Schema): boolean {
  const lacks = (had: readonly unknown[] | undefined, allowed: readonly unknown[] | undefined) =>
    allowed !== undefined && !had?.every((each) => allowed.some((other) => isDeepStrictEqual(each, other)));
  const differs = (key: keyof Schema) => Boolean(next[key]) && !isDeepStrictEqual(live[key], next[key]);
  return (
    lacks(typesOf(live), typesOf(next)) ||
    lacks(live.enum, next.enum) ||
    lacks(next.required ?? [], live.required ?? []) ||
    (live.nullable === true && !next.nullable) ||
    MINIMA.some((key) => (next[key] ?? -Infinity) > (live[key] ?? -Infinity)) ||
    MAXIMA.some((key) => (next[key] ?? Infinity) < (live[key] ?? Infinity)) ||
    (['pattern', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'] as const).some(differs) ||
    (['allOf', 'anyOf', 'oneOf', 'not'] as const).some(differs)
  );
}

/** Why the value breaks the schema's own rules, and not those of its fields. */
function violation(value: unknown, schema: Schema): string | undefined {
  const types = typesOf(schema);
  if (value === null) return schema.nullable || !types ? undefined : 'must not be null';
  const type = Array.isArray(value) ? 'array' : Number.isInteger(value) ? 'integer' : typeof value;
  if (types && !types.includes(type)) return `must be of type ${schema.type ?? 'integer or string'}, not ${type}`;
  if (schema.enum && !schema.enum.some((each) => isDeepStrictEqual(each, value))) return 'is not in the enum';
  const missing = isObject(value) ? schema.required?.find((key) => !Object.hasOwn(value, key)) : undefined;
  if (missing !== undefined) return `lacks the required field ${missing}`;
  if (typeof value === 'string' && schema.pattern && !RE2JS.compile(schema.pattern).matcher(value).find())
    return 'does not match the pattern';
  if (!isInBounds(value, schema)) return 'is out of bounds';
  const passing = (schemas: readonly Schema[]) => schemas.filter((each) => passes(value, each)).length;
  const { allOf = [], anyOf, oneOf, not } = schema;
  const isMet =
    passing(allOf) === allOf.length &&
    (!anyOf || passing(anyOf) > 0) &&
    (!oneOf || passing(oneOf) === 1) &&
    !(not && passes(value, not));
  return isMet ? undefined : 'does not meet allOf, anyOf, oneOf or not';
}

function isInBounds(value: unknown, schema: Schema): boolean {
  const within = (size: number, min = -Infinity, max = Infinity) => size >= min && size <= max;
  if (typeof value === 'string') return within(Array.from(value).length, schema.minLength, schema.maxLength);
  if (Array.isArray(value)) return within(value.length, schema.minItems, schema.maxItems);
  if (isObject(value)) return within(Object.keys(value).length, schema.minProperties, schema.maxProperties);
  if (typeof value !== 'number') return true;
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf } = schema;
  const isOnEdge = (exclusiveMinimum && value === minimum) || (exclusiveMaximum && value === maximum);
  const steps = multipleOf ? value / multipleOf : 0;
  return within(value, minimum, maximum) && !isOnEdge && Math.abs(steps - Math.round(steps)) < 1e-9;
}

/** The schemas under anyOf and its like only validate, and never prune. */
function passes(value: unknown, schema: Schema): boolean {
  return mismatchesIn(value, ANYTHING, schema, '.').every(({ kind }) => kind === 'pruned');
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
