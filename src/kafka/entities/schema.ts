// The fields of Strimzi's KafkaTopic and KafkaUser. Defaults are left out, so that thousands of documents stay small.
import * as z from 'zod';
import { CLUSTER_LABEL } from '../declared/declaration.ts';
import { objectName, ownMarks, secretKey, text, textLike, whole } from '../declared/fields.ts';
import { apiVersion } from '../declared/schema.ts';
import { OPERATIONS } from './acls.ts';

export const ADOPT = 'pawl.dev/adopt';
export const DELETABLE = 'pawl.dev/deletable';
export const PAUSES = ['pawl.dev/pause-reconciliation', 'strimzi.io/pause-reconciliation'];
export const MANAGED = 'strimzi.io/managed';
const STEERING = [ADOPT, DELETABLE, MANAGED, ...PAUSES];

/** Marks that mean nothing to pawl are dropped, as no object gets them. */
const metadata = z.strictObject({
  name: objectName,
  namespace: textLike(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'a namespace name').optional(),
  labels: z.object({ [CLUSTER_LABEL]: objectName }).prefault({} as never),
  annotations: z
    .record(z.string(), text)
    .superRefine((marks, context) => {
      for (const [key, value] of Object.entries(marks)) {
        const message = STEERING.includes(key)
          ? !/^(true|false)$/i.test(value) && 'must be true or false'
          : key.startsWith('pawl.dev/') && 'is not supported';
        if (message) context.addIssue({ code: 'custom', path: [key], message });
      }
    })
    .transform((marks) =>
      Object.fromEntries(STEERING.flatMap((key) => (marks[key] ? [[key, marks[key].toLowerCase()]] : []))),
    )
    .optional(),
});

const optionValue = z.preprocess(
  (value) => (Array.isArray(value) && value.every((item) => typeof item !== 'object') ? value.join() : value),
  text.pipe(z.string().trim().max(30_000, 'is too long')),
);

export const TopicDocument = z.strictObject({
  apiVersion,
  kind: z.literal('KafkaTopic'),
  metadata,
  spec: z
    .strictObject({
      topicName: textLike(
        /^(?!\.\.?$)[\w.-]{1,249}$/,
        'up to 249 letters, digits, dots, underscores and dashes',
      ).optional(),
      partitions: whole(1, 100_000).optional(),
      replicas: whole(1, 32_767).optional(),
      config: z
        .record(z.string(), optionValue)
        .superRefine((options, context) => {
          const names = Object.keys(options);
          const wrong = names.find((name) => !/^[a-z][\w.-]{0,199}$/i.test(name));
          if (names.length > 100) context.addIssue({ code: 'custom', message: 'has over 100 options' });
          if (wrong !== undefined)
            context.addIssue({ code: 'custom', path: [wrong], message: 'is not the name of an option' });
        })
        .optional(),
    })
    .prefault({}),
});

const operation = z.enum(Object.keys(OPERATIONS), `must be among ${Object.keys(OPERATIONS).join(', ')}`);

const rule = z
  .strictObject({
    type: z.enum(['allow', 'deny'], 'must be allow or deny').optional(),
    // Kafka compares it with the client's address as text, so a name or a range would never match.
    host: textLike(/^(\*|[\d.]{7,15}|[\da-f]*:[\da-f:]{1,38})$/, '* or an IP address').optional(),
    resource: z.discriminatedUnion(
      'type',
      [
        z.strictObject({ type: z.literal('cluster') }),
        z.strictObject({
          type: z.enum(['topic', 'group', 'transactionalId']),
          name: textLike(/^.{1,1000}$/, 'a name of up to 1,000 characters'),
          patternType: z.enum(['literal', 'prefix'], 'must be literal or prefix').optional(),
        }),
      ],
      'must be topic, group, cluster or transactionalId',
    ),
    operations: z.array(operation).min(1, 'must not be empty').optional(),
    operation: operation.optional(),
  })
  .refine((each) => (each.operations === undefined) !== (each.operation === undefined), {
    message: 'is required, and operation may not stand beside it',
    path: ['operations'],
  });

const authentication = z.discriminatedUnion(
  'type',
  [
    z
      .strictObject({
        type: z.literal('tls'),
        validityDays: whole(2, 3650).optional(),
        renewalDays: whole(1, 3649).optional(),
      })
      .refine(
        ({ validityDays, renewalDays }) =>
          (validityDays ?? renewalDays) === undefined || Number(renewalDays) < Number(validityDays),
        {
          message: 'must be given with validityDays, and be below it',
          path: ['renewalDays'],
        },
      ),
    z.strictObject({ type: z.literal('tls-external') }),
    z.strictObject({
      type: z.literal('scram-sha-512'),
      password: z
        .strictObject(
          { valueFrom: z.strictObject({ secretKeyRef: z.strictObject({ name: objectName, key: secretKey }) }) },
          'must name a Secret in valueFrom.secretKeyRef, and never be the password itself',
        )
        .optional(),
    }),
  ],
  'must be tls, tls-external or scram-sha-512',
);

const byteRate = whole(1, Number.MAX_SAFE_INTEGER).optional();
const rate = text.pipe(z.coerce.number<string>('must be a number above 0').positive('must be a number above 0'));

export const UserDocument = z
  .strictObject({
    apiVersion,
    kind: z.literal('KafkaUser'),
    metadata,
    spec: z
      .strictObject({
        authentication: authentication.optional(),
        authorization: z
          .strictObject({
            type: z.literal('simple', 'must be simple'),
            acls: z.array(z.unknown()).max(1000, 'has over 1,000 rules').pipe(z.array(rule)),
          })
          .optional(),
        quotas: z
          .strictObject({
            producerByteRate: byteRate,
            consumerByteRate: byteRate,
            requestPercentage: rate.optional(),
            controllerMutationRate: rate.optional(),
          })
          .optional(),
        template: z
          .strictObject({
            secret: z
              .strictObject({ metadata: z.strictObject({ labels: ownMarks, annotations: ownMarks }).optional() })
              .optional(),
          })
          .optional(),
      })
      .prefault({}),
  })
  .refine(({ metadata: { name }, spec }) => name.length <= 64 || !spec.authentication?.type.startsWith('tls'), {
    message: "must have up to 64 characters, as it is a certificate's common name",
    path: ['metadata', 'name'],
  });

export type TopicDocument = z.output<typeof TopicDocument>;
export type UserDocument = z.output<typeof UserDocument>;
export type EntityDocument = TopicDocument | UserDocument;

/** Its name in Kafka. */
export function nameOf(document: EntityDocument): string {
  return (document.kind === 'KafkaTopic' && document.spec.topicName) || document.metadata.name;
}

export function isLeftAlone({ annotations = {} }: { annotations?: Readonly<Record<string, string>> }): boolean {
  return (
    annotations[MANAGED]?.toLowerCase() === 'false' || PAUSES.some((key) => annotations[key]?.toLowerCase() === 'true')
  );
}
