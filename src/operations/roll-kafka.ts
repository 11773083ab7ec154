import * as z from 'zod';
import { parseDurationMs } from './duration.ts';
import { listOf } from './list.ts';
import { commonFields, duration, objectName } from './request.ts';

const between = (min: number, max: number, what: string) => z.int(what).min(min, what).max(max, what);
const port = between(1, 65_535, 'must be a port number').optional();
const pods = listOf(objectName, 1000);
const topics = (form: RegExp, what: string) => listOf(z.string().regex(form, what), 1000);
const secretKey = z
  .string()
  .regex(/^[a-z0-9][-.a-z0-9]{0,252}(:[\w.-]{1,253})?$/, 'must name a Secret, as NAME or NAME:KEY');

const credentials = z
  .object({
    tls: z.boolean().optional(),
    tlsCaSecret: secretKey.optional(),
    tlsCertSecret: objectName.optional(),
    tlsServerName: z
      .string()
      .regex(/^[\w.-]{1,253}$/, 'must be a host name')
      .optional(),
    saslMechanism: z
      .enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'], 'must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512')
      .optional(),
    saslSecret: secretKey.optional(),
    saslUsername: z.string().min(1, 'must not be empty').max(256).optional(),
  })
  .refine(({ saslSecret, saslMechanism, saslUsername }) => saslSecret ?? !(saslMechanism ?? saslUsername), {
    message: 'is required for a SASL login',
    path: ['saslSecret'],
  });

/** How pods are restarted, for every kind of operation that does. */
export const paceFields = {
  skip: pods,
  replaceUnresponsive: pods,
  maxParallel: between(1, 100, 'must be from 1 to 100').default(1),
  isrMargin: between(0, 100, 'must be from 0 to 100').default(0),
  settle: duration.prefault('10s'),
  patience: duration.prefault('5m'),
  gracePeriod: duration
    .refine((text) => (parseDurationMs(text) ?? 1000) >= 1000, 'must be at least 1s, as pawl never forces a delete')
    .optional(),
  noElection: z.boolean().default(false),
  ignorePdb: z.boolean().default(false),
  allowUnavailable: topics(/^[\w.-]{1,249}$/, 'must name topics'),
  allowDataLoss: topics(/^([\w.-]{1,249}|\*)$/, 'must name topics, or be *'),
  allowQuorumLoss: z.boolean().default(false),
  canary: z.boolean().default(false),
};

export const rollKafkaRequest = z
  .object({
    ...commonFields({ timeout: '0' }),
    name: objectName.optional(),
    otherNames: listOf(objectName, 100),
    selector: z
      .string()
      .regex(/^[\w\s./=!,()-]{1,1000}$/, 'must be a label selector such as app=kafka')
      .optional(),
    all: z.boolean().default(false),
    pods,
    ...paceFields,
    ignoreOwner: z.boolean().default(false),
    port,
    controllerPort: port,
    container: objectName.optional(),
    brokerCredentials: credentials.optional(),
    controllerCredentials: credentials.optional(),
  })
  .refine(
    ({ name, otherNames, selector }) =>
      selector === undefined ? name !== undefined : name === undefined && otherNames.length === 0,
    'name the cluster, with either `name` or `selector` and not both',
  )
  .refine(({ all, pods }) => !(all && pods.length > 0), '`all` and `pods` exclude each other')
  .refine(
    ({ skip, pods, replaceUnresponsive }) => new Set(skip).isDisjointFrom(new Set([...pods, ...replaceUnresponsive])),
    'a pod in `skip` cannot also be in `pods` or `replaceUnresponsive`',
  );

const texts = z.array(z.string());

export const rollKafkaPlan = z.object({
  clusterId: z.string(),
  owners: texts,
  pods: z.array(
    z.object({
      name: z.string(),
      uid: z.string(),
      roles: texts,
      reasons: texts,
      nodeId: z.int().optional(),
      rack: z.string().optional(),
      batch: z.int(),
    }),
  ),
  untouched: z.array(z.object({ name: z.string(), status: z.string(), detail: z.string().optional() })),
  blockers: texts,
  warnings: texts,
});

export const rollKafkaResult = z.object({ restarted: texts, replacedByOthers: texts, warnings: texts });

export type CredentialRefs = z.output<typeof credentials>;
export type RollKafkaRequest = z.output<typeof rollKafkaRequest>;
export type RollKafkaPlan = z.output<typeof rollKafkaPlan>;
export type RollKafkaResult = z.output<typeof rollKafkaResult>;
export type PlannedPod = RollKafkaPlan['pods'][number];
