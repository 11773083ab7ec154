// All that one apply declares: a cluster, topics and users, or any of them alone.
import type * as z from 'zod';
import { CLUSTER_LABEL, declarationOf, formatDeclaration, MAX_PROBLEMS, problemsIn } from '../declared/declaration.ts';
import { BadDeclaration, documentsInText, isEntity, type Written } from '../declared/documents.ts';
import type { Declaration } from '../declared/schema.ts';
import { type EntityDocument, nameOf, TopicDocument, UserDocument } from './schema.ts';
import { collisionKeyOf } from './topics.ts';

const MAX_DOCUMENTS = 15_000;
/** Kafka has one ACL for each operation of a rule. */
const MAX_ACLS = 100_000;

export interface Manifest {
  /** Of the cluster. */
  readonly name: string;
  readonly namespace?: string;
  readonly declaration?: Declaration;
  readonly topics: readonly TopicDocument[];
  readonly users: readonly UserDocument[];
}

const parsed = new WeakMap<readonly Written[], Manifest>();

/** The caller must not change the result. */
export function parseManifest(text: string): Manifest {
  const documents = documentsInText(text);
  const manifest = parsed.get(documents) ?? manifestOf(documents);
  parsed.set(documents, manifest);
  return manifest;
}

/** Without comments or layout, so that history holds only what was checked. It parses to the same manifest. */
export function formatManifest({ declaration, topics, users }: Manifest): string {
  const { items } = declaration ? (JSON.parse(formatDeclaration(declaration)) as { items: unknown[] }) : { items: [] };
  return JSON.stringify({ kind: 'List', items: [...items, ...topics, ...users] });
}

export function manifestOf(documents: readonly Written[]): Manifest {
  const { entities = [], others = [] } = Object.groupBy(documents, (each) => (isEntity(each) ? 'entities' : 'others'));
  if (entities.length > MAX_DOCUMENTS) throw new BadDeclaration(`there are over ${MAX_DOCUMENTS} topics and users`);
  const declaration = others.length > 0 || entities.length === 0 ? declarationOf(others) : undefined;
  const problems: string[] = [];
  const taken = new Map<string, Written & { document: EntityDocument }>();
  const all: EntityDocument[] = [];
  let [name, namespace] = [declaration?.name, declaration?.namespace];

  for (const [index, written] of entities.entries()) {
    if (problems.length >= MAX_PROBLEMS) break;
    const result = parseEntity(written, index);
    if ('problems' in result) {
      problems.push(...result.problems);
      continue;
    }
    const { document } = result;
    const { kind, metadata } = document;
    const complain = (path: string[], problem: string) =>
      problems.push(`${written.placeOf(path)}: ${kind} ${metadata.name}: ${problem}`);
    name ??= metadata.labels[CLUSTER_LABEL];
    namespace ??= metadata.namespace;
    if (metadata.labels[CLUSTER_LABEL] !== name)
      complain(
        ['metadata', 'labels'],
        `metadata.labels["${CLUSTER_LABEL}"] must be ${name}, as one apply is for one cluster`,
      );
    if ((metadata.namespace ?? namespace) !== namespace)
      complain(
        ['metadata', 'namespace'],
        `the documents name different namespaces: ${namespace} and ${metadata.namespace}`,
      );

    const keys = [`${kind} ${metadata.name}`, ...(kind === 'KafkaTopic' ? [collisionKeyOf(nameOf(document))] : [])];
    const rival = keys.map((key) => taken.get(key)).find(Boolean);
    if (rival) complain(['metadata', 'name'], rivalry(document, rival.document, rival.placeOf(['metadata', 'name'])));
    for (const key of keys) taken.set(key, { ...written, document });
    all.push(document);
  }

  if (problems.length > 0 || name === undefined) throw new BadDeclaration(problems.slice(0, MAX_PROBLEMS).join('; '));
  const users = all.filter((each) => each.kind === 'KafkaUser');
  const rules = users.flatMap(({ spec }) => spec.authorization?.acls ?? []);
  if (rules.reduce((sum, { operations }) => sum + (operations?.length ?? 1), 0) > MAX_ACLS)
    throw new BadDeclaration(`the users have over ${MAX_ACLS} ACLs`);
  return { name, namespace, declaration, topics: all.filter((each) => each.kind === 'KafkaTopic'), users };
}

export function parseEntity(written: Written, index = 0): { document: EntityDocument } | { problems: string[] } {
  const { kind } = written.document as { kind: string };
  const schema: z.ZodType<EntityDocument> = kind === 'KafkaTopic' ? TopicDocument : UserDocument;
  const { data: document, error } = schema.safeParse(written.document, { reportInput: true });
  if (error) return { problems: problemsIn(written, index, error) };
  return nameOf(document).length > 249
    ? {
        problems: [
          [written.placeOf(['metadata', 'name']), 'metadata.name has over 249 characters'].filter(Boolean).join(': '),
        ],
      }
    : { document };
}

/** Those whose content pawl would copy into a user's Secret. */
export function passwordSecretsOf(users: readonly UserDocument[]): string[] {
  return users.flatMap(({ spec: { authentication } }) =>
    authentication?.type === 'scram-sha-512' ? (authentication.password?.valueFrom.secretKeyRef.name ?? []) : [],
  );
}

function rivalry(own: EntityDocument, other: EntityDocument, place: string): string {
  if (own.metadata.name === other.metadata.name) return `it is given twice, first at ${place}`;
  const by = `the KafkaTopic ${other.metadata.name} at ${place}`;
  return nameOf(own) === nameOf(other)
    ? `there are two documents for the topic ${nameOf(own)}: this one and ${by}`
    : `Kafka cannot have the topic ${nameOf(own)} beside ${nameOf(other)} of ${by}, as only dots and underscores differ`;
}
