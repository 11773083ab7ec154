// From the documents that a user wrote to one checked description of a cluster.
import type * as z from 'zod';
import { formatList } from '../format-list.ts';
import { isReferredTo } from './config-maps.ts';
import { BadDeclaration, documentsInText, isEntity, type Written } from './documents.ts';
import { excessInCluster, excessInDocuments } from './limits.ts';
import { conflictsIn, connectionLimitsOf } from './node-checks.ts';
import { ConfigMapDocument } from './node-fields.ts';
import { type Declaration, KafkaDocument, PoolDocument } from './schema.ts';
import { listenerConfigValues } from './security.ts';

export const MAX_PROBLEMS = 20;
export const CLUSTER_LABEL = 'strimzi.io/cluster';
/** A pod's name is its host name too. */
const MAX_STEM_LENGTH = 63 - '-1000'.length;

const parsed = new WeakMap<readonly Written[], Declaration>();

/** It passes over topics and users. The caller may change the result. */
export function parseDeclaration(text: string): Declaration {
  const documents = documentsInText(text);
  const declaration = parsed.get(documents) ?? declarationOf(documents.filter((each) => !isEntity(each)));
  parsed.set(documents, declaration);
  return structuredClone(declaration);
}

/** Without comments or layout, so that history holds only what was checked. It parses to the same declaration. */
export function formatDeclaration({ kafka, pools, configMaps }: Declaration): string {
  return JSON.stringify({ kind: 'List', items: [kafka, ...pools, ...configMaps] });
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
  const configMaps: ConfigMapDocument[] = [];
  for (const [index, written] of documents.entries()) {
    if (problems.length >= MAX_PROBLEMS) break;
    const { document, placeOf } = written;
    const { kind } = (document ?? {}) as { kind?: unknown };
    const take = <T>(schema: z.ZodType<T>, list: T[]) => {
      const { data, error } = schema.safeParse(document, { reportInput: true });
      if (error) problems.push(...problemsIn(written, index, error));
      else list.push(data);
    };
    if (kind === 'Kafka') take(KafkaDocument, kafkas);
    else if (kind === 'KafkaNodePool') take(PoolDocument, pools);
    else if (kind === 'ConfigMap') take(ConfigMapDocument, configMaps);
    else
      problems.push(
        `${placeOf(['kind'])}: ${titleOf(document, index)} is no Kafka, KafkaNodePool, KafkaTopic or KafkaUser`,
      );
  }

  const [kafka] = kafkas;
  if (problems.length === 0)
    problems.push(
      ...(kafka && kafkas.length === 1
        ? mismatches(kafka, pools, configMaps)
        : [
            `there must be one Kafka document, not ${kafkas.length}${kafkas.length > 0 ? '' : ', or only topics and users'}`,
          ]),
    );
  if (!kafka || problems.length > 0) throw new BadDeclaration(problems.slice(0, MAX_PROBLEMS).join('; '));
  expectRoles(pools);
  Object.assign(kafka.spec.kafka.config, connectionLimitsOf(kafka));
  return {
    name: kafka.metadata.name,
    namespace: [kafka, ...pools, ...configMaps].map(({ metadata }) => metadata.namespace).find(Boolean),
    kafka,
    pools: pools.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1)),
    configMaps: configMaps.filter((map) => isReferredTo(kafka, map)),
  };
}

function mismatches(
  kafka: KafkaDocument,
  pools: readonly PoolDocument[],
  maps: readonly ConfigMapDocument[],
): string[] {
  // Defaults make the documents larger, and it is with them that they are stored and read again.
  const excess = excessInDocuments([kafka, ...pools, ...maps]) ?? excessInCluster(kafka, pools);
  if (excess) return [excess];
  const { name } = kafka.metadata;
  const placeholders = [...Object.values(kafka.spec.kafka.config), ...listenerConfigValues(kafka)].flatMap((value) => [
    ...value.matchAll(/\$\{env:(\w+)\}/g),
  ]);
  const used = new Set(placeholders.map(([, variable = '']) => variable));
  const namespaces = new Set([kafka, ...pools, ...maps].flatMap(({ metadata }) => metadata.namespace ?? []));
  const ofPool = (pool: PoolDocument) => {
    const { metadata, spec } = pool;
    const env = (spec.template?.kafkaContainer ?? kafka.spec.kafka.template?.kafkaContainer)?.env ?? [];
    const unset = [...used.difference(new Set(env.map((each) => each.name)))];
    return [
      metadata.labels[CLUSTER_LABEL] !== name && `metadata.labels["${CLUSTER_LABEL}"] must be ${name}`,
      pools.find((other) => other.metadata.name === metadata.name) !== pool && 'it is given twice',
      `${name}-${metadata.name}`.length > MAX_STEM_LENGTH &&
        `metadata.name is too long, with the cluster's, for a pod's name`,
      unset.length > 0 && `template.kafkaContainer.env lacks ${formatList(unset)}, which an option in spec.kafka uses`,
    ].flatMap((problem) => (problem ? [`KafkaNodePool ${metadata.name}: ${problem}`] : []));
  };
  return [
    ...(namespaces.size > 1 ? [`the documents name different namespaces: ${[...namespaces].join(' and ')}`] : []),
    ...pools.flatMap(ofPool),
    ...conflictsIn(kafka, pools, maps),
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

/** Each with its place, and without the value. */
export function problemsIn({ document, placeOf }: Written, index: number, { issues }: z.ZodError): string[] {
  // A misspelt field is the cause of the missing one, so it comes first.
  return issues
    .toSorted((a, b) => Number(b.code === 'unrecognized_keys') - Number(a.code === 'unrecognized_keys'))
    .flatMap(describe)
    .slice(0, MAX_PROBLEMS)
    .map(({ path, problem }) =>
      [placeOf(path), titleOf(document, index), `${formatPath(path)} ${problem}`].filter(Boolean).join(': '),
    );
}

function titleOf(document: unknown, index: number): string {
  const { kind, metadata } = (document ?? {}) as { kind?: unknown; metadata?: { name?: unknown } };
  return typeof kind === 'string' && typeof metadata?.name === 'string'
    ? `${kind} ${metadata.name}`.slice(0, 100)
    : `document ${index + 1}`;
}

function describe(issue: z.core.$ZodIssue): { path: PropertyKey[]; problem: string }[] {
  const { path } = issue;
  if (issue.code === 'unrecognized_keys')
    return issue.keys.map((key) => ({
      path: [...path, key],
      problem: `is not supported${key === 'zookeeper' ? ', as pawl runs only KRaft clusters' : ''}`,
    }));
  if (issue.input === undefined && issue.code !== 'custom') return [{ path, problem: 'is required' }];
  if (issue.input === null && typeof path.at(-1) === 'string')
    return [{ path, problem: 'has no value. Inside braces, a list with commas needs quotes' }];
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
