import * as z from 'zod';
import { listOf } from '../clients/kube/meta.ts';
import { convertedBy } from './conversion.ts';
import { type Property, type Provenance, requirementsOf } from './properties.ts';
import { invalidBundle, Refusal } from './refusal.ts';
import { Allowance } from '../yaml/documents.ts';
import { readDocuments } from './yaml.ts';

/** What steps need to know of a bundle. Unlike its manifests, this may enter history. */
export interface BundleSummary extends Provenance {
  readonly package: string;
  readonly csv: string;
  readonly version: string;
  readonly installModes: readonly string[];
  readonly crds: readonly { readonly name: string; readonly served: readonly string[] }[];
  readonly requires: readonly { readonly key: string; readonly text: string }[];
  readonly inline: boolean;
  /** It is served with a conversion webhook that its CRDs lack. */
  readonly hasPlaceholder?: boolean;
}

export interface Bundle extends Omit<BundleSummary, 'inline'> {
  /** What the bundle provides and requires, as OLM's resolver reads it. */
  readonly properties: readonly Property[];
  readonly objects: readonly z.output<typeof Manifest>[];
  /** The CRDs for which the CSV has a conversion webhook. */
  readonly converted: readonly string[];
}

const PACKAGE_KEY = 'operators.operatorframework.io.bundle.package.v1';
const SEMVER = /^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$/;

const Manifest = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string() }),
});
const Properties = listOf(z.object({ type: z.string(), value: z.unknown() }));
const Gvk = z.object({ group: z.string().default(''), kind: z.string(), version: z.string() });
const CrdUse = z.object({ name: z.string(), kind: z.string(), version: z.string() });
const ownedAndRequired = <T extends z.ZodType>(item: T) =>
  z.object({ owned: listOf(item), required: listOf(item) }).nullish();

const Csv = z.object({
  metadata: z.object({
    name: z.string(),
    annotations: z.object({ 'olm.properties': z.string().optional() }).nullish(),
  }),
  spec: z.object({
    version: z.string().regex(SEMVER, 'must be a semantic version such as 1.2.3'),
    installModes: listOf(z.object({ type: z.string(), supported: z.boolean().default(false) })),
    customresourcedefinitions: ownedAndRequired(CrdUse),
    apiservicedefinitions: ownedAndRequired(Gvk),
    webhookdefinitions: listOf(z.object({ type: z.string().default(''), conversionCRDs: listOf(z.string()) })),
  }),
});

const Crd = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.object({
    group: z.string(),
    names: z.object({ kind: z.string() }),
    version: z.string().optional(),
    versions: listOf(z.object({ name: z.string(), served: z.boolean().default(true) })),
  }),
});

const Metadata = z.object({
  annotations: z.record(z.string(), z.unknown()).nullish(),
  dependencies: Properties,
  properties: Properties,
});

const PackageDependency = z.object({ packageName: z.string(), version: z.string() });

/** Decides from the labels alone, so that a large image named by mistake is never downloaded. */
export function expectBundleLabels(image: string, labels: Readonly<Record<string, string>>): void {
  if (labels[PACKAGE_KEY]) return;
  throw new Refusal('INVALID_BUNDLE', `${image} is not an operator bundle: it lacks the label ${PACKAGE_KEY}`, {
    nextStep: "Name the bundle's image, not the operator's or a catalog's",
  });
}

export function readBundle(provenance: Provenance, files: ReadonlyMap<string, Buffer>): Bundle {
  const allowance = new Allowance();
  // Files in metadata/ are known by their content, not their name.
  const metadata = documentsIn(files, 'metadata', allowance).map(({ path, document }) => {
    const file = checkManifest(Metadata, document, path);
    const written = () =>
      z
        .object({ properties: Properties })
        .parse(readDocuments(path, files.get(path) ?? Buffer.alloc(0), { asText: true }).find(Boolean));
    return { ...file, properties: withVersionsAsWritten(file.properties, () => written().properties) };
  });
  const name = metadata.map(({ annotations }) => annotations?.[PACKAGE_KEY]).find(Boolean);
  if (typeof name !== 'string') throw invalidBundle(`metadata/annotations.yaml does not set ${PACKAGE_KEY}`);
  if (!/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name))
    throw invalidBundle(`the package name "${name}" is not a DNS label`);

  const manifests = documentsIn(files, 'manifests', allowance).map(({ path, document }) => ({
    path,
    object: checkManifest(Manifest, document, path),
  }));
  const ofKind = (kind: string) => manifests.filter(({ object }) => object.kind === kind);
  const csvs = ofKind('ClusterServiceVersion');
  const [first] = csvs;
  if (!first || csvs.length > 1) {
    throw invalidBundle(
      `manifests/ must hold one ClusterServiceVersion, but holds ${csvs.map(({ path }) => path).join(' and ') || 'none'}`,
    );
  }
  const csv = checkManifest(Csv, first.object, first.path);
  const crds = ofKind('CustomResourceDefinition').map(({ path, object }) => checkManifest(Crd, object, path));

  const installModes = csv.spec.installModes.filter(({ supported }) => supported).map(({ type }) => type);
  if (installModes.length === 0) throw invalidBundle(`${first.path} supports no install mode`);
  const absent = csv.spec.customresourcedefinitions?.owned.find(
    (owned) => !crds.some((crd) => crd.metadata.name === owned.name),
  );
  if (absent) throw invalidBundle(`${first.path} owns the CRD ${absent.name}, which manifests/ lacks`);

  const properties = distinct([
    { type: 'olm.package', value: { packageName: name, version: csv.spec.version } },
    ...apiProperties(csv, crds),
    ...metadata.flatMap(({ dependencies }) => dependencies.map(requirement)),
    ...[...metadata.flatMap((file) => file.properties), ...annotatedProperties(csv, first.path)].filter(
      ({ type }) => type !== 'olm.package',
    ),
  ]);
  return {
    ...provenance,
    package: name,
    csv: csv.metadata.name,
    version: csv.spec.version,
    installModes,
    crds: crds.map(({ metadata, spec }) => ({
      name: metadata.name,
      served: spec.versions.filter(({ served }) => served).map((each) => each.name),
    })),
    requires: requirementsOf(properties),
    properties,
    objects: manifests.map(({ object }) => object),
    converted: convertedBy(csv),
  };
}

