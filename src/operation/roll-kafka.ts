import * as z from 'zod';
import { commonFields, duration, objectName } from './request.ts';

const PORT = 'must be a port number';

export const rollKafkaRequest = z
  .object({
    ...commonFields({ timeout: '0' }),
    name: objectName,
    all: z.boolean().default(false),
    pods: z.array(objectName).default([]),
    settle: duration.prefault('10s'),
    allowUnavailable: z.array(z.string().regex(/^[\w.-]{1,249}$/, 'must name topics')).default([]),
    allowQuorumLoss: z.boolean().default(false),
    port: z.int(PORT).min(1, PORT).max(65_535, PORT).optional(),
  })
  .refine(({ all, pods }) => all !== pods.length > 0, 'say which pods to restart, with either `all` or `pods`');

export const rollKafkaPlan = z.object({
  clusterId: z.string(),
  pods: z.array(
    z.object({ name: z.string(), uid: z.string(), roles: z.array(z.string()), reasons: z.array(z.string()) }),
  ),
  warnings: z.array(z.string()),
});

export const rollKafkaResult = z.object({ restarted: z.array(z.string()), warnings: z.array(z.string()) });

export type RollKafkaRequest = z.output<typeof rollKafkaRequest>;
export type RollKafkaPlan = z.output<typeof rollKafkaPlan>;
export type RollKafkaResult = z.output<typeof rollKafkaResult>;
export type PlannedPod = RollKafkaPlan['pods'][number];
