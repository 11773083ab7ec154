import * as z from 'zod';
import { flag } from './command.ts';
import { defineKind } from './kind.ts';
import { section } from './lines.ts';
import { PACE_FLAGS, paceFields, paceFieldsIn } from './pace.ts';
import { commonFields, objectName } from './request.ts';
import { describeBlockers, describeRestarts, rollKafkaPlan } from './roll-kafka.ts';

/** A node that was skipped would be cut off by the next phase. */
const { skip: _, ...pace } = paceFields;

export const replaceCaRequest = z.object({
  ...commonFields({ timeout: '0' }),
  name: objectName.max(63, 'is too long for a cluster'),
  noWaitForClients: z.boolean().default(false),
  clients: z.boolean().default(false),
  ...pace,
});

const texts = z.array(z.string());
export const replaceCaPlan = z.object({
  name: z.string(),
  phases: texts,
  isOwnCa: z.boolean(),
  clients: z.boolean().optional(),
  roll: rollKafkaPlan,
  warnings: texts,
});
export const replaceCaResult = z.object({
  name: z.string(),
  restarted: texts,
  endTime: z.string().optional(),
  clients: z.boolean().optional(),
  warnings: texts,
});

export type ReplaceCaRequest = z.output<typeof replaceCaRequest>;
export type ReplaceCaPlan = z.output<typeof replaceCaPlan>;
export type ReplaceCaResult = z.output<typeof replaceCaResult>;

const PHASES: Readonly<Record<string, string>> = {
  trust: 'trust the old CA and the new one',
  sign: 'show certificates of the new CA, which clients must trust by then',
  drop: 'trust only the new CA',
};

const CLIENTS_PHASES: Readonly<Record<string, string>> = {
  trust: 'restart the brokers to trust the old clients CA and the new one',
  sign: "write certificates of the new CA into the users' Secrets",
  drop: 'restart the brokers to trust only the new CA, whose certificates clients must show by then',
};

export const replaceCa = defineKind({
  name: 'ReplaceCa',
  request: replaceCaRequest,
  plan: replaceCaPlan,
  result: replaceCaResult,
  role: 'pawl-kafka-apply',
  target: ({ name }) => name,
  command: {
    words: ['kafka', 'replace-ca'],
    description: "replace the key of a declared cluster's CA, in three rolls",
    argument: ['<name>', 'the name in its Kafka document'],
    flags: [
      flag('--clients', "replace the clients CA and every user's certificate instead, in two rolls"),
      flag('--no-wait-for-clients', 'do not stop for approval before clients need the new CA'),
      ...PACE_FLAGS.filter(({ syntax }) => !syntax.startsWith('--skip')),
    ],
    defaultTimeout: 'none',
    examples: ['my-cluster -n streaming --dry-run', 'my-cluster -n streaming --window "Sat,Sun 22:00-04:00"'],
  },
  fieldsOf: (command) => ({
    fields: {
      name: command.args[0],
      clients: command.flags.clients,
      noWaitForClients: command.flags.waitForClients === false || undefined,
      ...paceFieldsIn(command),
    },
    names: { name: 'NAME' },
  }),
  failurePrefix: "Failed to replace Kafka's CA",
  describePlan: (plan) => [
    ...section(
      `Would ${moveOf(plan)}${plan.clients ? '' : ', and restart every node to'}:`,
      plan.phases.map((phase) => (plan.clients ? CLIENTS_PHASES : PHASES)[phase] ?? phase),
    ),
    'Each time in this order:',
    ...describeRestarts(plan.roll),
    ...describeBlockers(plan.roll),
  ],
  describeResult: ({ name, restarted, endTime, clients, warnings }) => [
    ...warnings.map((warning) => `Warning: ${warning}`),
    `Restarted ${restarted.join(', ') || 'no pod'}`,
    `Kafka cluster ${name} trusts only its new ${clients ? 'clients ' : ''}CA${endTime ? `, and its certificates last until ${endTime}` : ''}`,
  ],
});

export function outlineReplacement(plan: ReplaceCaPlan): string[] {
  const pods = plan.roll.pods.length;
  return [
    moveOf(plan),
    ...plan.phases.map((phase) =>
      plan.clients
        ? (CLIENTS_PHASES[phase] ?? phase)
        : `restart ${pods} ${pods === 1 ? 'pod' : 'pods'} to ${PHASES[phase]}`,
    ),
  ];
}

function moveOf({ name, isOwnCa, clients }: ReplaceCaPlan): string {
  return `move ${clients ? 'the users of ' : ''}${name} to ${isOwnCa ? `the CA in the Secret ${name}-${clients ? 'clients' : 'cluster'}-ca` : 'a CA with a new key'}`;
}
