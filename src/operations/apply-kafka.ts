import * as z from 'zod';
import { secretsNamedIn } from '../kafka/declared/declaration.ts';
import { BadDeclaration, documentsIn, MAX_FILE_BYTES } from '../kafka/declared/documents.ts';
import { literalsIn } from '../kafka/declared/literals.ts';
import { metricsImageOf } from '../kafka/declared/metrics.ts';
import type { Declaration } from '../kafka/declared/schema.ts';
import { formatManifest, manifestOf, parseManifest, passwordSecretsOf } from '../kafka/entities/manifest.ts';
import { textsIn } from '../yaml/secrets.ts';
import { changes, describeChange } from './changes.ts';
import { flag, inGroup, pick } from './command.ts';
import { messageOf, PawlError } from './failure.ts';
import { defineKind, given } from './kind.ts';
import { section } from './lines.ts';
import {
  describeEstimate,
  describeTotals,
  MOVE_FLAGS,
  moveFields,
  movesEstimate,
  replicaCount,
  totals,
} from './moves.ts';
import { paceFields, PACE_FLAGS, paceFieldsIn } from './pace.ts';
import { nameOfFile, readStart } from './read-file.ts';
import { commonFields, parseInput } from './request.ts';
import {
  CONNECTION_FLAGS,
  connectionFields,
  connectionFieldsIn,
  describeRoll,
  outlineRoll,
  rollKafkaPlan,
  secretsOfConnection,
} from './roll-kafka.ts';

const resizingFields = {
  ...moveFields,
  rebalance: z.boolean().default(false),
  convertQuorum: z.boolean().default(false),
};
const declaredFields = z.object({ ...commonFields({ timeout: '0' }), ...paceFields, ...resizingFields });

/** Checked before an operation exists, so that a password in them never reaches history. */
const documents = z.string({ error: 'is required' }).transform((text, context) => {
  try {
    const manifest = parseManifest(text);
    const problem = manifest.declaration && problemInOperations(manifest.declaration);
    if (problem) throw new BadDeclaration(problem);
    return formatManifest(manifest);
  } catch (error) {
    if (!(error instanceof BadDeclaration)) throw error;
    // With the text as its input, the error would quote it.
    context.issues.push({ code: 'custom', message: `cannot be applied: ${error.message}`, input: {} });
    return z.NEVER;
  }
});

export const applyKafkaRequest = z
  .object({
    ...commonFields({ timeout: '0' }),
    documents,
    image: z
      .string()
      .regex(/^\S{1,1000}$/, 'must be an image reference')
      .optional(),
    ...paceFields,
    ...resizingFields,
    ...connectionFields,
  })
  .check((context) => {
    if (context.issues.length > 0) return;
    const request = context.value;
    const { namespace, declaration } = parseManifest(request.documents);
    const useless = declaration ? (Object.keys(connectionFields) as (keyof typeof request)[]) : (['image'] as const);
    for (const field of useless.filter((each) => request[each] !== undefined))
      context.issues.push({
        code: 'custom',
        path: field.endsWith('Credentials') ? [field, ...Object.keys(request[field] ?? {}).slice(0, 1)] : [field],
        message: `is only for ${declaration ? 'topics and users that come without their cluster' : "a cluster's own documents"}`,
        input: {},
      });
    request.namespace ??= namespace;
    if (namespace !== undefined && request.namespace !== namespace)
      context.issues.push({
        code: 'custom',
        path: ['namespace'],
        message: `must be the documents' own, ${namespace}`,
        input: request.namespace,
      });
  });

const texts = z.array(z.string());

export const applyKafkaPlan = z.object({
  name: z.string(),
  changes,
  moreChanges: z.int().optional(),
  newPods: texts,
  liveOptions: texts,
  reloads: texts.optional(),
  overrides: texts.optional(),
  roll: rollKafkaPlan,
  raisesMetadataTo: z.string().optional(),
  moves: z
    .object({
      removeBrokers: z.array(z.int()),
      replicas: z.array(replicaCount),
      balances: z.boolean(),
      estimate: movesEstimate.optional(),
    })
    .optional(),
  voters: texts.optional(),
  convertsQuorum: z.boolean().optional(),
  bootstrap: texts,
  warnings: texts,
});

