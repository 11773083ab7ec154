import * as z from 'zod';
import { Condition, LabelSelector, listOf, part } from '../meta.ts';
import { type DraftOf, defineKind, type ObjectOf, type Scheme } from '../scheme.ts';
import { PodSpec } from './core-v1.ts';

const apiVersion = 'apps/v1';

export const Deployment = defineKind(
  { apiVersion, kind: 'Deployment', plural: 'deployments' },
  {
    spec: z.looseObject({ selector: LabelSelector, template: part({ spec: PodSpec }) }),
    status: part({
      observedGeneration: z.number().default(0),
      replicas: z.number().default(0),
      updatedReplicas: z.number().default(0),
      availableReplicas: z.number().default(0),
      conditions: listOf(Condition),
    }),
  },
);

export const ReplicaSet = defineKind(
  { apiVersion, kind: 'ReplicaSet', plural: 'replicasets' },
  { status: part({ conditions: listOf(Condition) }) },
);

export const StatefulSet = defineKind(
  { apiVersion, kind: 'StatefulSet', plural: 'statefulsets' },
  {
    spec: z.looseObject({
      replicas: z.number().default(1),
      selector: LabelSelector,
      template: part({ spec: PodSpec }),
      ordinals: z.looseObject({ start: z.number().default(0) }).optional(),
      podManagementPolicy: z.string().default('OrderedReady'),
      updateStrategy: part({
        type: z.string().default('RollingUpdate'),
        rollingUpdate: z.looseObject({ partition: z.number().default(0) }).optional(),
      }),
    }),
    status: part({ observedGeneration: z.number().default(0), updateRevision: z.string().optional() }),
  },
);

export type Deployment = ObjectOf<typeof Deployment>;
export type DeploymentDraft = DraftOf<typeof Deployment>;
export type ReplicaSet = ObjectOf<typeof ReplicaSet>;
export type StatefulSet = ObjectOf<typeof StatefulSet>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(Deployment, ReplicaSet, StatefulSet);
}
