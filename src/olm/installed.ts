// What a namespace holds of one package, whichever tool put it there.
import type {
  CatalogSource,
  ClusterServiceVersion,
  InstallPlan,
  Subscription,
} from '../clients/kube/apis/operators-v1alpha1.ts';
import type { KubeObject } from '../clients/kube/meta.ts';
import { catalogSourceName, INJECTED_BUNDLES, MANAGED_BY } from './names.ts';
import { packageOf, propertiesInPlan, propertiesOfCsv, provenanceOf } from './properties.ts';

/** OLM's objects in one namespace, without the CSVs that OLM copies there. */
export interface Inventory {
  readonly namespace: string;
  readonly subscriptions: readonly Subscription[];
  readonly csvs: readonly ClusterServiceVersion[];
  readonly catalogs: readonly CatalogSource[];
}

export interface Installed {
  readonly subscription?: Subscription;
  /** Oldest first. */
  readonly csvs: readonly ClusterServiceVersion[];
  /** The package's own CatalogSource, made by pawl or operator-sdk. Never an ordinary one. */
  readonly catalog?: CatalogSource;
  /** The Subscription draws on an ordinary catalog. */
  readonly fromElsewhere: boolean;
}

/** Names one object, and not a later one of the same name. */
export interface Ref {
  readonly name: string;
  readonly uid: string;
}

export function refTo({ metadata: { name, uid } }: KubeObject): Ref {
  return { name, uid };
}

export function findInstalled({ namespace, subscriptions, csvs, catalogs }: Inventory, packageName: string): Installed {
  const subscription = subscriptions.find(({ spec }) => spec.name === packageName);
  const named = [subscription?.status.installedCSV, subscription?.status.currentCSV];
  const own = csvs.filter(
    (csv) => named.includes(csv.metadata.name) || packageOf(propertiesOfCsv(csv)) === packageName,
  );
  const isReplacing = (csv: ClusterServiceVersion) =>
    Number(own.some(({ metadata }) => metadata.name === csv.spec.replaces));

  const source = subscription?.spec.sourceNamespace === namespace ? subscription.spec.source : undefined;
  const isShared = ({ metadata }: CatalogSource) =>
    subscriptions.some(
      (other) =>
        other !== subscription && other.spec.source === metadata.name && other.spec.sourceNamespace === namespace,
    );
  const candidates = [source, ...catalogNames(packageName)].flatMap(
    (name) => catalogs.find(({ metadata }) => metadata.name === name) ?? [],
  );
  // operator-sdk merges a custom index into its catalog, which dependencies then share.
  const catalog = candidates.find(
    (each) => isDedicated(each) && (catalogNames(packageName).includes(each.metadata.name) || !isShared(each)),
  );
  const sourceIsGone =
    source !== undefined &&
    catalogNames(packageName).includes(source) &&
    !catalogs.some(({ metadata }) => metadata.name === source);
  return {
    subscription,
    csvs: own.toSorted((a, b) => isReplacing(a) - isReplacing(b)),
    catalog,
    fromElsewhere:
      subscription !== undefined && !sourceIsGone && (catalog === undefined || catalog.metadata.name !== source),
  };
}

/** The second is for when an ordinary catalog has the first. */
export function catalogNames(packageName: string): [string, string] {
  return [catalogSourceName(packageName), `${packageName}-pawl-catalog`];
}

/** A catalog that operator-sdk took over has only the annotation, and one that it left half made only the publisher. */
export function isDedicated({ metadata, spec }: CatalogSource): boolean {
  return (
    metadata.labels[MANAGED_BY] === 'pawl' ||
    spec.publisher === 'operator-sdk' ||
    INJECTED_BUNDLES in metadata.annotations
  );
}

export function isFrom(csv: ClusterServiceVersion, bundle: { csv: string; digest: string }): boolean {
  return csv.metadata.name === bundle.csv && provenanceOf(propertiesOfCsv(csv))?.digest === bundle.digest;
}

/** A healthy CSV leaves Succeeded for a while whenever OLM redeploys it. */
export function hasWorked({ status }: ClusterServiceVersion): boolean {
  return [status, ...status.conditions].some(({ phase }) => phase === 'Succeeded' || phase === 'Replacing');
}

/** Whether the plan installs this very content, and not an earlier push under the same name. */
export function installs(plan: InstallPlan, bundle: { csv: string; digest: string }): boolean {
  return provenanceOf(propertiesInPlan(plan).get(bundle.csv) ?? [])?.digest === bundle.digest;
}

/** Whether OLM has yet to create the CSV that it chose. `installedCSV` can lag that by many seconds. */
export function isPending(
  { status: { currentCSV, installedCSV } }: Subscription,
  { csvs }: Pick<Inventory, 'csvs'>,
): boolean {
  return currentCSV !== '' && currentCSV !== installedCSV && !csvs.some(({ metadata }) => metadata.name === currentCSV);
}
