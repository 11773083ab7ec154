// What a cleanup may take with it.
import type { OperatorGroup } from '../clients/kube/apis/operators-v1.ts';
import type { ClusterServiceVersion, InstallPlan } from '../clients/kube/apis/operators-v1alpha1.ts';
import { refOf } from '../clients/kube/status.ts';
import { findInstalled, type Installed, type Inventory } from './installed.ts';
import { OPERATOR_GROUP } from './names.ts';
import { dependenciesOf, packageOf, propertiesInPlan, propertiesOfCsv } from './properties.ts';

export function isAbout(plan: InstallPlan, packageName: string): boolean {
  return [...propertiesInPlan(plan).values()].some((properties) => packageOf(properties) === packageName);
}

/** Owned CRDs only: a CSV's status also lists those that it merely requires. */
export function ownedCrds({ csvs }: Pick<Installed, 'csvs'>): string[] {
  return [...new Set(csvs.flatMap(({ spec }) => spec.customresourcedefinitions.owned.map(({ name }) => name)))];
}

/** Another CSV, anywhere in the cluster, that owns or requires the CRD. */
export function otherUserOf(
  crd: string,
  all: readonly ClusterServiceVersion[],
  own: readonly ClusterServiceVersion[],
): ClusterServiceVersion | undefined {
  return all.find(({ metadata, spec: { customresourcedefinitions: uses } }) => {
    const isOwn = own.some((csv) => csv.metadata.uid === metadata.uid);
    return !isOwn && !metadata.deletionTimestamp && [...uses.owned, ...uses.required].some(({ name }) => name === crd);
  });
}

/** The CSVs in the namespace that the package depends on. Others may too, so they stay. */
export function installedDependencies(inventory: Inventory, { csvs }: Installed): string[] {
  const others = inventory.csvs.filter((csv) => !csvs.includes(csv));
  return dependenciesOf(
    csvs.flatMap(propertiesOfCsv),
    new Map(others.map((csv) => [csv.metadata.name, propertiesOfCsv(csv)])),
  );
}

/** The group that pawl or operator-sdk made, unless another operator lives under it. */
export function disposableGroup(
  inventory: Inventory,
  packageName: string,
  groups: readonly OperatorGroup[],
): OperatorGroup | undefined {
  const { subscription, csvs } = findInstalled(inventory, packageName);
  const isAlone =
    inventory.subscriptions.every((other) => other === subscription) &&
    inventory.csvs.every((csv) => csvs.includes(csv));
  return isAlone ? groups.find(({ metadata }) => metadata.name === OPERATOR_GROUP) : undefined;
}

/** The packages whose Subscriptions, other than the package's own, draw on this CatalogSource. */
export function subscribersOf({ namespace, subscriptions }: Inventory, catalog: string, packageName: string): string[] {
  return subscriptions
    .filter(({ spec }) => spec.source === catalog && spec.sourceNamespace === namespace && spec.name !== packageName)
    .map(({ spec }) => spec.name);
}

/** For a name that is no package here: advice for each package whose CSV or Subscription it names. */
export function likelyPackages(inventory: Inventory, name: string): string[] {
  const { subscriptions, csvs } = inventory;
  const packages = [
    ...subscriptions.map(({ spec }) => spec.name),
    ...csvs.flatMap((csv) => packageOf(propertiesOfCsv(csv)) ?? []),
  ];
  return [...new Set(packages)].flatMap((packageName) => {
    const installed = findInstalled(inventory, packageName);
    const named = [...installed.csvs, ...(installed.subscription ? [installed.subscription] : [])].find(
      ({ metadata }) => metadata.name === name || metadata.name.startsWith(`${name}.`),
    );
    return named
      ? [
          `${refOf(named)} belongs to the package ${packageName}: remove it with "pawl cleanup ${packageName} -n ${inventory.namespace}"`,
        ]
      : [];
  });
}
