// The fields of Strimzi's Kafka and KafkaNodePool that pawl carries out. Every object is strict, so any other is refused.
import * as z from 'zod';
import { parseQuartz } from '../../windows/quartz.ts';
import { quantity } from '../../yaml/quantity.ts';
import { kafkaExporter } from '../lag.ts';
import {
  checkedMap,
  distinct,
  flag,
  objectName,
  ownMarks,
  secretKey,
  text,
  textLike,
  verbatim,
  whole,
} from './fields.ts';
import { checkReach, reachFields } from './listener-fields.ts';
import { type ConfigMapDocument, cruiseControl, nodeFields } from './node-fields.ts';
import { Operations } from './operations.ts';
import { isLiteralSecret, isReserved } from './options.ts';
import { authentication, authority, authorization, NO_SECRETS } from './security-fields.ts';
import { DEFAULT_VERSION, highestLevel, levelOf, NEWEST_METADATA_VERSION } from './versions.ts';

const amount = text.refine((value) => quantity(value) > 0, 'must be a quantity such as 100Gi or 500m');

const HARMLESS_MARKS = /^strimzi\.io\/(cluster|kraft|node-pools)$/;
const marks = checkedMap(
  (key) => /^(pawl\.dev|strimzi\.io)\//.test(key) && !HARMLESS_MARKS.test(key) && 'is not supported',
).default({});

const metadata = z.strictObject({
  name: textLike(/^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$/, 'up to 40 lower-case letters, digits and dashes'),
  namespace: textLike(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'a namespace name').optional(),
  labels: marks,
  annotations: marks,
});

export const apiVersion = z.enum(
  ['pawl.dev/v1alpha1', 'kafka.strimzi.io/v1', 'kafka.strimzi.io/v1beta2'],
  'must be pawl.dev/v1alpha1, or kafka.strimzi.io/v1 or v1beta2',
);

const amounts = z.record(z.string(), amount).optional();
const resources = z.strictObject({ requests: amounts, limits: amounts });

const heap = textLike(/^\d+[kmgKMG]?$/, 'a size such as 512m or 2g').optional();
const heapBytes = (size = '') =>
  Number.parseInt(size, 10) * 1024 ** ('kmg'.indexOf(size.toLowerCase().at(-1) ?? '') + 1);
/** The start script splits its arguments at spaces, and cannot quote. */
const argument = textLike(/^[^\s$*?]+$/, 'one word, without $, * or ?');
const named = <Shape extends { name: z.ZodType<string>; value: z.ZodType<string | undefined> }>(shape: Shape) =>
  z.strictObject(shape).refine(
    (entry) => {
      const { name, value = '' } = entry as { name: string; value?: string };
      return !isLiteralSecret(name, value);
    },
    { message: NO_SECRETS, path: ['value'] },
  );

const jvmOptions = z
  .strictObject({
    '-Xms': heap,
    '-Xmx': heap,
    '-XX': z.record(argument, argument).default({}),
    gcLoggingEnabled: flag.default(false),
    javaSystemProperties: z.array(named({ name: argument, value: argument })).default([]),
  })
  .refine((options) => !(heapBytes(options['-Xms']) > heapBytes(options['-Xmx'])), {
    message: 'is above -Xmx, so Java would not start',
    path: ['-Xms'],
  });

const keyRef = z.strictObject({ name: objectName, key: secretKey }).optional();
const variable = named({
  name: textLike(
    /^(?!KAFKA_(HEAP_|JVM_PERFORMANCE_)?OPTS$)[A-Za-z_]\w*$/,
    'a variable name, and none that jvmOptions sets',
  ),
  value: text.optional(),
  valueFrom: z.strictObject({ secretKeyRef: keyRef, configMapKeyRef: keyRef }).optional(),
});

const templateShape = {
  pod: z
    .strictObject({
      metadata: z.strictObject({ labels: ownMarks, annotations: ownMarks }).optional(),
      affinity: verbatim.optional(),
      tolerations: z.array(verbatim).optional(),
      topologySpreadConstraints: z.array(verbatim).optional(),
      securityContext: verbatim.optional(),
      imagePullSecrets: z.array(z.strictObject({ name: objectName })).optional(),
      priorityClassName: objectName.optional(),
      terminationGracePeriodSeconds: whole(1, 86_400).optional(),
    })
    .optional(),
  kafkaContainer: z
    .strictObject({ env: z.array(variable).optional(), securityContext: verbatim.optional() })
    .optional(),
};

const volumeShape = { id: whole(0, 1000).optional(), kraftMetadata: z.literal('shared', 'must be shared').optional() };
const volumeKinds = [
  z.strictObject({ type: z.literal('ephemeral'), ...volumeShape, sizeLimit: amount.optional() }),
  z.strictObject({
    type: z.literal('persistent-claim'),
    ...volumeShape,
    size: amount,
    class: z.string().optional(),
    selector: z.record(z.string(), text).optional(),
    deleteClaim: flag.default(false),
  }),
] as const;
const volume = z.discriminatedUnion('type', volumeKinds, 'must be ephemeral or persistent-claim');

