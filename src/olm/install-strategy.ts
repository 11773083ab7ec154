// How to get from what a namespace holds to the bundle.
import type { InstallPlan } from '../clients/kube/apis/operators-v1alpha1.ts';
import { refOf } from '../clients/kube/status.ts';
import type { BundleSummary } from './bundle.ts';
import {
  catalogNames,
  findInstalled,
  hasWorked,
  type Installed,
  type Inventory,
  installs,
  isFrom,
  isPending,
  type Ref,
  refTo,
} from './installed.ts';
import { CHANNEL, DIGEST_ANNOTATION, REPLACES_ANNOTATION, subscriptionName } from './names.ts';
import { propertiesOfCsv, provenanceOf } from './properties.ts';
import { Refusal } from './refusal.ts';

export interface InstallStrategy {
  /**
   * `install`: nothing is there. `continue`: this very bundle is there, or on its way. `upgrade`: OLM replaces the
   * CSV. `reinstall`: OLM cannot, as the CSV has the same name or is stuck, so Subscription and CSVs are made anew.
   */
  readonly kind: 'install' | 'continue' | 'upgrade' | 'reinstall';
  readonly catalog: string;
  readonly channel: string;
  /** The CSV that the catalog's entry replaces. */
  readonly replaces?: string;
  /** The Subscription that will install the bundle. */
  readonly subscription: string;
  /** What a reinstall deletes. */
  readonly obsolete: { readonly subscription?: Ref; readonly csvs: readonly Ref[] };
}

interface Circumstances {
  readonly isUpgrade: boolean;
  /** The plan whose CSV the Subscription waits for. */
  readonly pendingPlan?: InstallPlan;
  /** The Subscription's last plan has failed, which OLM never tries again. */
  readonly hasFailed: boolean;
}

export function chooseStrategy(
  bundle: BundleSummary,
  inventory: Inventory,
  { isUpgrade, pendingPlan, hasFailed }: Circumstances,
): InstallStrategy {
  const installed = findInstalled(inventory, bundle.package);
  const { subscription, csvs, catalog, fromElsewhere } = installed;
  const base = {
    catalog: catalog?.metadata.name ?? freeCatalogName(inventory, bundle.package),
    channel: subscription?.spec.channel || CHANNEL,
    subscription: subscription?.metadata.name ?? subscriptionName(bundle.csv),
    obsolete: { csvs: [] },
  };

  if (!subscription && csvs.length === 0) {
    if (!isUpgrade || catalog) return { ...base, kind: 'install' };
    throw new Refusal(
      'NOT_FOUND',
      `no operator of the package ${bundle.package} is installed in namespace ${inventory.namespace}`,
      {
        nextStep: 'Check the namespace, or install it with "pawl run bundle"',
      },
    );
  }

  const served = catalog?.metadata.annotations[DIGEST_ANNOTATION] === bundle.digest;
  const underWay =
    csvs.length === 0 &&
    served &&
    subscription?.spec.startingCSV === bundle.csv &&
    (!pendingPlan || installs(pendingPlan, bundle));
  if (
    subscription &&
    !fromElsewhere &&
    !hasFailed &&
    (underWay || csvs.some((csv) => isFrom(csv, bundle) && isNewest(csv.metadata.name, installed)))
  ) {
    return {
      ...base,
      kind: 'continue',
      replaces: served ? catalog.metadata.annotations[REPLACES_ANNOTATION] : undefined,
    };
  }
  if (!isUpgrade) expectReplaceable(bundle, installed);

  const [only] = csvs;
  const isHealthy =
    only &&
    csvs.length === 1 &&
    only.status.phase === 'Succeeded' &&
    [subscription?.status.installedCSV, subscription?.status.currentCSV].includes(only.metadata.name);
  const waitsForOurs = pendingPlan && installs(pendingPlan, bundle) && !hasFailed;
  if (isHealthy && only.metadata.name !== bundle.csv && (waitsForOurs || !pendingPlan?.spec.approved)) {
    return { ...base, kind: 'upgrade', replaces: only.metadata.name };
  }
  return { ...base, ...reinstallOver(installed, bundle, inventory) };
}

