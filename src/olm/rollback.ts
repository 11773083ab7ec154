import type { ClusterServiceVersion } from '../clients/kube/apis/operators-v1alpha1.ts';
import { refOf } from '../clients/kube/status.ts';
import type { Bundle, BundleSummary } from './bundle.ts';
import { attached, convertedBy } from './conversion.ts';
import { type CrdChange, servedVersions } from './crd-change.ts';
import { hasWorked, type Installed, isFrom } from './installed.ts';
import { INJECTED_BUNDLES } from './names.ts';
import { PROPERTIES_ANNOTATION, PROVENANCE, propertiesOfCsv, provenanceOf } from './properties.ts';
import { Refusal } from './refusal.ts';

/** What a rollback returns to. Even a CSV that never worked was there before, and is not ours to remove. */
export function previousOf({ csvs }: Installed, bundle: BundleSummary): ClusterServiceVersion | undefined {
  const others = csvs.filter((csv) => !isFrom(csv, bundle));
  return others.find(hasWorked) ?? others[0];
}

/** The images that `csv` may have come from, likeliest first. operator-sdk records tags, which may have moved. */
export function imagesOf(csv: ClusterServiceVersion, { catalog }: Installed): string[] {
  const provenance = provenanceOf(propertiesOfCsv(csv));
  if (provenance) return provenance.image ? [provenance.image] : [];
  const tags = catalog?.metadata.annotations[INJECTED_BUNDLES]?.matchAll(/"imageTag":\s*"([^"]+)"/g) ?? [];
  return [...tags]
    .map(([, image = '']) => image)
    .reverse()
    .slice(0, 2);
}

/**
 * The bundle to return to, from its image or else from the live CSV alone. It holds no CRD: once a newer version
 * has been stored, OLM refuses the older CRD, and an older schema would prune objects. The CRDs stay as they are.
 */
export function rollbackBundle(csv: ClusterServiceVersion, packageName: string, pulled: Bundle | undefined): Bundle {
  if (pulled)
    return { ...pulled, crds: [], objects: pulled.objects.filter(({ kind }) => kind !== 'CustomResourceDefinition') };

  const { apiVersion, kind, metadata, spec } = csv;
  const authored = (entries: Record<string, string>, added: RegExp) =>
    Object.fromEntries(Object.entries(entries).filter(([key]) => !added.test(key) && key !== PROPERTIES_ANNOTATION));
  const properties = propertiesOfCsv(csv).filter(({ type }) => type !== PROVENANCE && type !== 'olm.package');
  return {
    digest: `csv:${metadata.uid}`,
    image: '',
    source: '',
    ...provenanceOf(propertiesOfCsv(csv)),
    package: packageName,
    csv: metadata.name,
    version: spec.version,
    installModes: [],
    crds: [],
    requires: [],
    converted: convertedBy(csv),
    properties: [{ type: 'olm.package', value: { packageName, version: spec.version } }, ...properties],
    objects: [
      {
        apiVersion,
        kind,
        metadata: {
          name: metadata.name,
          labels: authored(metadata.labels, /^(olm\.|operators\.coreos\.com\/)/),
          annotations: authored(metadata.annotations, /^olm\.(operatorGroup|operatorNamespace|targetNamespaces)$/),
        },
        spec: {
          ...spec,
          replaces: undefined,
          webhookdefinitions: spec.webhookdefinitions.map((each) => ({
            ...each,
            conversionCRDs: each.conversionCRDs.map(attached),
          })),
        },
      },
    ],
  };
}

/** The previous CSV will have to run on the new bundle's CRDs. */
export function expectReversible(previous: ClusterServiceVersion, next: BundleSummary): void {
  for (const { name, version } of previous.spec.customresourcedefinitions.owned) {
    const crd = next.crds.find((other) => other.name === name);
    if (!crd || crd.served.includes(version)) continue;
    throw new Refusal(
      'UNSAFE',
      `a rollback would not work: ${previous.metadata.name} needs ${name} at ${version}, which ${next.csv} no longer serves`,
      {
        object: refOf(previous),
        nextStep: 'Keep serving that version, or upgrade without a rollback on failure',
      },
    );
  }
}

/** The new bundle's CRDs stay in a rollback, so the previous operator must be able to convert their objects. */
export function expectConvertible(
  previous: ClusterServiceVersion,
  converted: readonly string[],
  changes: readonly CrdChange[],
): void {
  for (const { csv, live, next } of changes.filter((change) => converted.includes(change.live.metadata.name))) {
    const { name } = live.metadata;
    const owned = previous.spec.customresourcedefinitions.owned.filter((use) => use.name === name);
    // An upgrade that is stuck has changed the CRD already, so then only the CSV tells what its operator knows.
    const known =
      previous.status.phase === 'Replacing'
        ? owned.map(({ version }) => version)
        : live.spec.versions.map((each) => each.name);
    const added = servedVersions(next).find((version) => !known.includes(version));
    const lack = !convertedBy(previous).includes(name)
      ? 'no conversion webhook for'
      : added && `no conversion to the version ${added} of`;
    if (!lack) continue;
    throw new Refusal(
      'UNSAFE',
      `a rollback would not work: ${previous.metadata.name} has ${lack} ${name}, which ${csv} brings`,
      {
        object: refOf(previous),
        nextStep: 'Upgrade without a rollback on failure',
      },
    );
  }
}
