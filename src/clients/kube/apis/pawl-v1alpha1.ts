// pawl's own kinds. Their CRDs are generated from these schemas, and from those that read documents.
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

const Condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int(),
  lastTransitionTime: z.string(),
});

const commonStatus = {
  observedGeneration: z.int().default(-1).describe('The generation that the conditions speak of.'),
  conditions: z.array(Condition).default([]).describe('Ready, Reconciling and Stalled.'),
};

const OperationStatus = z.object({
  id: z.string(),
  state: z.string(),
  step: z.string().optional(),
  blocker: z.object({ reason: z.string(), message: z.string() }).optional(),
  planDigest: z.string().optional().describe('Of the plan that waits for approval.'),
  failure: z.object({ type: z.string(), message: z.string() }).optional(),
  endTime: z.string().optional(),
  warnings: z.array(z.string()).optional(),
  pausedBy: z.string().optional().describe('Who has paused it, unless that is the leader.'),
  requireApproval: z.boolean().optional().describe('It follows an operation that a person has stopped.'),
  retry: z.string().optional().describe('The annotation pawl.dev/retry at its start.'),
  desiredState: z.string().describe('A hash of the resources that it applies.'),
  attempt: z.int().describe('Counts the operations in a row that have applied this state.'),
});

export const KafkaStatus = z.object({
  ...commonStatus,
  operation: OperationStatus.optional().describe('The latest ApplyKafka.'),
  superseded: z.array(z.string()).default([]).describe('Earlier operations that have not ended yet.'),
  clusterId: z.string().optional(),
  kafkaVersion: z.string().optional(),
  kafkaMetadataVersion: z.string().optional(),
  listeners: z
    .array(
      z.object({
        name: z.string(),
        addresses: z.array(z.object({ host: z.string(), port: z.int() })),
        bootstrapServers: z.string(),
      }),
    )
    .default([]),
  kafkaNodePools: z.array(z.object({ name: z.string() })).default([]),
  certificateEndTime: z.string().optional().describe('When the first certificate in use expires.'),
  warnings: z.array(z.string()).default([]),
});

export const PoolStatus = z.object({
  ...commonStatus,
  replicas: z.int().default(0),
  nodeIds: z.array(z.int()).default([]),
});

export const TopicStatus = z.object({
  ...commonStatus,
  topicName: z.string().optional(),
  topicId: z.string().optional(),
  warnings: z.array(z.string()).optional(),
});

export const UserStatus = z.object({
  ...commonStatus,
  username: z.string().optional().describe('Its name in ACLs and quotas.'),
  secret: z.string().optional(),
  warnings: z.array(z.string()).optional(),
});

/** The spec is judged when it is applied, so that a bad one cannot break the watch of all others. */
const resourceOf = <Status extends z.ZodObject>(kind: string, plural: string, status: Status) =>
  defineKind(
    { apiVersion: 'pawl.dev/v1alpha1', kind, plural, isExact: true },
    { spec: z.unknown().optional(), status: status.catch(() => status.parse({})) },
  );

export const KafkaResource = resourceOf('Kafka', 'kafkas', KafkaStatus);
export const PoolResource = resourceOf('KafkaNodePool', 'kafkanodepools', PoolStatus);
export const TopicResource = resourceOf('KafkaTopic', 'kafkatopics', TopicStatus.extend(UserStatus.shape));
export const UserResource = resourceOf('KafkaUser', 'kafkausers', TopicStatus.extend(UserStatus.shape));

export type EntityResource = ObjectOf<typeof TopicResource>;
export type KafkaResource = ObjectOf<typeof KafkaResource>;
export type PoolResource = ObjectOf<typeof PoolResource>;
export type KafkaStatus = z.output<typeof KafkaStatus>;
export type OperationStatus = z.output<typeof OperationStatus>;
export type ResourceCondition = z.output<typeof Condition>;
export type PodSet = ObjectOf<typeof PodSet>;
export type PodSetDraft = DraftOf<typeof PodSet>;
export type PodManifest = z.output<typeof PodManifest>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(PodSet, KafkaResource, PoolResource, TopicResource, UserResource);
}
