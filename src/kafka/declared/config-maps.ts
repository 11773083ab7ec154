// The ConfigMaps from which a Kafka document takes its logging and its metrics rules.
import { parseDocuments, UnreadableYaml } from '../../yaml/documents.ts';
import type { Files } from './layout.ts';
import { problemInLoggingFile } from './logging.ts';
import type { ConfigMapDocument } from './node-fields.ts';
import type { Declaration, KafkaDocument } from './schema.ts';

/** Each node gets a copy. */
const MAX_LENGTH = 100_000;

export interface Reference {
  readonly field: keyof Files;
  readonly name: string;
  readonly key: string;
}

export function referencesOf({ spec: { kafka } }: KafkaDocument): Reference[] {
  return (['logging', 'metricsConfig'] as const).flatMap((field) => {
    const given = kafka[field];
    return given && 'valueFrom' in given ? [{ field, ...given.valueFrom.configMapKeyRef }] : [];
  });
}

export function isReferredTo(kafka: KafkaDocument, { metadata }: ConfigMapDocument): boolean {
  return referencesOf(kafka).some(({ name }) => name === metadata.name);
}

export function problemInFile(declaration: Declaration, { field }: Reference, content: string): string | false {
  if (content.length > MAX_LENGTH) return `is over ${MAX_LENGTH / 1000} kB`;
  if (field === 'logging') return problemInLoggingFile(declaration, content);
  try {
    // Kafka does not start if the exporter cannot read its rules.
    const isMap = (document: unknown) => typeof document === 'object' && !Array.isArray(document);
    const documents = parseDocuments('the rules', Buffer.from(content));
    if (documents.length > 1 || !documents.every(isMap)) return 'is not one YAML map';
    const remote = ['hostPort', 'jmxUrl'].find((key) => Object.hasOwn(documents[0] ?? {}, key));
    return remote !== undefined && `has ${remote}, on which the exporter ends the process that it runs in`;
  } catch (error) {
    if (!(error instanceof UnreadableYaml)) throw error;
    return `cannot be read: ${error.message}`;
  }
}
