// Keeps a CRD's conversion on. While it is off, one write through another API version prunes the object for good.
import * as z from 'zod';
import type { ClusterServiceVersion } from '../clients/kube/apis/operators-v1alpha1.ts';
import type { JsonPatch } from '../clients/kube/resource.ts';
import { type CrdChange, hasWebhook, servedVersions } from './crd-change.ts';

/** No certificate is trusted for it, so requests that need conversion fail until OLM names the operator's own Service. */
const PLACEHOLDER = {
  strategy: 'Webhook',
  webhook: {
    conversionReviewVersions: ['v1'],
    clientConfig: { service: { namespace: 'pawl-placeholder', name: 'conversion-webhook' } },
  },
};

/** In a CSV, this prefix hides a CRD's name from OLM and keeps it for pawl. It is a stored format. */
const DETACHED = 'pawl-detached.';

const Spec = z.looseObject({ conversion: z.looseObject({}).nullish() });

/** The CRDs whose conversion OLM turns on when it installs the CSV, and off when the CSV is deleted. */
export function convertedBy({
  spec,
}: {
  spec: { webhookdefinitions: readonly { type: string; conversionCRDs: string[] }[] };
}): string[] {
  return spec.webhookdefinitions.flatMap(({ type, conversionCRDs }) =>
    type === 'ConversionWebhook' ? conversionCRDs.map(attached) : [],
  );
}

/** OLM applies a CRD as the bundle has it, and adds the CSV's webhook only later, if the CSV gets that far. */
export function withConversion<Manifest extends { kind: string; metadata: { name: string }; spec?: unknown }>(
  objects: readonly Manifest[],
  converted: readonly string[],
): Manifest[] {
  return objects.map((object) => {
    if (object.kind !== 'CustomResourceDefinition' || !converted.includes(object.metadata.name)) return object;
    const spec = Spec.parse(object.spec);
    return spec.conversion?.strategy === 'Webhook' ? object : { ...object, spec: { ...spec, conversion: PLACEHOLDER } };
  });
}

/** Whether applying the CRD leaves conversion off, for good or until the CSV runs, while objects would need it. */
export function dropsConversion({ live, next }: CrdChange, isConvertedByCsv: boolean): boolean {
  const storage = next.spec.versions.filter((version) => version.storage).map(({ name }) => name);
  // Where the stored versions are unknown, it may be any of them.
  const stored =
    live.status.storedVersions.length > 0 ? live.status.storedVersions : next.spec.versions.map(({ name }) => name);
  const versions = new Set([...servedVersions(next), ...storage, ...stored]);
  return !hasWebhook(next) && (hasWebhook(live) || isConvertedByCsv) && versions.size > 1;
}

/**
 * The patch after which deleting the CSV leaves the conversion of just `crds` alone, or nothing if none is needed. The
 * webhook's definition stays, as without it OLM would restart the operator without its certificate.
 */
export function detachment(csv: ClusterServiceVersion, crds: readonly string[]): JsonPatch | undefined {
  const changes = csv.spec.webhookdefinitions.flatMap(({ conversionCRDs }, index) => {
    const value = conversionCRDs.map(attached).map((name) => (crds.includes(name) ? DETACHED + name : name));
    const path = `/spec/webhookdefinitions/${index}/conversionCRDs`;
    return value.join() === conversionCRDs.join() ? [] : [{ op: 'replace', path, value } as const];
  });
  return changes.length > 0 ? [{ op: 'test', path: '/metadata/uid', value: csv.metadata.uid }, ...changes] : undefined;
}

/** A name in `conversionCRDs` as its author wrote it. */
export function attached(name: string): string {
  return name.startsWith(DETACHED) ? name.slice(DETACHED.length) : name;
}
