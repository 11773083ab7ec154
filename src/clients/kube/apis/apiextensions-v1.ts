import * as z from 'zod';
import { listOf } from '../meta.ts';
import { defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

export const CustomResourceDefinition = defineKind(
  {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    plural: 'customresourcedefinitions',
    scope: 'Cluster',
  },
  {
    spec: z.looseObject({
      group: z.string(),
      names: z.looseObject({ kind: z.string(), plural: z.string() }),
      versions: listOf(z.looseObject({ name: z.string(), served: z.boolean(), storage: z.boolean() })),
    }),
  },
);

export type CustomResourceDefinition = ObjectOf<typeof CustomResourceDefinition>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(CustomResourceDefinition);
}
