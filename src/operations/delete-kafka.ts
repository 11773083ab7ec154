import * as z from 'zod';
import { flag, pick } from './command.ts';
import { defineKind } from './kind.ts';
import { section } from './lines.ts';
import { paceFields } from './pace.ts';
import { commonFields, objectName } from './request.ts';

export const deleteKafkaRequest = z.object({
  ...commonFields({ timeout: '10m' }),
  name: objectName.max(63, 'is too long for a cluster'),
  deleteData: z.boolean().default(false),
  allowDataLoss: paceFields.allowDataLoss,
});

const texts = z.array(z.string());

export const deleteKafkaPlan = z.object({ name: z.string(), objects: texts, kept: texts, warnings: texts });
export const deleteKafkaResult = z.object({ name: z.string(), deleted: texts, kept: texts });

export type DeleteKafkaRequest = z.output<typeof deleteKafkaRequest>;
export type DeleteKafkaPlan = z.output<typeof deleteKafkaPlan>;
export type DeleteKafkaResult = z.output<typeof deleteKafkaResult>;

export const deleteKafka = defineKind({
  name: 'DeleteKafka',
  request: deleteKafkaRequest,
  plan: deleteKafkaPlan,
  result: deleteKafkaResult,
  role: 'pawl-kafka-apply',
  target: ({ name }) => name,

  command: {
    words: ['kafka', 'delete'],
    description: 'delete a cluster that "kafka apply" made, and keep its data',
    argument: ['<name>', 'the name in its Kafka document'],
    flags: [
      flag('--delete-data', 'also delete its volume claims, its ids and its CA'),
      flag(
        '--allow-data-loss <topics>',
        "accept losing these topics' records where ephemeral storage has the only copy",
        'list',
      ),
    ],
    defaultTimeout: '10m',
    examples: ['my-cluster -n streaming', 'my-cluster -n streaming --delete-data --dry-run'],
  },
  fieldsOf: (command) => ({
    fields: { name: command.args[0], ...pick(command, 'deleteData', 'allowDataLoss') },
    names: { name: 'NAME' },
  }),

  failurePrefix: 'Failed to delete Kafka',
  describePlan: ({ name, objects, kept }) => [
    ...(objects.length > 0 ? section('Would delete:', objects) : [nothingOf(name)]),
    ...section('Would keep:', kept),
  ],
  describeResult: ({ name, deleted, kept }) => [
    ...section('Deleted:', deleted),
    ...section('Kept, for a later apply or a delete with --delete-data:', kept),
    deleted.length > 0 ? `Kafka cluster ${name} deleted` : nothingOf(name),
  ],
});

export function outlineDelete({ objects, kept }: DeleteKafkaPlan): string[] {
  return [...kept.map((object) => `keep ${object}`), ...objects.map((object) => `delete ${object}`)];
}

function nothingOf(name: string): string {
  return `There is nothing to delete of a Kafka cluster ${name}`;
}
