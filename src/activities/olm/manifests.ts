// The CSV and CRDs that OLM will apply, as a bundle or an InstallPlan holds them.
import { gunzipSync } from 'node:zlib';
import * as z from 'zod';
import { CustomResourceDefinition } from '../../clients/kube/apis/apiextensions-v1.ts';
import { ConfigMap } from '../../clients/kube/apis/core-v1.ts';
import { ClusterServiceVersion, type InstallPlan } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { TypeMeta } from '../../clients/kube/meta.ts';
import { ifAllowed } from '../../clients/kube/rest.ts';
import { checkManifest } from '../../olm/bundle.ts';
import { withoutEmpties } from '../../olm/crd-change.ts';
import { readDocuments } from '../../olm/yaml.ts';
import type { Step } from '../step.ts';

export interface Incoming {
  readonly csv: ClusterServiceVersion;
  readonly crds: readonly CustomResourceDefinition[];
}

/** What a step holds in place of its manifest after an unpack Job. */
const Unpacked = z.object({ kind: z.literal('ConfigMap'), name: z.string(), namespace: z.string() });

export function incomingOf(manifests: readonly unknown[]): Incoming {
  const ofKind = (kind: { apiVersion: string; kind: string }, hasVersions = false) =>
    manifests.filter((manifest) => {
      const type = TypeMeta.safeParse(manifest).data;
      return type?.kind === kind.kind && (!hasVersions || type.apiVersion === kind.apiVersion);
    });
  const [csv] = ofKind(ClusterServiceVersion);
  return {
    csv: checkManifest(ClusterServiceVersion.schema, withoutEmpties(csv), 'the CSV'),
    // No supported cluster serves the older API of CRDs, so OLM cannot apply one that is written in it.
    crds: ofKind(CustomResourceDefinition, true).map((crd) =>
      checkManifest(CustomResourceDefinition.schema, withoutEmpties(crd), 'a CRD'),
    ),
  };
}

/** Undefined if the manifests are in a namespace that pawl may not read, as those from a global catalog can be. */
export async function incomingIn({ kube }: Step, plan: InstallPlan, csv: string): Promise<Incoming | undefined> {
  const manifests = plan.status.plan
    .filter(
      ({ resolving, resource }) =>
        resolving === csv && /^(ClusterServiceVersion|CustomResourceDefinition)$/.test(resource.kind),
    )
    .map(({ resource }): unknown => JSON.parse(resource.manifest));
  const reference = Unpacked.safeParse(manifests[0]).data;
  if (!reference) return manifests.length > 0 ? incomingOf(manifests) : undefined;

  const unpacked = await ifAllowed(kube.resource(ConfigMap, reference.namespace).get(reference.name));
  if (!unpacked) return undefined;
  const files = [
    ...Object.values(unpacked.data).map((text) => Buffer.from(text)),
    // Kubernetes adds its own base64 to that of OLM.
    ...Object.values(unpacked.binaryData).map((data) => gunzipSync(Buffer.from(atob(data), 'base64'))),
  ];
  return incomingOf(files.flatMap((file) => readDocuments(`a manifest of ${csv}`, file)));
}
