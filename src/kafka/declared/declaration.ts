// From the documents that a user wrote to one checked description of a cluster.
import type * as z from 'zod';
import { parseDocuments, UnreadableYaml } from '../../yaml/documents.ts';
import { some } from '../snapshot.ts';
import { KafkaDocument, PoolDocument } from './schema.ts';

export interface Declaration {
  readonly name: string;
  /** If the documents name one. */
  readonly namespace?: string;
  readonly kafka: KafkaDocument;
  /** By name. */
  readonly pools: readonly PoolDocument[];
}

/** Its message names paths and never quotes a value, which might be a password. */
export class BadDeclaration extends Error {}

const MAX_LENGTH = 200_000;
const CLUSTER_LABEL = 'strimzi.io/cluster';
/** A pod's name is its host name too. */
const MAX_STEM_LENGTH = 63 - '-1000'.length;

export function parseDeclaration(text: string): Declaration {
  return declarationOf(documentsIn('the text', Buffer.from(text)));
}

export function documentsIn(path: string, content: Buffer): unknown[] {
  try {
    return parseDocuments(path, content, { exact: true }).flatMap((document) => {
      const { kind, items } = document as { kind?: unknown; items?: unknown };
      return kind === 'List' && Array.isArray(items) ? (items as unknown[]) : [document];
    });
  } catch (error) {
    throw error instanceof UnreadableYaml ? new BadDeclaration(error.message) : error;
  }
}

/** Without comments or layout, so that history holds only what was checked. It parses to the same declaration. */
export function formatDeclaration({ kafka, pools }: Declaration): string {
  return JSON.stringify({ kind: 'List', items: [kafka, ...pools] });
}

export function declarationOf(documents: readonly unknown[]): Declaration {
  if (JSON.stringify(documents).length > MAX_LENGTH)
    throw new BadDeclaration(`there are over ${MAX_LENGTH / 1000} kB of documents`);
  const [kafkas, pools, problems]: [KafkaDocument[], PoolDocument[], string[]] = [[], [], []];
  for (const [index, raw] of documents.entries()) {
    const document = withoutNulls(raw);
    const { kind, metadata } = (document ?? {}) as { kind?: unknown; metadata?: { name?: unknown } };
    const title =
      typeof kind === 'string' && typeof metadata?.name === 'string'
        ? `${kind} ${metadata.name}`.slice(0, 100)
        : `document ${index + 1}`;
    const take = <T>(schema: z.ZodType<T>, list: T[]) => {
      const parsed = schema.safeParse(document, { reportInput: true });
      if (parsed.success) list.push(parsed.data);
      else problems.push(...parsed.error.issues.flatMap(describe).map((problem) => `${title}: ${problem}`));
    };
    if (kind === 'Kafka') take(KafkaDocument, kafkas);
    else if (kind === 'KafkaNodePool') take(PoolDocument, pools);
    else problems.push(`${title} is neither a Kafka nor a KafkaNodePool`);
  }

  const [kafka] = kafkas;
  if (problems.length === 0)
    problems.push(
      ...(kafka && kafkas.length === 1
        ? mismatches(kafka, pools)
        : [`there must be one Kafka document, not ${kafkas.length}`]),
    );
  if (!kafka || problems.length > 0) throw new BadDeclaration(problems.slice(0, 20).join('; '));
  return {
    name: kafka.metadata.name,
    namespace: [kafka, ...pools].map(({ metadata }) => metadata.namespace).find(Boolean),
    kafka,
    pools: pools.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1)),
  };
}

function mismatches(kafka: KafkaDocument, pools: readonly PoolDocument[]): string[] {
  const { name } = kafka.metadata;
  const namespaces = new Set([kafka, ...pools].flatMap(({ metadata }) => metadata.namespace ?? []));
  const ofPool = (pool: PoolDocument) => {
    const { metadata, spec } = pool;
    const env = (spec.template?.kafkaContainer ?? kafka.spec.kafka.template?.kafkaContainer)?.env ?? [];
    const unset = Object.values(kafka.spec.kafka.config)
      .flatMap((value) => [...value.matchAll(/\$\{env:(\w+)\}/g)].map(([, variable = '']) => variable))
      .filter((variable) => !env.some((each) => each.name === variable));
    return [
      metadata.labels[CLUSTER_LABEL] !== name && `metadata.labels["${CLUSTER_LABEL}"] must be ${name}`,
      pools.find((other) => other.metadata.name === metadata.name) !== pool && 'it is given twice',
      `${name}-${metadata.name}`.length > MAX_STEM_LENGTH &&
        `metadata.name is too long, with the cluster's, for a pod's name`,
      unset.length > 0 && `template.kafkaContainer.env lacks ${some(unset)}, which spec.kafka.config uses`,
    ].flatMap((problem) => (problem ? [`KafkaNodePool ${metadata.name}: ${problem}`] : []));
  };
  const lacking = (['controller', 'broker'] as const).filter(
    (role) => !pools.some(({ spec }) => spec.replicas > 0 && spec.roles.includes(role)),
  );
  return [
    ...(namespaces.size > 1 ? [`the documents name different namespaces: ${[...namespaces].join(' and ')}`] : []),
    ...pools.flatMap(ofPool),
    ...(lacking.length > 0 ? [`no KafkaNodePool has a node with the role ${lacking.join(' or ')}`] : []),
  ];
}

/** As for Kubernetes, a key with nothing after it is not there. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, inner]) => (inner === null ? [] : [[key, withoutNulls(inner)]])),
  );
}

function describe(issue: z.core.$ZodIssue): string[] {
  const pathTo = (...more: PropertyKey[]) =>
    [...issue.path, ...more]
      .map((part) =>
        typeof part === 'string' && /^[\w-]+$/.test(part) ? `.${part}` : `[${JSON.stringify(part).slice(0, 100)}]`,
      )
      .join('')
      .replace(/^\./, '');
  if (issue.code === 'unrecognized_keys')
    return issue.keys.map(
      (key) => `${pathTo(key)} is not supported${key === 'zookeeper' ? ', as pawl runs only KRaft clusters' : ''}`,
    );
  if (issue.input === undefined && issue.code !== 'custom') return [`${pathTo()} is required`];
  if (issue.code !== 'invalid_type' || issue.message.startsWith('must')) return [`${pathTo()} ${issue.message}`];
  const kinds: Record<string, string> = { array: 'a list', boolean: 'true or false', string: 'text' };
  return [`${pathTo()} must be ${kinds[issue.expected] ?? 'a map'}`];
}
