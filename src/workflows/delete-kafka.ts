import type { StepResult } from '../activities/index.ts';
import type { DeleteKafkaPlan, DeleteKafkaRequest, DeleteKafkaResult } from '../operations/delete-kafka.ts';
import { Precedence } from './kafka/precedence.ts';
import { podSetsLock } from './kafka/roll.ts';
import { defineOperation } from './shell.ts';

export const DeleteKafka = defineOperation<DeleteKafkaRequest, DeleteKafkaPlan, DeleteKafkaResult>((request, op) => {
  const { name, deleteData, allowDataLoss } = request;
  const precedence = new Precedence(op, request, name, { deleteData });
  let planned: StepResult<'planDelete'> | undefined;
  const deleted = new Set<string>();

  return {
    async plan() {
      planned = await precedence.around(() =>
        op.run('planDelete', 'find what belongs to the cluster', { name, deleteData, allowDataLoss }),
      );
      return {
        plan: planned.plan,
        refusal: planned.refusal,
        lock: podSetsLock(name),
        isIdle: planned.plan.objects.length === 0,
      };
    },

    async run({ objects, kept }) {
      await precedence.check();
      for (const object of objects) deleted.add(object);
      if (planned && objects.length > 0) {
        await op.run('stopNodes', 'stop the nodes', { cluster: name });
        await precedence.check();
        await op.run('deleteObjects', 'delete the other objects', { doomed: planned.doomed });
      }
      return { name, deleted: [...deleted], kept };
    },

    adviceOnStopping: () =>
      `${deleted.size > 0 ? 'What was deleted stays deleted' : 'Nothing was deleted'}; run the command again to finish`,
  };
});
