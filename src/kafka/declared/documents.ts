// The documents in a file, as their writer meant them and with their places.
import { decodeText } from '../../clients/text.ts';
import { Allowance, parseDocuments, UnreadableYaml } from '../../yaml/documents.ts';
import { lineFinder } from '../../yaml/lines.ts';

/** Its message names paths and never quotes a value, which might be a password. */
export class BadDeclaration extends Error {
  /** A further KafkaNodePool would mend it. */
  lacksPools = false;
}

export interface Written {
  readonly document: unknown;
  /** Such as "kafka.yaml line 12", or empty for a custom resource. */
  readonly placeOf: (path: readonly PropertyKey[]) => string;
}

/** With room for comments, and for what `kubectl get` adds. */
export const MAX_FILE_BYTES = 16_000_000;
/** Enough for the most topics that one apply may have. */
const MAX_VALUES = 1_000_000;

/** What an API server or kubectl adds to an object. None of it says what the cluster should be. */
const BOOKKEEPING = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'managedFields',
  'selfLink',
  'ownerReferences',
  'finalizers',
];
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export function documentsIn(file: string, content: Buffer): Written[] {
  if (content.length > MAX_FILE_BYTES) throw new BadDeclaration(`${file} is larger than ${MAX_FILE_BYTES / 1e6} MB`);
  let lineOf: ReturnType<typeof lineFinder> | undefined;
  const written = (document: unknown, ...start: PropertyKey[]): Written => ({
    document: withoutBookkeeping(withoutNulls(document)),
    placeOf: (path) => `${file} line ${(lineOf ??= lineFinder(decodeText(content)))([...start, ...path])}`,
  });
  try {
    const allowance = new Allowance(4 * MAX_FILE_BYTES);
    return parseDocuments(file, content, { exact: true, allowance, maxValues: MAX_VALUES }).flatMap(
      (document, index) => {
        const { kind, items } = document as { kind?: unknown; items?: unknown };
        return typeof kind === 'string' && kind.endsWith('List') && Array.isArray(items)
          ? items.map((item, at) => written(item, index, 'items', at))
          : [written(document, index)];
      },
    );
  } catch (error) {
    throw error instanceof UnreadableYaml ? new BadDeclaration(error.message) : error;
  }
}

/** One call asks a dozen times, for the text as it was sent and as it is stored. */
let lastRead: { readonly text: string; readonly documents: readonly Written[] }[] = [];

/** The same text gives the very same list, for as long as it is among the last two. */
export function documentsInText(text: string): readonly Written[] {
  const known = lastRead.find((each) => each.text === text) ?? {
    text,
    documents: documentsIn('the text', Buffer.from(text)),
  };
  lastRead = [known, ...lastRead.filter((each) => each !== known).slice(0, 1)];
  return known.documents;
}

export function isEntity({ document }: Written): boolean {
  const { kind } = (document ?? {}) as { kind?: unknown };
  return kind === 'KafkaTopic' || kind === 'KafkaUser';
}

/**
 * As for Kubernetes, a key with nothing after it is not there. Among options, one that is no option's name stays to be
 * refused: YAML makes it of the end of a list, as in { cleanup.policy: compact,delete }.
 */
export function withoutNulls(value: unknown, parent = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item));
  if (typeof value !== 'object' || value === null) return value;
  const isStray = (key: string) => /^(config|listenerConfig)$/.test(parent) && !/^[a-z\d_-]+\.[a-z\d._-]+$/.test(key);
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, inner]) =>
      inner === null && !isStray(key) ? [] : [[key, withoutNulls(inner, key)]],
    ),
  );
}

/** Changes its argument. */
function withoutBookkeeping(document: unknown): unknown {
  const mapOf = (value: unknown) =>
    (typeof value === 'object' && value !== null ? value : {}) as Record<string, unknown>;
  const metadata = mapOf(mapOf(document).metadata);
  delete mapOf(document).status;
  for (const field of BOOKKEEPING) delete metadata[field];
  delete mapOf(metadata.annotations)[LAST_APPLIED];
  return document;
}
