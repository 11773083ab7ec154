import * as z from 'zod';
import { CONNECTION_FLAGS, connectionFields, connectionFieldsIn, secretsOfConnection } from './roll-kafka.ts';
import { defineKind } from './kind.ts';
import { section } from './lines.ts';
import { listOf } from './list.ts';
import { commonFields, objectName } from './request.ts';

export const deleteTopicRequest = z.object({
  ...commonFields({ timeout: '10m' }),
  name: objectName,
  topics: listOf(z.string().regex(/^[\w.-]{1,249}$/, 'must name topics'), 1000).refine(
    (topics) => topics.length > 0,
    'is required',
  ),
  ...connectionFields,
});

const texts = z.array(z.string());

export const deleteTopicPlan = z.object({
  name: z.string(),
  topics: z.array(z.object({ name: z.string(), id: z.string(), partitions: z.int() })),
  missing: texts,
  warnings: texts,
});
export const deleteTopicResult = z.object({ name: z.string(), deleted: texts, missing: texts });

export type DeleteTopicRequest = z.output<typeof deleteTopicRequest>;
export type DeleteTopicPlan = z.output<typeof deleteTopicPlan>;
export type DeleteTopicResult = z.output<typeof deleteTopicResult>;

export const deleteTopic = defineKind({
  name: 'DeleteTopic',
  request: deleteTopicRequest,
  plan: deleteTopicPlan,
  result: deleteTopicResult,
  role: 'pawl-kafka-apply',
  target: ({ name }) => name,
  reach: (request) => ({ secrets: secretsOfConnection(request) }),

  command: {
    words: ['kafka', 'delete-topic'],
    description: 'delete topics, with all their records',
    argument: ['<cluster-and-topics...>', 'a cluster as for "kafka roll", and then the topics by their names in Kafka'],
    flags: CONNECTION_FLAGS,
    defaultTimeout: '10m',
    examples: ['my-cluster orders -n streaming --dry-run', 'my-cluster orders refunds --require-approval'],
  },
  fieldsOf(command) {
    const [[name, ...topics], { fields, names }] = [command.args, connectionFieldsIn(command)];
    return { fields: { ...fields, name, topics }, names: { ...names, name: 'CLUSTER', topics: 'TOPIC' } };
  },

  failurePrefix: 'Failed to delete topics',
  describePlan: (plan) => [...section(`Would, in ${plan.name}:`, outlineTopicDeletion(plan)), ...describeMissing(plan)],
  describeResult: (result) => [...section(`Deleted from ${result.name}:`, result.deleted), ...describeMissing(result)],
});

export function outlineTopicDeletion({ topics }: DeleteTopicPlan): string[] {
  return topics.map(
    ({ name, id, partitions }) =>
      `delete ${name}, with the id ${id} and ${partitions} ${partitions === 1 ? 'partition' : 'partitions'}`,
  );
}

function describeMissing({ name, missing }: { name: string; missing: readonly string[] }): string[] {
  return missing.map((topic) => `There is no topic ${topic} in ${name}`);
}
