import * as z from 'zod';
import { commonFields, crdNames, objectName } from './request.ts';

export const cleanupRequest = z.object({
  ...commonFields({ timeout: '2m' }),
  package: objectName.max(63, 'is too long for a package'),
  keepCrds: z.boolean().default(false),
  keepOperatorGroup: z.boolean().default(false),
  allowDataLoss: crdNames,
});

export const cleanupPlan = z.object({
  package: z.string(),
  objects: z.array(z.string()),
  crds: z.array(z.object({ name: z.string(), objects: z.int() })),
  left: z.array(z.string()),
  warnings: z.array(z.string()),
});

export const cleanupResult = z.object({
  package: z.string(),
  deleted: z.array(z.string()),
  customResources: z.int(),
  left: z.array(z.string()),
});

export type CleanupRequest = z.output<typeof cleanupRequest>;
export type CleanupPlan = z.output<typeof cleanupPlan>;
export type CleanupResult = z.output<typeof cleanupResult>;
