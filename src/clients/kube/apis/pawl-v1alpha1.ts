// pawl's own kind. Its CRD is generated from these schemas.
import * as z from 'zod';
import { type DraftOf, defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

const labels = z.record(z.string(), z.string());

const PodManifest = z.looseObject({
  metadata: z.looseObject({ name: z.string().min(1), labels: labels.default({}), annotations: labels.default({}) }),
  spec: z.looseObject({}),
});

export const PodSetSpec = z.object({
  selector: z
    .object({ matchLabels: labels.meta({ minProperties: 1 }) })
    .describe('Pods of this set that match and are not listed in "pods" are deleted.'),
  pods: z.array(PodManifest).describe('Each is created as written when it is missing, and never restarted.'),
});

export const PodSetStatus = z.object({
  observedGeneration: z.int().default(0),
  pods: z.int().default(0).describe('How many pods the set lists.'),
  readyPods: z.int().default(0),
  currentPods: z.int().default(0).describe('How many were made from their present revision.'),
  conditions: z
    .array(z.object({ type: z.string(), status: z.string(), reason: z.string(), message: z.string() }))
    .default([]),
});

export const PodSet = defineKind(
  { apiVersion: 'pawl.dev/v1alpha1', kind: 'PodSet', plural: 'podsets' },
  { spec: PodSetSpec, status: PodSetStatus.prefault({}) },
);

export type PodSet = ObjectOf<typeof PodSet>;
export type PodSetDraft = DraftOf<typeof PodSet>;
export type PodManifest = z.output<typeof PodManifest>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(PodSet);
}
