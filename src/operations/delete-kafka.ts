import * as z from 'zod';
import { commonFields, objectName } from './request.ts';
import { paceFields } from './roll-kafka.ts';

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
