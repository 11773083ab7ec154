import type * as activities from '../activities/delete-topic.ts';
import type { DeleteTopicRequest, DeleteTopicResult } from '../operations/delete-topic.ts';
import { lockOf, reachOf } from './kafka/locks.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';
import type { Op } from './runtime/op.ts';
import { stepsOf } from './runtime/step-name.ts';

const { identifyTopics, planTopicDeletion, deleteTopics } = stepsOf<typeof activities>();

export const DeleteTopic = defineWorkflow(
  {
    async plan(op: Op<DeleteTopicRequest>) {
      const { topics } = op.request;
      // A plan is made again after every hold, and must go on meaning the same topics.
      const pinned =
        op.latest(identifyTopics) ??
        (await op.check(identifyTopics, 'find the topics', { topics, reach: reachOf(op.request) }));
      const deletion = { ...pinned, timeMs: op.createTimeMs };
      const planned = await op.read(planTopicDeletion, 'look at the topics', deletion);
      const { target, clusterWindows } = pinned;
      const isIdle = planned.plan.topics.length === 0;
      return { ...planned, deletion, clusterWindows, lock: lockOf(target, target.clusterId), isIdle };
    },
    // The one step that writes checks its own reasons.
    revalidate: async () => undefined,
    adviceOnStopping: (op) =>
      `${op.hasWritten ? 'Some of the topics may be deleted' : 'Nothing was deleted'}; run the command again to finish`,
  },
  async (op, { plan: { name, topics, missing }, deletion }): Promise<DeleteTopicResult> => {
    await op.step(deleteTopics, 'delete the topics', deletion);
    return { name, deleted: topics.map((topic) => topic.name), missing };
  },
);
