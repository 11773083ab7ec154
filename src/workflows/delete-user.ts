import type * as activities from '../activities/delete-user.ts';
import type { DeleteUserRequest, DeleteUserResult } from '../operations/delete-user.ts';
import { lockOf, reachOf } from './kafka/locks.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';
import type { Op } from './runtime/op.ts';
import { stepsOf } from './runtime/step-name.ts';

const { planUserDeletion, deleteUsers } = stepsOf<typeof activities>();

export const DeleteUser = defineWorkflow(
  {
    async plan(op: Op<DeleteUserRequest>) {
      const args = { users: op.request.users, timeMs: op.createTimeMs, reach: reachOf(op.request) };
      const planned = await op.read(planUserDeletion, 'look at the users', args);
      const { target, plan } = planned;
      return { ...planned, lock: lockOf(target, target.clusterId), isIdle: plan.changes.length === 0 };
    },
    // The one step that writes checks its own reasons.
    revalidate: async () => undefined,
    adviceOnStopping: (op) =>
      `${op.hasWritten ? 'The users may have lost some of what they had' : 'Nothing was deleted'}; run the command again to finish`,
  },
  async (op, { plan: { name, changes, missing, warnings }, target }): Promise<DeleteUserResult> => {
    const users = changes.map(({ object }) => object.slice('user/'.length));
    if (users.length > 0) await op.step(deleteUsers, 'delete the users', { users, target, timeMs: op.createTimeMs });
    return { name, deleted: users, missing, warnings };
  },
);
