import * as z from 'zod';
import { flag, type Invocation, inGroup, pick, type RequestFields } from './command.ts';
import {
  BROKER_FLAGS,
  CONTROLLER_FLAGS,
  CREDENTIAL_NAMES,
  credentialFieldsIn,
  credentials,
  secretsNamedBy,
} from './kafka-credentials.ts';
import { defineKind } from './kind.ts';
import { table } from './lines.ts';
import { listOf } from './list.ts';
import { between, PACE_FLAGS, paceFields, paceFieldsIn } from './pace.ts';
import { commonFields, objectName } from './request.ts';

const port = between(1, 65_535, 'must be a port number').optional();
/** The fields that say how to connect to a cluster. */
export const connectionFields = {
  port,
  controllerPort: port,
  container: objectName.optional(),
  brokerCredentials: credentials.optional(),
  controllerCredentials: credentials.optional(),
};

/** The fields that say which cluster is meant, and how to connect to it. */
export const clusterFields = {
  name: objectName.optional(),
  otherNames: listOf(objectName, 100),
  selector: z
    .string()
    .regex(/^[\w\s./=!,()-]{1,1000}$/, 'must be a label selector such as app=kafka')
    .optional(),
  ...connectionFields,
};

export const namesOneCluster = [
  ({ name, otherNames, selector }: z.output<z.ZodObject<typeof clusterFields>>) =>
    selector === undefined ? name !== undefined : name === undefined && otherNames.length === 0,
  'name the cluster, with either `name` or `selector` and not both',
] as const;

export const CONNECTION_FLAGS = [
  ...inGroup(
    'Connecting to brokers:',
    flag('--container <name>', 'the container that runs Kafka (default: found)'),
    flag('--port <port>', "the brokers' port (default: found from the container's ports)", 'number'),
    ...BROKER_FLAGS,
  ),
  ...inGroup(
    'Connecting to controllers (optional):',
    flag('--controller-port <port>', 'as --port', 'number'),
    ...CONTROLLER_FLAGS,
  ),
];

export const rollKafkaRequest = z
  .object({
    ...commonFields({ timeout: '0' }),
    ...clusterFields,
    all: z.boolean().default(false),
    pods: paceFields.skip,
    ...paceFields,
    ignoreOwner: z.boolean().default(false),
  })
  .refine(...namesOneCluster)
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

export type RollKafkaRequest = z.output<typeof rollKafkaRequest>;
export type RollKafkaPlan = z.output<typeof rollKafkaPlan>;
export type RollKafkaResult = z.output<typeof rollKafkaResult>;
export type PlannedPod = RollKafkaPlan['pods'][number];

export const rollKafka = defineKind({
  name: 'RollKafka',
  request: rollKafkaRequest,
  plan: rollKafkaPlan,
  result: rollKafkaResult,
  role: 'pawl-kafka-roll',
  target: ({ name, selector }) => name ?? selector ?? '',
  reach: (request) => ({ secrets: secretsOfConnection(request) }),

  command: {
    words: ['kafka', 'roll'],
    description: 'restart the pods of a Kafka cluster that need it, and only when it is safe',
    argument: ['[names...]', 'a Strimzi or pawl cluster, a Helm release, or StatefulSets of KRaft nodes'],
    flags: [
      ...inGroup(
        'Which pods:',
        flag('-l, --selector <labels>', 'find the StatefulSets by label instead'),
        flag('--all', 'restart every pod, with a reason or not'),
        flag('--pod <pods>', 'restart only these pods', 'list'),
        flag('--ignore-owner', 'restart pods of a StatefulSet that another operator owns'),
      ),
      ...PACE_FLAGS,
      ...CONNECTION_FLAGS,
    ],
    defaultTimeout: 'none',
    examples: [
      'my-cluster -n streaming --dry-run',
      'my-cluster -n streaming --all --max-parallel 2',
      'kafka --pod kafka-broker-1 --sasl-secret kafka-admin --tls-ca-secret kafka-ca',
    ],
  },
  fieldsOf(command) {
    const { fields, names } = clusterFieldsIn(command);
    return {
      fields: { ...fields, ...pick(command, 'all', 'ignoreOwner'), pods: command.flags.pod, ...paceFieldsIn(command) },
      names: { ...names, pods: '--pod' },
    };
  },

  failurePrefix: 'Failed to roll Kafka',
  describePlan: describeRollPlan,
  describeResult: describeRollResult,
});

export function clusterFieldsIn(command: Invocation): RequestFields {
  const [name, ...otherNames] = command.args;
  const { fields, names } = connectionFieldsIn(command);
  return {
    fields: {
      ...pick(command, 'selector'),
      name,
      otherNames: otherNames.length > 0 ? otherNames : undefined,
      ...fields,
    },
    names: { name: 'NAME', otherNames: 'NAME', ...names },
  };
}

export function connectionFieldsIn(command: Invocation): RequestFields {
  const fields = { ...pick(command, 'port', 'controllerPort', 'container'), ...credentialFieldsIn(command) };
  return { fields, names: CREDENTIAL_NAMES };
}

export function secretsOfConnection(request: z.output<z.ZodObject<typeof connectionFields>>): string[] {
  return [request.brokerCredentials, request.controllerCredentials].flatMap(secretsNamedBy);
}

export function outlineRoll({ pods }: RollKafkaPlan): string[] {
  return pods.map(({ name, reasons }) => `restart ${name}: ${reasons.join(', ')}`);
}

export function describeRestarts({ pods }: RollKafkaPlan): string[] {
  const rows = pods.map(({ batch, name, nodeId, roles, rack, reasons }) => [
    String(batch),
    name,
    String(nodeId ?? '?'),
    roles.join(',') || 'unknown',
    rack || '-',
    reasons.join(', '),
  ]);
  return table([['BATCH', 'POD', 'NODE', 'ROLES', 'RACK', 'REASONS'], ...rows]);
}

export function describeBlockers({ blockers }: Pick<RollKafkaPlan, 'blockers'>): string[] {
  return blockers.map((blocker) => `Would wait just now: ${blocker}`);
}

/** For a roll that is one part of another operation. */
export function describeRoll(roll: RollKafkaPlan): string[] {
  const restarts = roll.pods.length > 0 ? ['Would restart:', ...describeRestarts(roll)] : ['Would restart no pod'];
  return [...restarts, ...describeBlockers(roll)];
}

function describeRollPlan(plan: RollKafkaPlan): string[] {
  const { clusterId, owners, pods, untouched } = plan;
  const cluster = `the Kafka cluster ${clusterId} (${owners.join(', ')})`;
  return [
    ...(pods.length > 0
      ? [`Would restart these pods of ${cluster}:`, ...describeRestarts(plan)]
      : [`Would restart no pod of ${cluster}`]),
    ...(untouched.length > 0
      ? [
          'Would leave:',
          ...table(
            untouched.map(({ name, status, detail }) => [`  ${name}`, detail ? `${status}: ${detail}` : status]),
          ),
        ]
      : []),
    ...describeBlockers(plan),
  ];
}

function describeRollResult({ restarted, replacedByOthers, warnings }: RollKafkaResult): string[] {
  const none = replacedByOthers.length > 0 ? 'no pod' : 'no pod, as none has a known reason';
  return [
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...(replacedByOthers.length > 0 ? [`Already replaced by someone else: ${replacedByOthers.join(', ')}`] : []),
    `Restarted ${restarted.join(', ') || none}`,
  ];
}
