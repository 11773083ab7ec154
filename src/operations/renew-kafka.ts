import * as z from 'zod';
import { flag, pick } from './command.ts';
import { defineKind } from './kind.ts';
import { section } from './lines.ts';
import { PACE_FLAGS, paceFields, paceFieldsIn } from './pace.ts';
import { commonFields, objectName } from './request.ts';
import { describeRoll, outlineRoll, rollKafkaPlan } from './roll-kafka.ts';

export const renewKafkaRequest = z.object({
  ...commonFields({ timeout: '0' }),
  name: objectName.max(63, 'is too long for a cluster'),
  ifDue: z.boolean().default(false),
  ...paceFields,
});

const texts = z.array(z.string());
export const renewKafkaPlan = z.object({
  name: z.string(),
  secrets: texts,
  reloads: texts,
  roll: rollKafkaPlan,
  warnings: texts,
});
export const renewKafkaResult = z.object({
  name: z.string(),
  secrets: texts,
  reloaded: texts,
  restarted: texts,
  endTime: z.string().optional(),
  warnings: texts,
});

export type RenewKafkaRequest = z.output<typeof renewKafkaRequest>;
export type RenewKafkaPlan = z.output<typeof renewKafkaPlan>;
export type RenewKafkaResult = z.output<typeof renewKafkaResult>;

export const renewKafka = defineKind({
  name: 'RenewKafka',
  request: renewKafkaRequest,
  plan: renewKafkaPlan,
  result: renewKafkaResult,
  role: 'pawl-kafka-apply',
  target: ({ name }) => name,
  command: {
    words: ['kafka', 'renew'],
    description: "renew a declared cluster's certificates now, and have its nodes load them",
    argument: ['<name>', 'the name in its Kafka document'],
    flags: [flag('--if-due', 'renew only what is due or has changed'), ...PACE_FLAGS],
    defaultTimeout: 'none',
    examples: ['my-cluster -n streaming --dry-run', 'my-cluster -n streaming --if-due'],
  },
  fieldsOf: (command) => ({
    fields: { name: command.args[0], ...pick(command, 'ifDue'), ...paceFieldsIn(command) },
    names: { name: 'NAME' },
  }),
  failurePrefix: "Failed to renew Kafka's certificates",
  describePlan: ({ name, secrets, reloads, roll }) => [
    ...(secrets.length > 0 ? section('Would write these Secrets:', secrets) : [`Would change no Secret of ${name}`]),
    ...(reloads.length > 0 ? [`Would reload without a restart: ${reloads.join(', ')}`] : []),
    ...describeRoll(roll),
  ],
  describeResult: ({ name, secrets, reloaded, restarted, endTime, warnings }) => [
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...(secrets.length > 0 ? section('Wrote these Secrets:', secrets) : ['Changed no Secret']),
    ...(reloaded.length > 0 ? [`Reloaded without a restart: ${reloaded.join(', ')}`] : []),
    `Restarted ${restarted.join(', ') || 'no pod'}`,
    ...(endTime ? [`The certificates that ${name} shows last until ${endTime}`] : []),
  ],
});

export function outlineRenewal({ secrets, reloads, roll }: RenewKafkaPlan): string[] {
  return [
    ...outlineRoll(roll),
    ...reloads.map((pod) => `reload the certificates of ${pod}`),
    ...secrets.map((secret) => `write secret/${secret}`),
  ];
}
