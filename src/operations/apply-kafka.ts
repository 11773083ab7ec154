import * as z from 'zod';
import { formatDeclaration, parseDeclaration, declarationOf, secretsNamedIn } from '../kafka/declared/declaration.ts';
import { BadDeclaration, documentsIn, MAX_FILE_BYTES } from '../kafka/declared/documents.ts';
import { literalsIn } from '../kafka/declared/literals.ts';
import type { Declaration } from '../kafka/declared/schema.ts';
import { flag } from './command.ts';
import { messageOf, PawlError } from './failure.ts';
import { defineKind, given } from './kind.ts';
import { section } from './lines.ts';
import { paceFields, PACE_FLAGS, paceFieldsIn } from './pace.ts';
import { nameOfFile, readStart } from './read-file.ts';
import { commonFields, parseInput } from './request.ts';
import { describeRoll, outlineRoll, rollKafkaPlan } from './roll-kafka.ts';

const declaredFields = z.object({ ...commonFields({ timeout: '0' }), ...paceFields });

/** Checked before an operation exists, so that a password in them never reaches history. */
const documents = z.string({ error: 'is required' }).transform((text, context) => {
  try {
    const declaration = parseDeclaration(text);
    const problem = problemInOperations(declaration);
    if (problem) throw new BadDeclaration(problem);
    return formatDeclaration(declaration);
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
  })
  .check((context) => {
    if (context.issues.length > 0) return;
    const request = context.value;
    const { namespace } = parseDeclaration(request.documents);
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
const changes = z.array(z.object({ action: z.string(), object: z.string(), detail: z.string() }));

export const applyKafkaPlan = z.object({
  name: z.string(),
  changes,
  newPods: texts,
  liveOptions: texts,
  reloads: texts.optional(),
  overrides: texts.optional(),
  roll: rollKafkaPlan,
  raisesMetadataTo: z.string().optional(),
  bootstrap: texts,
  warnings: texts,
});

export const applyKafkaResult = z.object({
  name: z.string(),
  changes,
  liveOptions: texts,
  reloaded: texts.optional(),
  restarted: texts,
  metadataVersion: z.string().optional(),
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
  defaultsOf: ({ documents }) => parseDeclaration(documents).kafka.spec.operations,
  target: ({ documents }) => parseDeclaration(documents).name,
  reach({ documents, image }) {
    const declaration = parseDeclaration(documents);
    return { secrets: secretsNamedIn(declaration), podImages: given(image ?? declaration.kafka.spec.kafka.image) };
  },
  literals: ({ documents }) => literalsIn(parseDeclaration(documents)),

  command: {
    words: ['kafka', 'apply'],
    description: 'create or change a Kafka cluster from Kafka and KafkaNodePool documents',
    flags: [
      {
        ...flag('-f, --filename <file>', 'the documents, or - for standard input; may be repeated', 'repeated'),
        isRequired: true,
      },
      flag('--image <image>', 'in place of spec.kafka.image (default: apache/kafka at the declared version)'),
      ...PACE_FLAGS,
    ],
    defaultTimeout: 'none',
    examples: ['-f kafka.yaml -n streaming --dry-run', '-f kafka.yaml -f pools.yaml -n streaming'],
  },
  async fieldsOf(command) {
    const files = command.flags.filename as string[];
    return {
      fields: { documents: await readDocuments(files), image: command.flags.image, ...paceFieldsIn(command) },
      names: { documents: files.map(nameOfFile).join(' and ') },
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
    ...plan.liveOptions.map((name) => `change ${name} without a restart`),
    ...(plan.reloads ?? []).map((pod) => `reload the certificates of ${pod}`),
    ...(plan.overrides ?? []).map((override) => `undo the override ${override}`),
    ...(plan.raisesMetadataTo ? [`raise the metadata version to ${plan.raisesMetadataTo}`] : []),
    ...outlineRoll(plan.roll),
    ...plan.newPods.map((name) => `start ${name}`),
    ...plan.changes.map(describeChange),
  ];
}

/** Checked here as well as by the API, so that an error names its file and line. */
async function readDocuments(files: readonly string[]): Promise<string> {
  try {
    const documents = [];
    for (const file of files) documents.push(documentsIn(nameOfFile(file), await readStart(file, MAX_FILE_BYTES)));
    return formatDeclaration(declarationOf(documents.flat()));
  } catch (error) {
    if (!(error instanceof BadDeclaration)) throw error;
    throw new PawlError('INVALID_REQUEST', `the documents cannot be applied: ${error.message}`, {
      nextStep: "Correct them; pawl's docs/kafka-documents.md lists the fields",
    });
  }
}

function describeApplyPlan({
  name,
  changes,
  newPods,
  liveOptions,
  reloads = [],
  overrides = [],
  roll,
  raisesMetadataTo,
}: ApplyKafkaPlan): string[] {
  return [
    ...(changes.length > 0
      ? section(`Would change these objects of ${name}:`, changes.map(describeChange))
      : [`Would change no object of ${name}`]),
    ...(newPods.length > 0 ? [`Would start: ${newPods.join(', ')}`] : []),
    ...(liveOptions.length > 0 ? [`Would change without a restart: ${liveOptions.join(', ')}`] : []),
    ...(reloads.length > 0 ? [`Would reload certificates without a restart: ${reloads.join(', ')}`] : []),
    ...overrides.map((override) => `Would undo the override ${override}`),
    ...describeRoll(roll),
    ...(raisesMetadataTo
      ? [`Would then raise the metadata version to ${raisesMetadataTo}, which cannot be undone`]
      : []),
  ];
}

function describeApplyResult({
  name,
  changes,
  liveOptions,
  reloaded = [],
  restarted,
  metadataVersion,
  bootstrap,
  warnings,
}: ApplyKafkaResult): string[] {
  return [
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...(changes.length > 0 ? section('Changed:', changes.map(describeChange)) : ['Changed no object']),
    ...(liveOptions.length > 0 ? [`Changed without a restart: ${liveOptions.join(', ')}`] : []),
    ...(reloaded.length > 0 ? [`Reloaded certificates without a restart: ${reloaded.join(', ')}`] : []),
    `Restarted ${restarted.join(', ') || 'no pod'}`,
    `Kafka cluster ${name} is ready at ${bootstrap.join(' and ')}${metadataVersion ? `, with metadata version ${metadataVersion}` : ''}`,
  ];
}

function describeChange({ action, object, detail }: ApplyKafkaPlan['changes'][number]): string {
  return `${action} ${object}${detail && `: ${detail}`}`;
}
