import * as z from 'zod';
import { formatDeclaration, parseDeclaration } from '../kafka/declared/declaration.ts';
import { BadDeclaration } from '../kafka/declared/documents.ts';
import { commonFields } from './request.ts';
import { paceFields, rollKafkaPlan } from './roll-kafka.ts';

/** Checked before an operation exists, so that a password in them never reaches history. */
const documents = z.string({ error: 'is required' }).transform((text, context) => {
  try {
    return formatDeclaration(parseDeclaration(text));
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
  restarted: texts,
  metadataVersion: z.string().optional(),
  bootstrap: texts,
  warnings: texts,
});

export type ApplyKafkaRequest = z.output<typeof applyKafkaRequest>;
export type ApplyKafkaPlan = z.output<typeof applyKafkaPlan>;
export type ApplyKafkaResult = z.output<typeof applyKafkaResult>;
