import * as z from 'zod';
import { listOf, part } from '../meta.ts';
import { defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

/** The parts of an OpenAPI schema that decide what the API server keeps and accepts. */
export interface Schema {
  readonly type?: string;
  readonly nullable?: boolean;
  readonly default?: unknown;
  readonly enum?: readonly unknown[];
  readonly required?: readonly string[];
  readonly pattern?: string;
  readonly minimum?: number;
  readonly maximum?: number;
  readonly exclusiveMinimum?: boolean;
  readonly exclusiveMaximum?: boolean;
  readonly multipleOf?: number;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly minItems?: number;
  readonly maxItems?: number;
  readonly minProperties?: number;
  readonly maxProperties?: number;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema | boolean;
  readonly items?: Schema;
  readonly allOf?: readonly Schema[];
  readonly anyOf?: readonly Schema[];
  readonly oneOf?: readonly Schema[];
  readonly not?: Schema;
  readonly 'x-kubernetes-preserve-unknown-fields'?: boolean;
  readonly 'x-kubernetes-int-or-string'?: boolean;
  readonly 'x-kubernetes-embedded-resource'?: boolean;
}

/** Only the API server checks a schema's shape, so a bundle's own may be malformed. */
export const Schema = z.custom<Schema>((value) => typeof value === 'object' && value !== null);

const Version = z.looseObject({
  name: z.string(),
  served: z.boolean().default(false),
  storage: z.boolean().default(false),
  schema: z.looseObject({ openAPIV3Schema: Schema.optional() }).optional(),
});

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
      scope: z.string().default('Namespaced'),
      versions: listOf(Version),
      conversion: part({
        strategy: z.string().default('None'),
        webhook: part({ clientConfig: part({ caBundle: z.string().optional() }) }).optional(),
      }),
      /** Only a CRD that was made in the older API can have it set. */
      preserveUnknownFields: z.boolean().optional(),
    }),
    status: part({ storedVersions: listOf(z.string()) }),
  },
);

export type CustomResourceDefinition = ObjectOf<typeof CustomResourceDefinition>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(CustomResourceDefinition);
}