export const applyKafkaResult = z.object({
  name: z.string(),
  changes,
  moreChanges: z.int().optional(),
  liveOptions: texts,
  reloaded: texts.optional(),
  restarted: texts,
  metadataVersion: z.string().optional(),
  moved: totals.optional(),
  voters: texts.optional(),
  bootstrap: texts,
  warnings: texts,
});

export type ApplyKafkaRequest = z.output<typeof applyKafkaRequest>;
export type ApplyKafkaPlan = z.output<typeof applyKafkaPlan>;
export type ApplyKafkaResult = z.output<typeof applyKafkaResult>;

export const applyKafka = defineKind({
  name: 'ApplyKafka',
  request: applyKafkaRequest,
  plan: applyKafkaPlan,
  result: applyKafkaResult,
  role: 'pawl-kafka-apply',
  defaultsOf: ({ documents }) => parseManifest(documents).declaration?.kafka.spec.operations,
  target: ({ documents }) => parseManifest(documents).name,
  reach(request) {
    const { declaration, users } = parseManifest(request.documents);
    if (!declaration) return { secrets: [...secretsOfConnection(request), ...passwordSecretsOf(users)] };
    const podImages = given(request.image ?? declaration.kafka.spec.kafka.image, metricsImageOf(declaration));
    return { secrets: [...secretsNamedIn(declaration), ...passwordSecretsOf(users)], podImages };
  },
  literals({ documents }) {
    const { declaration, users } = parseManifest(documents);
    return [
      ...new Set([...(declaration ? literalsIn(declaration) : []), ...textsIn(users.map(({ spec }) => spec.template))]),
    ];
  },

  command: {
    words: ['kafka', 'apply'],
    description: 'create or change a Kafka cluster, its topics or its users, from their documents',
    flags: [
      {
        ...flag('-f, --filename <file>', 'the documents, or - for standard input; may be repeated', 'repeated'),
        isRequired: true,
      },
      flag('--image <image>', 'in place of spec.kafka.image (default: apache/kafka at the declared version)'),
      flag(
        '--convert-quorum',
        'make a static quorum dynamic, so that its controllers can change; this cannot be undone',
      ),
      ...PACE_FLAGS,
      ...inGroup('Moving replicas:', flag('--rebalance', 'even out the brokers after adding some')),
      ...MOVE_FLAGS,
      ...CONNECTION_FLAGS,
    ],
    defaultTimeout: 'none',
    examples: [
      '-f kafka.yaml -n streaming --dry-run',
      '-f kafka.yaml -f pools.yaml -n streaming',
      '-f topics.yaml --sasl-secret kafka-admin',
    ],
  },
  async fieldsOf(command) {
    const files = command.flags.filename as string[];
    const { fields, names } = connectionFieldsIn(command);
    return {
      fields: {
        documents: await readDocuments(files),
        image: command.flags.image,
        ...paceFieldsIn(command),
        ...pick(command, ...Object.keys(resizingFields)),
        ...fields,
      },
      names: { ...names, documents: files.map(nameOfFile).join(' and ') },
    };
  },

  failurePrefix: 'Failed to apply Kafka',
  describePlan: describeApplyPlan,
  describeResult: describeApplyResult,
});

/** `spec.operations` must hold what a request's own fields may. */
export function problemInOperations({ name, kafka }: Declaration): string | undefined {
  try {
    parseInput(declaredFields, kafka.spec.operations ?? {}, { field: (field) => `spec.operations.${field}`, help: '' });
    return undefined;
  } catch (error) {
    return `Kafka ${name}: ${messageOf(error)}`;
  }
}

/** What disturbs the cluster comes first, as the UI shows only the start of a long plan. */
export function outlineApply(plan: ApplyKafkaPlan): string[] {
  return [
    ...outlineResizing(plan),
    ...plan.liveOptions.map((name) => `change ${name} without a restart`),
    ...(plan.reloads ?? []).map((pod) => `reload the certificates of ${pod}`),
    ...(plan.overrides ?? []).map((override) => `undo the override ${override}`),
    ...(plan.raisesMetadataTo ? [`raise the metadata version to ${plan.raisesMetadataTo}`] : []),
    ...(plan.moves?.estimate ? [`move about ${describeTotals(plan.moves.estimate)}`] : []),
    ...outlineRoll(plan.roll),
    ...plan.newPods.map((name) => `start ${name}`),
    ...plan.changes.map(describeChange),
  ];
}

