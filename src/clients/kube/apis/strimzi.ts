// What pawl reads of Strimzi's kinds is the same in v1 and v1beta2.
import * as z from 'zod';
import { Condition, listOf, part, stringMap } from '../meta.ts';
import { defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

const Mode = z.looseObject({ type: z.string().default('') }).optional();
const conditions = listOf(Condition.extend({ type: z.string().default(''), status: z.string().default('') }));

function kindsOf(version: string) {
  const apiVersion = `kafka.strimzi.io/${version}`;
  return {
    Kafka: defineKind(
      { apiVersion, kind: 'Kafka', plural: 'kafkas' },
      {
        spec: part({
          maintenanceTimeWindows: listOf(z.string()),
          entityOperator: z.record(z.string(), z.unknown()).nullish(),
        }),
        status: part({
          observedGeneration: z.number().default(0),
          kafkaVersion: z.string().optional(),
          listeners: listOf(z.looseObject({ name: z.string().default(''), bootstrapServers: z.string().default('') })),
          clusterId: z.string().optional(),
          kafkaMetadataState: z.string().optional(),
          autoRebalance: part({ state: z.string().default('Idle') }),
          clusterSecurity: part({ encryption: Mode, authentication: Mode }),
          conditions,
        }),
      },
    ),
    KafkaRebalance: defineKind(
      { apiVersion, kind: 'KafkaRebalance', plural: 'kafkarebalances' },
      { status: part({ conditions }) },
    ),
    StrimziPodSet: defineKind(
      { apiVersion: `core.strimzi.io/${version}`, kind: 'StrimziPodSet', plural: 'strimzipodsets' },
      {
        spec: part({
          pods: listOf(z.looseObject({ metadata: z.looseObject({ name: z.string(), annotations: stringMap }) })),
        }),
      },
    ),
  };
}

const VERSIONS = [kindsOf('v1'), kindsOf('v1beta2')] as const;

export type StrimziKinds = (typeof VERSIONS)[number];
export type Kafka = ObjectOf<StrimziKinds['Kafka']>;
export type KafkaRebalance = ObjectOf<StrimziKinds['KafkaRebalance']>;
export type StrimziPodSet = ObjectOf<StrimziKinds['StrimziPodSet']>;

export const { Kafka } = VERSIONS[0];

/** The kinds of the release that serves `Kafka` at this version. */
export function strimziKinds(apiVersion: string): StrimziKinds {
  return VERSIONS.find((kinds) => kinds.Kafka.apiVersion === apiVersion) ?? VERSIONS[0];
}

export function addToScheme(scheme: Scheme): void {
  for (const kinds of VERSIONS) scheme.add(...Object.values(kinds));
}
