import {
  boolYaml11Tag,
  CORE_SCHEMA,
  defineScalarTag,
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
    const documents = loadAll(decode(content), { schema: SCHEMA, json: true }).filter((document) => document != null);
    // Aliases are shared in memory, so a tiny file can stand for gigabytes of JSON.
    let values = 0;
    JSON.stringify(documents, (_, value: unknown) => {
      if (++values > MAX_VALUES) throw new Error('its aliases expand too far');
      return value;
    });
    return documents;
  } catch (error) {
    if (!(error instanceof YAMLException))
      throw invalidBundle(`${path} cannot be read: ${(error as Error).message.split('\n')[0]}`);
    throw invalidBundle(
      `${path}${error.mark ? ` line ${error.mark.line + 1}` : ''} is not valid YAML: ${error.reason}`,
    );
  }
}

function decode(content: Buffer): string {
  const mark = content.length >= 2 ? content.readUInt16BE(0) : 0;
  const encoding = mark === 0xfffe ? 'utf-16le' : mark === 0xfeff ? 'utf-16be' : 'utf-8';
  return new TextDecoder(encoding, { fatal: true }).decode(content);
}