/** Between its deletes and OLM's new plan the operator has no CSV, so it is refused if that plan could not be approved. */
export function reinstallOver(
  { subscription, csvs }: Installed,
  bundle: Pick<BundleSummary, 'csv'>,
  inventory: Inventory,
): Pick<InstallStrategy, 'kind' | 'subscription' | 'obsolete'> {
  const waiting = inventory.subscriptions.find((other) => other !== subscription && isPending(other, inventory));
  if (waiting && csvs.length > 0) {
    throw new Refusal(
      'UNSAFE',
      `the operator must be reinstalled, and OLM's plan for that would also install ${waiting.status.currentCSV}`,
      {
        object: refOf(waiting),
        nextStep: 'Approve or remove that pending change first',
      },
    );
  }
  // OLM can mistake a new Subscription for a deleted one of the same name.
  const name = subscriptionName(bundle.csv);
  const isTaken = name === subscription?.metadata.name;
  return {
    kind: 'reinstall',
    subscription: isTaken ? `${name}-${subscription.metadata.uid.slice(0, 5)}` : name,
    obsolete: { subscription: subscription && refTo(subscription), csvs: csvs.map(refTo) },
  };
}

/** What the install changes for others in the namespace. */
export function neighbourWarnings(bundle: BundleSummary, inventory: Inventory): string[] {
  const { subscription, fromElsewhere } = findInstalled(inventory, bundle.package);
  const others = inventory.subscriptions.filter((other) => other !== subscription);
  const frozen = others.filter(({ spec }) => spec.installPlanApproval !== 'Manual').map(({ spec }) => spec.name);
  return [
    ...(frozen.length > 0
      ? [
          `a Manual Subscription makes every plan in its namespace Manual, so automatic upgrades stop for: ${frozen.join(', ')}`,
        ]
      : []),
    ...(fromElsewhere
      ? [
          `the Subscription leaves the catalog ${subscription?.spec.source}, which stays as it is, and gets no more upgrades from it`,
        ]
      : []),
  ];
}

/** `run bundle` replaces only a developer's own earlier try. Any other change of version must be asked for. */
function expectReplaceable(bundle: BundleSummary, { subscription, csvs, catalog, fromElsewhere }: Installed): void {
  const working = csvs.find(hasWorked);
  const isEarlierTry = csvs.some(
    (csv) => csv.metadata.name === bundle.csv || provenanceOf(propertiesOfCsv(csv))?.source === bundle.source,
  );
  if (!fromElsewhere && catalog && (isEarlierTry || !working)) return;
  if (!fromElsewhere && csvs.length === 0) return;
  const [subject] = [...csvs, ...(subscription ? [subscription] : [])];
  throw new Refusal(
    'CONFLICT',
    `${bundle.package} is already installed${csvs[0] ? ` as ${csvs[0].metadata.name}` : ''}${fromElsewhere ? `, from the catalog ${subscription?.spec.source}` : ''}`,
    {
      object: subject && refOf(subject),
      nextStep: `Use "pawl run bundle-upgrade", or "pawl cleanup ${bundle.package}" first`,
    },
  );
}

function isNewest(name: string, { csvs, subscription }: Installed): boolean {
  return (
    !csvs.some(({ spec }) => spec.replaces === name) &&
    (!subscription?.status.currentCSV || subscription.status.currentCSV === name)
  );
}

function freeCatalogName({ catalogs }: Inventory, packageName: string): string {
  const names = catalogNames(packageName);
  const free = names.find((name) => !catalogs.some(({ metadata }) => metadata.name === name));
  if (free) return free;
  throw new Refusal('CONFLICT', `the CatalogSources ${names.join(' and ')} exist and are not pawl's`, {
    nextStep: 'Use another namespace',
  });
}
