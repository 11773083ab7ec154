// What all Kubernetes objects share. Every schema is loose, so that unknown fields survive a round trip.
import * as z from 'zod';

/** Go writes an empty list or map as null, or leaves it out. */
export const listOf = <T extends z.ZodType>(item: T) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

export const stringMap = z
  .record(z.string(), z.string())
  .nullish()
  .transform((map) => map ?? {});

/** A part such as `status`, which reads as its defaults when absent. */
export const part = <Shape extends z.ZodRawShape>(shape: Shape) => {
  const schema = z.looseObject(shape);
  return schema.prefault({} as z.input<typeof schema>);
};

export const OwnerReference = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
});
export type OwnerReference = z.output<typeof OwnerReference>;

export const ObjectMeta = z.looseObject({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string().default(''),
  resourceVersion: z.string().default(''),
  generation: z.number().default(0),
  creationTimestamp: z.string().nullish(),
  deletionTimestamp: z.string().optional(),
  labels: stringMap,
  annotations: stringMap,
  ownerReferences: listOf(OwnerReference),
  finalizers: listOf(z.string()),
  managedFields: z
    .array(z.looseObject({ manager: z.string().default(''), fieldsV1: z.unknown().optional() }))
    .optional(),
});
export type ObjectMeta = z.output<typeof ObjectMeta>;

export const TypeMeta = z.looseObject({ apiVersion: z.string(), kind: z.string() });

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

export const Condition = z.looseObject({
  type: z.string(),
  status: z.string(),
  reason: z.string().default(''),
  message: z.string().default(''),
  lastTransitionTime: z.string().nullish(),
});
export type Condition = z.output<typeof Condition>;

export const LabelSelector = z.looseObject({
  matchLabels: stringMap,
  matchExpressions: listOf(z.looseObject({ key: z.string(), operator: z.string(), values: listOf(z.string()) })),
});
export type LabelSelector = z.output<typeof LabelSelector>;

/** The PodSet controller sees only pods with this label, whose value is their set's name. */
export const POD_SET_LABEL = 'pawl.dev/pod-set';
/** An annotation of a pod and of its manifest in a PodSet. They differ when the pod is outdated. */
export const REVISION = 'pawl.dev/revision';

/** The present time. The API server accepts exactly six fractional digits. */
export function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}
