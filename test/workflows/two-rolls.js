// A workflow that no kind has yet. It borrows the roll's name, as workers run only the kinds that they know.
import { roll } from '../../dist/workflows/kafka/roll.js';
import { defineWorkflow } from '../../dist/workflows/runtime/define-workflow.js';

const plan = (op) => op.read('planRoll', 'plan the roll', {});

export const RollKafka = defineWorkflow(
  {
    plan: async (op) => ({ ...(await plan(op)), lock: 'lock' }),
    revalidate: async () => undefined,
    adviceOnStopping: () => 'None',
  },
  async (op, planned) => {
    await roll(op, planned, op.request);
    await op.approval('second-roll', 'the first roll is done');
    const second = op.within('second roll');
    return roll(second, await plan(second), op.request);
  },
);