/**
 * OLM's own unpacking reads only a file's first document and skips what it cannot decode. A bundle would then
 * install with parts missing, so a broken file is refused here. Files that hold no object, such as a README, pass.
 */
function documentsIn(
  files: ReadonlyMap<string, Buffer>,
  directory: string,
  allowance: Allowance,
): { path: string; document: object }[] {
  const paths = [...files.keys()].filter((path) => new RegExp(`^${directory}/[^./][^/]*$`).test(path)).sort();
  const isObject = (document: unknown): document is object =>
    typeof document === 'object' &&
    document !== null &&
    !Array.isArray(document) &&
    (directory !== 'manifests' || 'kind' in document || 'apiVersion' in document);
  return paths.flatMap((path) => {
    let documents: unknown[];
    try {
      documents = readDocuments(path, files.get(path) ?? Buffer.alloc(0), { allowance });
    } catch (error) {
      if (/\.(ya?ml|json)$/i.test(path) || allowance.isSpent) throw error;
      return [];
    }
    // Prose with a rule in it reads as several documents.
    if (documents.length > 1 && documents.some(isObject))
      throw invalidBundle(`${path} holds ${documents.length} documents, of which OLM would read only the first`);
    const [document] = documents;
    return isObject(document) ? [{ path, document }] : [];
  });
}

function apiProperties({ spec }: z.output<typeof Csv>, crds: z.output<typeof Crd>[]): Property[] {
  const provided = crds.flatMap(({ spec: { group, names, version, versions } }) =>
    [...versions.map(({ name }) => name), ...(version ? [version] : [])].map((each) => ({
      group,
      kind: names.kind,
      version: each,
    })),
  );
  const required = (spec.customresourcedefinitions?.required ?? []).map(({ name, kind, version }) => ({
    group: name.slice(name.indexOf('.') + 1),
    kind,
    version,
  }));
  return [
    ...[...provided, ...(spec.apiservicedefinitions?.owned ?? [])].map((value) => ({ type: 'olm.gvk', value })),
    ...[...required, ...(spec.apiservicedefinitions?.required ?? [])].map((value) => ({
      type: 'olm.gvk.required',
      value,
    })),
  ];
}

function requirement({ type, value }: Property): Property {
  const where = `a dependency of type ${type} in metadata/`;
  if (type === 'olm.gvk') return { type: 'olm.gvk.required', value: checkManifest(Gvk, value, where) };
  if (type === 'olm.label') return { type: 'olm.label.required', value };
  if (type !== 'olm.package') return { type, value };
  const { packageName, version } = checkManifest(PackageDependency, value, where);
  return { type: 'olm.package.required', value: { packageName, versionRange: version } };
}

function annotatedProperties({ metadata }: z.output<typeof Csv>, path: string): Property[] {
  const where = `the annotation olm.properties in ${path}`;
  const content = Buffer.from(metadata.annotations?.['olm.properties'] ?? '');
  const read = (asText: boolean) => checkManifest(Properties, readDocuments(where, content, { asText })[0], where);
  return withVersionsAsWritten(read(false), () => read(true));
}

/** Unquoted, 4.20 would be the number 4.2, with which OLM blocks every upgrade of OpenShift. */
function withVersionsAsWritten(properties: Property[], written: () => Property[]): Property[] {
  const isMisread = ({ type, value }: Property) => type === 'olm.maxOpenShiftVersion' && typeof value === 'number';
  const texts = properties.some(isMisread) ? written() : [];
  return properties.map((property, index) => (isMisread(property) ? (texts[index] ?? property) : property));
}

function distinct(properties: Property[]): Property[] {
  return [...new Map(properties.map((property) => [JSON.stringify(property), property])).values()];
}

export function checkManifest<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw invalidBundle(`${where} is not valid at ${issue?.path.join('.') || 'its top'}: ${issue?.message}`);
}
