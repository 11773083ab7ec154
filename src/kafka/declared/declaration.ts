// From the documents that a user wrote to one checked description of a cluster.
import type * as z from 'zod';
import { formatList } from '../format-list.ts';
import { BadDeclaration, documentsIn, type Written } from './documents.ts';
import { excessInCluster, excessInDocuments } from './limits.ts';
import { type Declaration, KafkaDocument, PoolDocument } from './schema.ts';

const MAX_PROBLEMS = 20;
export const CLUSTER_LABEL = 'strimzi.io/cluster';
/** A pod's name is its host name too. */
const MAX_STEM_LENGTH = 63 - '-1000'.length;

/** One call asks a dozen times, for the text as it was sent and as it is stored. */
let lastParsed: { readonly text: string; readonly declaration: Declaration }[] = [];

/** The caller may change the result. */
export function parseDeclaration(text: string): Declaration {
  const known = lastParsed.find((each) => each.text === text);
  const declaration = known?.declaration ?? declarationOf(documentsIn('the text', Buffer.from(text)));
  if (!known) lastParsed = [{ text, declaration }, ...lastParsed.slice(0, 1)];
  return structuredClone(declaration);
}

/** Without comments or layout, so that history holds only what was checked. It parses to the same declaration. */
export function formatDeclaration({ kafka, pools }: Declaration): string {
  return JSON.stringify({ kind: 'List', items: [kafka, ...pools] });
}

/** Those that pawl would read, or hand to a pod. */
export function secretsNamedIn({ kafka: { spec }, pools }: Declaration): string[] {
  const templates = [spec.kafka.template, ...pools.map((pool) => pool.spec.template)];
  return [
    ...spec.kafka.listeners.flatMap(({ configuration }) => configuration?.brokerCertChainAndKey?.secretName ?? []),
    ...templates.flatMap((each) => each?.pod?.imagePullSecrets ?? []).map(({ name }) => name),
    ...templates
      .flatMap((each) => each?.kafkaContainer?.env ?? [])
      .flatMap(({ valueFrom }) => valueFrom?.secretKeyRef?.name ?? []),
  ];
}

export function declarationOf(documents: readonly Written[]): Declaration {
  const excess = excessInDocuments(documents.map(({ document }) => document));
  if (excess) throw new BadDeclaration(excess);
  const [kafkas, pools, problems]: [KafkaDocument[], PoolDocument[], string[]] = [[], [], []];
  for (const [index, { document, placeOf }] of documents.entries()) {
    if (problems.length >= MAX_PROBLEMS) break;
    const { kind, metadata } = (document ?? {}) as { kind?: unknown; metadata?: { name?: unknown } };
    const title =
      typeof kind === 'string' && typeof metadata?.name === 'string'
        ? `${kind} ${metadata.name}`.slice(0, 100)
        : `document ${index + 1}`;
    const take = <T>(schema: z.ZodType<T>, list: T[]) => {
      const parsed = schema.safeParse(document, { reportInput: true });
      if (parsed.success) list.push(parsed.data);
      // A misspelt field is the cause of the missing one, so it comes first.
      const issues = (parsed.error?.issues ?? []).toSorted(
        (a, b) => Number(b.code === 'unrecognized_keys') - Number(a.code === 'unrecognized_keys'),
      );
      for (const { path, problem } of issues.flatMap(describe).slice(0, MAX_PROBLEMS))
        problems.push([placeOf(path), title, `${formatPath(path)} ${problem}`].filter(Boolean).join(': '));
    };
    if (kind === 'Kafka') take(KafkaDocument, kafkas);
    else if (kind === 'KafkaNodePool') take(PoolDocument, pools);
    else problems.push(`${placeOf(['kind'])}: ${title} is neither a Kafka nor a KafkaNodePool`);
  }

  const [kafka] = kafkas;
  if (problems.length === 0)
    problems.push(
      ...(kafka && kafkas.length === 1
        ? mismatches(kafka, pools)
        : [`there must be one Kafka document, not ${kafkas.length}`]),
    );
  if (!kafka || problems.length > 0) throw new BadDeclaration(problems.slice(0, MAX_PROBLEMS).join('; '));
  expectRoles(pools);
  return {
    name: kafka.metadata.name,
    namespace: [kafka, ...pools].map(({ metadata }) => metadata.namespace).find(Boolean),
    kafka,
    pools: pools.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1)),
  };
}

