import * as z from 'zod';
import { changes, describeChange } from './changes.ts';
import { defineKind } from './kind.ts';
import { section } from './lines.ts';
import { listOf } from './list.ts';
import { commonFields, objectName } from './request.ts';
import { CONNECTION_FLAGS, connectionFields, connectionFieldsIn, secretsOfConnection } from './roll-kafka.ts';

export const deleteUserRequest = z.object({
  ...commonFields({ timeout: '10m' }),
  name: objectName,
  users: listOf(objectName, 1000).refine((users) => users.length > 0, 'is required'),
  ...connectionFields,
});

const texts = z.array(z.string());

export const deleteUserPlan = z.object({ name: z.string(), changes, missing: texts, warnings: texts });
export const deleteUserResult = z.object({ name: z.string(), deleted: texts, missing: texts, warnings: texts });

export type DeleteUserRequest = z.output<typeof deleteUserRequest>;
export type DeleteUserPlan = z.output<typeof deleteUserPlan>;
export type DeleteUserResult = z.output<typeof deleteUserResult>;

export const deleteUser = defineKind({
  name: 'DeleteUser',
  request: deleteUserRequest,
  plan: deleteUserPlan,
  result: deleteUserResult,
  role: 'pawl-kafka-apply',
  target: ({ name }) => name,
  reach: (request) => ({ secrets: secretsOfConnection(request) }),

  command: {
    words: ['kafka', 'delete-user'],
    description: 'remove the passwords, ACLs, quotas and Secrets that pawl gave users',
    argument: ['<cluster-and-users...>', 'a cluster as for "kafka roll", and then the names of KafkaUser documents'],
    flags: CONNECTION_FLAGS,
    defaultTimeout: '10m',
    examples: ['my-cluster billing -n streaming --dry-run'],
  },
  fieldsOf(command) {
    const [[name, ...users], { fields, names }] = [command.args, connectionFieldsIn(command)];
    return { fields: { ...fields, name, users }, names: { ...names, name: 'CLUSTER', users: 'USER' } };
  },

  failurePrefix: 'Failed to delete users',
  describePlan: (plan) => [...section(`Would, in ${plan.name}:`, outlineUserDeletion(plan)), ...describeMissing(plan)],
  describeResult: (result) => [
    ...result.warnings.map((warning) => `Warning: ${warning}`),
    ...section(`Deleted from ${result.name}:`, result.deleted),
    ...describeMissing(result),
  ],
});

export function outlineUserDeletion(plan: DeleteUserPlan): string[] {
  return plan.changes.map(describeChange);
}

function describeMissing({ name, missing }: { name: string; missing: readonly string[] }): string[] {
  return missing.map((user) => `There is no user ${user} of pawl's making in ${name}`);
}
