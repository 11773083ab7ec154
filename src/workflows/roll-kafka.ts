import { rollProcedure } from './kafka/roll.ts';
import { defineOperation } from './shell.ts';

export const RollKafka = defineOperation(rollProcedure);
