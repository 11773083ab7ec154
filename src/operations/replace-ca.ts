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
  ...pace,
});

const texts = z.array(z.string());
export const replaceCaPlan = z.object({
  name: z.string(),
  phases: texts,
  isOwnCa: z.boolean(),
  roll: rollKafkaPlan,
  warnings: texts,
});
export const replaceCaResult = z.object({
  name: z.string(),
  restarted: texts,
  endTime: z.string().optional(),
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
      flag('--no-wait-for-clients', 'do not stop for approval before clients must trust the new CA'),
      ...PACE_FLAGS.filter(({ syntax }) => !syntax.startsWith('--skip')),
    ],
    defaultTimeout: 'none',
    examples: ['my-cluster -n streaming --dry-run', 'my-cluster -n streaming --window "Sat,Sun 22:00-04:00"'],
  },
  fieldsOf: (command) => ({
    fields: {
      name: command.args[0],
      noWaitForClients: command.flags.waitForClients === false || undefined,
      ...paceFieldsIn(command),
    },
    names: { name: 'NAME' },
  }),
  failurePrefix: "Failed to replace Kafka's CA",
  describePlan: (plan) => [
    ...section(
      `Would ${moveOf(plan)}, and restart every node to:`,
      plan.phases.map((phase) => PHASES[phase] ?? phase),
    ),
    'Each time in this order:',
    ...describeRestarts(plan.roll),
    ...describeBlockers(plan.roll),
  ],
  describeResult: ({ name, restarted, endTime, warnings }) => [
    ...warnings.map((warning) => `Warning: ${warning}`),
    `Restarted ${restarted.join(', ') || 'no pod'}`,
    `Kafka cluster ${name} trusts only its new CA${endTime ? `, and its certificates last until ${endTime}` : ''}`,
  ],
});

export function outlineReplacement(plan: ReplaceCaPlan): string[] {
  const pods = plan.roll.pods.length;
  return [
    moveOf(plan),
    ...plan.phases.map((phase) => `restart ${pods} ${pods === 1 ? 'pod' : 'pods'} to ${PHASES[phase]}`),
  ];
}

function moveOf({ name, isOwnCa }: ReplaceCaPlan): string {
  return `move ${name} to ${isOwnCa ? `the CA in the Secret ${name}-cluster-ca` : 'a CA with a new key'}`;
}