const jbod = z.strictObject({
  type: z.literal('jbod'),
  volumes: z
    .array(volume.refine(({ id }) => id !== undefined, { message: 'is required', path: ['id'] }))
    .min(1, 'must not be empty')
    .superRefine(distinct('id'))
    .superRefine(distinct('kraftMetadata')),
});

const listener = z
  .strictObject({
    name: textLike(/^[a-z0-9]{1,11}$/, 'up to 11 lower-case letters and digits'),
    tls: flag,
    authentication: authentication.optional(),
    ...reachFields,
  })
  .refine(({ tls, authentication: given }) => tls || given?.type !== 'tls', {
    message: 'must be true for the authentication tls',
    path: ['tls'],
  })
  .refine(
    ({ tls, authentication: given }) => tls || given?.type !== 'custom' || !('ssl.client.auth' in given.listenerConfig),
    {
      message: 'must be true for ssl.client.auth',
      path: ['tls'],
    },
  )
  .superRefine(checkReach)
  .refine(({ tls, configuration }) => tls || !configuration?.brokerCertChainAndKey, {
    message: 'must be true for a listener with a certificate',
    path: ['tls'],
  });

const config = checkedMap((name, value) => {
  if (isLiteralSecret(name, value)) return NO_SECRETS;
  if (!/^[\w.-]+$/.test(name)) return 'is not the name of an option';
  if (/\$\{(?!env:\w+\})/.test(value)) return 'may hold placeholders only of the form ${env:NAME}';
  return isReserved(name) && 'is set by pawl, or belongs to a feature that it does not cover';
});

const window = z.string().superRefine((expression, context) => {
  try {
    parseQuartz(expression);
  } catch (error) {
    context.addIssue({ code: 'custom', message: `is not a Quartz expression: ${(error as Error).message}` });
  }
});

export const KafkaDocument = z.strictObject({
  apiVersion,
  kind: z.literal('Kafka'),
  metadata,
  spec: z.strictObject({
    kafka: z
      .strictObject({
        version: textLike(/^\d+\.\d+\.\d+$/, `a Kafka release such as ${DEFAULT_VERSION}`)
          .refine((version) => highestLevel(version) > 0, 'must be 3.7.0 or later')
          .default(DEFAULT_VERSION),
        metadataVersion: text
          .refine((version) => levelOf(version) !== undefined, `must be from 3.7-IV0 to ${NEWEST_METADATA_VERSION}`)
          .optional(),
        image: textLike(/^\S+$/, 'an image reference').optional(),
        listeners: z
          .array(listener)
          .min(1, 'must not be empty')
          .superRefine(distinct('name'))
          .superRefine(distinct('port')),
        config: config.default({}),
        authorization: authorization.optional(),
        ...nodeFields,
        resources: resources.optional(),
        jvmOptions: jvmOptions.optional(),
        template: z
          .strictObject({
            ...templateShape,
            podDisruptionBudget: z.strictObject({ maxUnavailable: whole(0, 1000) }).optional(),
          })
          .optional(),
      })
      .refine(
        ({ version, metadataVersion }) => (levelOf(metadataVersion ?? '') ?? -Infinity) <= highestLevel(version),
        {
          message: 'is newer than the Kafka version',
          path: ['metadataVersion'],
        },
      ),
    clusterCa: authority.prefault({}),
    clientsCa: authority.optional(),
    kafkaExporter: kafkaExporter.optional(),
    maintenanceTimeWindows: z.array(window).default([]),
    cruiseControl,
    operations: Operations.optional(),
    /** Its content is dropped, as pawl itself looks after topics and users. */
    entityOperator: z
      .unknown()
      .transform(() => ({}))
      .optional(),
  }),
});

export const PoolDocument = z.strictObject({
  apiVersion,
  kind: z.literal('KafkaNodePool'),
  metadata,
  spec: z.strictObject({
    replicas: whole(0, 200),
    roles: z.array(z.enum(['controller', 'broker'], 'must be controller or broker')).min(1, 'must not be empty'),
    storage: z.discriminatedUnion('type', [...volumeKinds, jbod], 'must be ephemeral, persistent-claim or jbod'),
    resources: resources.optional(),
    jvmOptions: jvmOptions.optional(),
    template: z.strictObject(templateShape).optional(),
  }),
});

export type KafkaDocument = z.output<typeof KafkaDocument>;
export type PoolDocument = z.output<typeof PoolDocument>;
export type VolumeSpec = z.output<typeof volume>;
export type Listener = z.output<typeof listener>;

export interface Declaration {
  readonly name: string;
  /** If the documents name one. */
  readonly namespace?: string;
  readonly kafka: KafkaDocument;
  /** By name. */
  readonly pools: readonly PoolDocument[];
  /** Those among the documents that the Kafka refers to. */
  readonly configMaps: readonly ConfigMapDocument[];
}