function outlineResizing({ convertsQuorum, voters = [], moves }: ApplyKafkaPlan): string[] {
  return [
    ...(convertsQuorum ? ['make the quorum dynamic, which cannot be undone'] : []),
    ...voters.map((change) => `change the voters: ${change}`),
    ...(moves?.removeBrokers.length ? [`empty broker ${moves.removeBrokers.join(', ')} before it goes`] : []),
    ...(moves?.balances ? ['even out the brokers'] : []),
  ];
}

/** Checked here as well as by the API, so that an error names its file and line. */
async function readDocuments(files: readonly string[]): Promise<string> {
  try {
    const documents = [];
    for (const file of files) documents.push(documentsIn(nameOfFile(file), await readStart(file, MAX_FILE_BYTES)));
    return formatManifest(manifestOf(documents.flat()));
  } catch (error) {
    if (!(error instanceof BadDeclaration)) throw error;
    throw new PawlError('INVALID_REQUEST', `the documents cannot be applied: ${error.message}`, {
      nextStep: "Correct them; pawl's docs/kafka-documents.md and docs/kafka-topics-users.md list the fields",
    });
  }
}

function describeApplyPlan(plan: ApplyKafkaPlan): string[] {
  const { name, changes, moreChanges, bootstrap, newPods, liveOptions, roll, raisesMetadataTo, moves } = plan;
  const { reloads = [], overrides = [] } = plan;
  return [
    ...(changes.length > 0
      ? section(`Would change these objects of ${name}:`, describeChanges(changes, moreChanges))
      : [`Would change no object of ${name}`]),
    ...(newPods.length > 0 ? [`Would start: ${newPods.join(', ')}`] : []),
    ...(liveOptions.length > 0 ? [`Would change without a restart: ${liveOptions.join(', ')}`] : []),
    ...(reloads.length > 0 ? [`Would reload certificates without a restart: ${reloads.join(', ')}`] : []),
    ...overrides.map((override) => `Would undo the override ${override}`),
    ...(bootstrap.length > 0 ? describeRoll(roll) : []),
    ...outlineResizing(plan).map((work) => `Would ${work}`),
    ...(moves?.estimate ? describeEstimate(moves.estimate) : []),
    ...(raisesMetadataTo
      ? [`Would then raise the metadata version to ${raisesMetadataTo}, which cannot be undone`]
      : []),
  ];
}

function describeApplyResult({
  name,
  changes,
  moreChanges,
  liveOptions,
  reloaded = [],
  restarted,
  metadataVersion,
  moved,
  voters = [],
  bootstrap,
  warnings,
}: ApplyKafkaResult): string[] {
  return [
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...(changes.length > 0 ? section('Changed:', describeChanges(changes, moreChanges)) : ['Changed no object']),
    ...(liveOptions.length > 0 ? [`Changed without a restart: ${liveOptions.join(', ')}`] : []),
    ...(reloaded.length > 0 ? [`Reloaded certificates without a restart: ${reloaded.join(', ')}`] : []),
    ...(moved?.partitions ? [`Moved ${describeTotals(moved)}`] : []),
    ...(voters.length > 0 ? [`Changed the voters: ${voters.join(', ')}`] : []),
    ...(bootstrap.length > 0
      ? [
          `Restarted ${restarted.join(', ') || 'no pod'}`,
          `Kafka cluster ${name} is ready at ${bootstrap.join(' and ')}${metadataVersion ? `, with metadata version ${metadataVersion}` : ''}`,
        ]
      : [`The topics and users of ${name} are as declared`]),
  ];
}

function describeChanges(shown: ApplyKafkaPlan['changes'], more = 0): string[] {
  return [...shown.map(describeChange), ...(more > 0 ? [`and ${more} more`] : [])];
}
