import type * as activities from '../activities/delete-kafka.ts';
import type { DeleteKafkaRequest, DeleteKafkaResult } from '../operations/delete-kafka.ts';
import { PawlError } from '../operations/failure.ts';
import { podSetsLock } from '../operations/protocol.ts';
import { expectLatest, planInTurn } from './kafka/precedence.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';
import type { Op } from './runtime/op.ts';
import { stepsOf } from './runtime/step-name.ts';

const { planDelete, stopNodes, deleteObjects } = stepsOf<typeof activities>();

export const DeleteKafka = defineWorkflow(
  {
    async plan(op: Op<DeleteKafkaRequest>) {
      const { name, deleteData, allowDataLoss } = op.request;
      const planned = await planInTurn(op, { deleteData }, () =>
        op.read(planDelete, 'find what belongs to the cluster', { name, deleteData, allowDataLoss }),
      );
      return { ...planned, lock: podSetsLock(name), isIdle: planned.plan.objects.length === 0 };
    },
    async revalidate(op) {
      const { name, deleteData, allowDataLoss } = op.request;
      await expectLatest(op, { deleteData });
      if (op.results(stopNodes).length > 0) return undefined;
      // Nodes that still run may have got the only copy of a new topic.
      const { refusal } = await op.check(planDelete, 'look for changes since the plan', {
        name,
        deleteData,
        allowDataLoss,
      });
      if (refusal) throw new PawlError(refusal.type, refusal.message, refusal);
      return undefined;
    },
    adviceOnStopping: (op) =>
      `${op.hasWritten ? 'What was deleted stays deleted' : 'Nothing was deleted'}; run the command again to finish`,
  },
  async (op, { plan: { name, objects, kept }, doomed }): Promise<DeleteKafkaResult> => {
    const { deleteData } = op.request;
    await expectLatest(op, { deleteData });
    if (objects.length > 0) {
      await op.step(stopNodes, 'stop the nodes', { cluster: name });
      await expectLatest(op, { deleteData });
      await op.step(deleteObjects, 'delete the other objects', { doomed });
    }
    return { name, deleted: objects, kept };
  },
);
