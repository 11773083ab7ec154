// OLM copies a bundle's catalog properties onto its CSV and into its plan. They tell what a CSV is and needs.
import * as z from 'zod';
import type { ClusterServiceVersion, InstallPlan } from '../clients/kube/apis/operators-v1alpha1.ts';

export interface Property {
  readonly type: string;
  readonly value: unknown;
}

/** Which content a CSV was installed from. This is a stored format. */
export interface Provenance {
  readonly digest: string;
  /** The image by digest. Empty if there is none to pull. */
  readonly image: string;
  /** The image or directory as it was named. */
  readonly source: string;
}

export const PROVENANCE = 'pawl.dev/bundle';
export const PROPERTIES_ANNOTATION = 'operatorframework.io/properties';

const Annotation = z.object({ properties: z.array(z.object({ type: z.string(), value: z.unknown() })) });
const StepManifest = z.object({
  properties: z.string().optional(),
  metadata: z.object({ annotations: z.record(z.string(), z.string()) }).optional(),
});
const Provenance = z.object({ digest: z.string(), image: z.string(), source: z.string() });
const Package = z.object({ packageName: z.string(), versionRange: z.string().optional() });
const Gvk = z.object({ group: z.string(), kind: z.string(), version: z.string() });

export function propertiesOfCsv({ metadata }: ClusterServiceVersion): Property[] {
  return decode(Annotation, metadata.annotations[PROPERTIES_ANNOTATION])?.properties ?? [];
}

/** By CSV name. A step holds either the CSV itself or, after an unpack Job, a reference with the properties. */
export function propertiesInPlan({ status }: InstallPlan): Map<string, Property[]> {
  const steps = status.plan.filter(({ resource }) => resource.kind === 'ClusterServiceVersion');
  return new Map(
    steps.map(({ resource }) => {
      const manifest = decode(StepManifest, resource.manifest);
      return [
        resource.name,
        decode(Annotation, manifest?.properties ?? manifest?.metadata?.annotations[PROPERTIES_ANNOTATION])
          ?.properties ?? [],
      ];
    }),
  );
}

export function provenanceOf(properties: readonly Property[]): Provenance | undefined {
  return valuesOf(properties, PROVENANCE, Provenance)[0];
}

export function packageOf(properties: readonly Property[]): string | undefined {
  return valuesOf(properties, 'olm.package', Package)[0]?.packageName;
}

/** Packages and APIs, as text. `key` is equal for a requirement and whatever provides it; versions are OLM's affair. */
export function requirementsOf(properties: readonly Property[]): { key: string; text: string }[] {
  return [
    ...valuesOf(properties, 'olm.package.required', Package).map(({ packageName, versionRange }) => ({
      key: packageName,
      text: `${packageName} ${versionRange}`,
    })),
    ...valuesOf(properties, 'olm.gvk.required', Gvk).map((gvk) => ({
      key: gvkKey(gvk),
      text: `the API ${gvkKey(gvk)}`,
    })),
  ];
}

export function provisionsOf(properties: readonly Property[]): string[] {
  return [
    ...valuesOf(properties, 'olm.package', Package).map(({ packageName }) => packageName),
    ...valuesOf(properties, 'olm.gvk', Gvk).map(gvkKey),
  ];
}

/** The candidates that follow from what `root` requires, directly or through each other. */
export function dependenciesOf(
  root: readonly Property[],
  candidates: ReadonlyMap<string, readonly Property[]>,
): string[] {
  const found = new Map<string, readonly Property[]>([['', root]]);
  for (const properties of found.values()) {
    const needed = requirementsOf(properties).map(({ key }) => key);
    // Only OLM can evaluate these, so with one of them any candidate may be the answer.
    const isOpen = properties.some(({ type }) => type === 'olm.constraint' || type === 'olm.label.required');
    for (const [name, offered] of candidates)
      if (isOpen || provisionsOf(offered).some((key) => needed.includes(key))) found.set(name, offered);
  }
  return [...found.keys()].slice(1);
}

function gvkKey({ group, version, kind }: z.output<typeof Gvk>): string {
  return `${group}/${version} ${kind}`;
}

function valuesOf<T>(properties: readonly Property[], type: string, schema: z.ZodType<T>): T[] {
  return properties
    .filter((property) => property.type === type)
    .flatMap(({ value }) => schema.safeParse(value).data ?? []);
}

export function decode<T>(schema: z.ZodType<T>, json: string | undefined): T | undefined {
  try {
    return schema.parse(JSON.parse(json ?? ''));
  } catch {
    return undefined;
  }
}