function mismatches(kafka: KafkaDocument, pools: readonly PoolDocument[]): string[] {
  // Defaults make the documents larger, and it is with them that they are stored and read again.
  const excess = excessInDocuments([kafka, ...pools]) ?? excessInCluster(kafka, pools);
  if (excess) return [excess];
  const { name } = kafka.metadata;
  const placeholders = Object.values(kafka.spec.kafka.config).flatMap((value) => [
    ...value.matchAll(/\$\{env:(\w+)\}/g),
  ]);
  const used = new Set(placeholders.map(([, variable = '']) => variable));
  const namespaces = new Set([kafka, ...pools].flatMap(({ metadata }) => metadata.namespace ?? []));
  const ofPool = (pool: PoolDocument) => {
    const { metadata, spec } = pool;
    const env = (spec.template?.kafkaContainer ?? kafka.spec.kafka.template?.kafkaContainer)?.env ?? [];
    const unset = [...used.difference(new Set(env.map((each) => each.name)))];
    return [
      metadata.labels[CLUSTER_LABEL] !== name && `metadata.labels["${CLUSTER_LABEL}"] must be ${name}`,
      pools.find((other) => other.metadata.name === metadata.name) !== pool && 'it is given twice',
      `${name}-${metadata.name}`.length > MAX_STEM_LENGTH &&
        `metadata.name is too long, with the cluster's, for a pod's name`,
      unset.length > 0 && `template.kafkaContainer.env lacks ${formatList(unset)}, which spec.kafka.config uses`,
    ].flatMap((problem) => (problem ? [`KafkaNodePool ${metadata.name}: ${problem}`] : []));
  };
  return [
    ...(namespaces.size > 1 ? [`the documents name different namespaces: ${[...namespaces].join(' and ')}`] : []),
    ...pools.flatMap(ofPool),
  ];
}

function expectRoles(pools: readonly PoolDocument[]): void {
  const lacking = (['controller', 'broker'] as const).filter(
    (role) => !pools.some(({ spec }) => spec.replicas > 0 && spec.roles.includes(role)),
  );
  if (lacking.length === 0) return;
  const hint = pools.length === 0 ? `, as there is none whose label ${CLUSTER_LABEL} names this cluster` : '';
  const error = new BadDeclaration(`no KafkaNodePool has a node with the role ${lacking.join(' or ')}${hint}`);
  throw Object.assign(error, { lacksPools: true });
}

function describe(issue: z.core.$ZodIssue): { path: PropertyKey[]; problem: string }[] {
  const { path } = issue;
  if (issue.code === 'unrecognized_keys')
    return issue.keys.map((key) => ({
      path: [...path, key],
      problem: `is not supported${key === 'zookeeper' ? ', as pawl runs only KRaft clusters' : ''}`,
    }));
  if (issue.input === undefined && issue.code !== 'custom') return [{ path, problem: 'is required' }];
  if (issue.code !== 'invalid_type' || issue.message.startsWith('must')) return [{ path, problem: issue.message }];
  const kinds: Record<string, string> = { array: 'a list', boolean: 'true or false', string: 'text' };
  return [{ path, problem: `must be ${kinds[issue.expected] ?? 'a map'}` }];
}

function formatPath(path: readonly PropertyKey[]): string {
  return path
    .map((part) =>
      typeof part === 'string' && /^[\w-]+$/.test(part) ? `.${part}` : `[${JSON.stringify(part).slice(0, 100)}]`,
    )
    .join('')
    .replace(/^\./, '');
}
