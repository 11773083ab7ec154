// The CRDs of pawl's kinds. deploy/ holds the same, and a check keeps it so.
import * as z from 'zod';
import {
  KafkaResource,
  KafkaStatus,
  PodSet,
  PodSetSpec,
  PodSetStatus,
  PoolResource,
  PoolStatus,
  TopicResource,
  TopicStatus,
  UserResource,
  UserStatus,
} from '../clients/kube/apis/pawl-v1alpha1.ts';
import type { Kind } from '../clients/kube/scheme.ts';
import { KafkaDocument, PoolDocument } from '../kafka/declared/schema.ts';
import { TopicDocument, UserDocument } from '../kafka/entities/schema.ts';

type Json = z.core.JSONSchema.JSONSchema;

const KEEPS_UNKNOWN = { 'x-kubernetes-preserve-unknown-fields': true };
const READY = '.status.conditions[?(@.type=="Ready")]';

const column = (name: string, jsonPath: string, type = 'string') => ({ name, type, jsonPath });

export function podSetCrd() {
  const columns = [
    column('Pods', '.status.pods', 'integer'),
    column('Ready', '.status.readyPods', 'integer'),
    column('Current', '.status.currentPods', 'integer'),
  ];
  return crdOf(PodSet, columns, structural(z.object({ spec: PodSetSpec, status: PodSetStatus.optional() })));
}

/** Their short names differ from Strimzi's. Of the two kinds called Kafka, kubectl takes the one whose group sorts first. */
export function resourceCrds() {
  const state = [column('Ready', `${READY}.status`), column('Reason', `${READY}.reason`)];
  const cluster = column('Cluster', '.metadata.labels.strimzi\\.io/cluster');
  const schemaOf = (spec: z.ZodType, status: z.ZodType) => ({
    type: 'object',
    properties: {
      spec: lenient(z.toJSONSchema(spec, { io: 'input' })),
      // Without this default, Flux takes a resource that no leader has seen for ready.
      status: { ...structural(status), default: { observedGeneration: -1 } },
    },
  });
  return [
    crdOf(
      KafkaResource,
      [...state, column('Version', '.status.kafkaVersion'), column('Operation', '.status.operation.id')],
      schemaOf(KafkaDocument.shape.spec, KafkaStatus),
      ['pk'],
    ),
    crdOf(
      PoolResource,
      [...state, column('Nodes', '.status.replicas', 'integer')],
      schemaOf(PoolDocument.shape.spec, PoolStatus),
      ['pknp'],
    ),
    crdOf(
      TopicResource,
      [cluster, ...state, column('Topic', '.status.topicName')],
      schemaOf(TopicDocument.shape.spec, TopicStatus),
      ['pkt'],
    ),
    crdOf(
      UserResource,
      [cluster, ...state, column('Secret', '.status.secret')],
      schemaOf(UserDocument.shape.spec, UserStatus),
      ['pku'],
    ),
  ];
}

function crdOf(
  { apiVersion, group, kind, plural }: Kind,
  columns: object[],
  openAPIV3Schema: object,
  shortNames?: string[],
) {
  const version = {
    name: apiVersion.slice(group.length + 1),
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: [...columns, column('Age', '.metadata.creationTimestamp', 'date')],
    schema: { openAPIV3Schema },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural, ...(shortNames && { shortNames }) },
      versions: [version],
    },
  };
}

/** The subset of OpenAPI that Kubernetes takes. Defaults are left out, so that it stores what was written. */
function structural(schema: z.ZodType): object {
  return z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override({ jsonSchema }) {
      const { additionalProperties } = jsonSchema;
      if (typeof additionalProperties === 'object' && Object.keys(additionalProperties).length === 0) {
        delete jsonSchema.additionalProperties;
        Object.assign(jsonSchema, KEEPS_UNKNOWN);
      }
      for (const key of ['default', 'minimum', 'maximum']) delete jsonSchema[key];
    },
  });
}

/**
 * Only the shape of a spec, as the leader judges it by the rules for files. Kubernetes would silently drop a field
 * that it does not know, such as one that asks for authentication, so it is told to keep them all.
 */
function lenient(schema: Json | boolean | undefined): object {
  if (typeof schema !== 'object') return KEEPS_UNKNOWN;
  const { type, items, additionalProperties, oneOf = [schema] } = schema;
  if (type === 'array') return { type, items: lenient(items as Json) };
  if (type === 'integer') return { 'x-kubernetes-int-or-string': true };
  if (type === 'string') return { type };
  if (oneOf.some((each) => each.type !== 'object')) return KEEPS_UNKNOWN;
  const fields = oneOf.flatMap(({ properties = {} }) => Object.entries(properties));
  if (fields.length === 0 && schema.propertyNames) return { type, additionalProperties: lenient(additionalProperties) };
  const properties = Object.fromEntries(fields.map(([name, field]) => [name, lenient(field)]));
  return { type: 'object', ...(fields.length > 0 && { properties }), ...KEEPS_UNKNOWN };
}
