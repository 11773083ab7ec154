import {
  boolYaml11Tag,
  CORE_SCHEMA,
  defineScalarTag,
  FAILSAFE_SCHEMA,
  intYaml11Tag,
  loadAll,
  mergeTag,
  NOT_RESOLVED,
  YAMLException,
} from 'js-yaml';
import { invalidBundle } from './refusal.ts';

// Kubernetes tools read `yes` and `0644` as YAML 1.1 does, but leave dates and `12:30` as strings.
const SCHEMA = CORE_SCHEMA.withTags(
  boolYaml11Tag,
  mergeTag,
  defineScalarTag(intYaml11Tag.tagName, {
    ...intYaml11Tag,
    resolve: (source, ...rest) => (source.includes(':') ? NOT_RESOLVED : intYaml11Tag.resolve(source, ...rest)),
  }),
);

const MAX_VALUES = 2_000_000;

/** The documents of a YAML or JSON file, without the empty ones. */
export function readDocuments(path: string, content: Buffer): unknown[] {
  try {
    const text = decode(content);
    const all = loadAll(text, { schema: SCHEMA, json: true });
    // Aliases are shared in memory, so a tiny file can stand for gigabytes of JSON.
    let values = 0;
    JSON.stringify(all, (_, value: unknown) => {
      if (++values > MAX_VALUES) throw new Error('its aliases expand too far');
      return value;
    });
    // Kubernetes refuses `version: 4.10` as an annotation. It was meant as text, and "4.1" would not be that text.
    const maps = all.flatMap(stringMapsIn);
    if (maps.some((map) => Object.values(map).some((value) => typeof value !== 'string'))) {
      const asWritten = loadAll(text, { schema: FAILSAFE_SCHEMA.withTags(mergeTag), json: true }).flatMap(stringMapsIn);
      for (const [index, map] of maps.entries()) Object.assign(map, asWritten[index]);
    }
    return all.filter((document) => document != null);
  } catch (error) {
    if (!(error instanceof YAMLException))
      throw invalidBundle(`${path} cannot be read: ${(error as Error).message.split('\n')[0]}`);
    throw invalidBundle(
      `${path}${error.mark ? ` line ${error.mark.line + 1}` : ''} is not valid YAML: ${error.reason}`,
    );
  }
}

/** The labels and annotations of a manifest, of metadata/annotations.yaml, and of whatever a manifest nests. */
function stringMapsIn(value: unknown): Record<string, unknown>[] {
  const isMap = (each: unknown): each is Record<string, unknown> => typeof each === 'object' && each !== null;
  const walk = (each: unknown, isMetadata: boolean): Record<string, unknown>[] =>
    Object.entries(isMap(each) ? each : {}).flatMap(([key, inner]) => {
      // A CRD's schema only describes such maps.
      if (key === 'openAPIV3Schema') return [];
      return isMetadata && (key === 'labels' || key === 'annotations') && isMap(inner)
        ? [inner]
        : walk(inner, key === 'metadata');
    });
  return walk(value, true);
}

function decode(content: Buffer): string {
  const mark = content.length >= 2 ? content.readUInt16BE(0) : 0;
  const encoding = mark === 0xfffe ? 'utf-16le' : mark === 0xfeff ? 'utf-16be' : 'utf-8';
  return new TextDecoder(encoding, { fatal: true }).decode(content);
}
