import * as z from 'zod';
import { PodSet, PodSetSpec, PodSetStatus } from '../clients/kube/apis/pawl-v1alpha1.ts';

/** deploy/podset-crd.yaml holds the same, and a test keeps it so. */
export function podSetCrd() {
  const { group, kind, plural } = PodSet;
  const column = (name: string, jsonPath: string, type = 'integer') => ({ name, type, jsonPath });
  const version = {
    name: PodSet.apiVersion.slice(group.length + 1),
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: [
      column('Pods', '.status.pods'),
      column('Ready', '.status.readyPods'),
      column('Current', '.status.currentPods'),
      column('Age', '.metadata.creationTimestamp', 'date'),
    ],
    schema: { openAPIV3Schema: structural(z.object({ spec: PodSetSpec, status: PodSetStatus.optional() })) },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions: [version] },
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
        jsonSchema['x-kubernetes-preserve-unknown-fields'] = true;
      }
      for (const key of ['default', 'minimum', 'maximum']) delete jsonSchema[key];
    },
  });
}
