import * as z from 'zod';
import { LabelSelector, part } from '../meta.ts';
import { defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

export const PodDisruptionBudget = defineKind(
  { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', plural: 'poddisruptionbudgets' },
  {
    // No selector selects no pod; an empty one selects all.
    spec: part({
      selector: LabelSelector.nullish(),
      minAvailable: z.union([z.number(), z.string()]).optional(),
      unhealthyPodEvictionPolicy: z.string().optional(),
    }),
    status: part({
      observedGeneration: z.number().default(0),
      disruptionsAllowed: z.number().default(0),
      expectedPods: z.number().default(0),
      desiredHealthy: z.number().default(0),
    }),
  },
);

export type PodDisruptionBudget = ObjectOf<typeof PodDisruptionBudget>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(PodDisruptionBudget);
}
