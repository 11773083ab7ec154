// What is already in the namespace, and whether an install may go ahead beside it.
import type { CatalogSource, ClusterServiceVersion, Subscription } from '../clients/kube/apis/operators-v1alpha1.ts';
import { refOf } from '../clients/kube/status.ts';
import type { BundleSummary } from './bundle.ts';
import { catalogSourceName, INJECTED_BUNDLES, MANAGED_BY } from './names.ts';
import { Refusal } from './refusal.ts';

export interface Neighbours {
  readonly subscriptions: readonly Subscription[];
  /** The CatalogSource and the CSV that have the names of ours. */
  readonly catalog?: CatalogSource;
  readonly csv?: ClusterServiceVersion;
}

/** Passes if the package is absent, or is this very bundle as an earlier run left it. Returns warnings. */
export function checkNeighbours(bundle: BundleSummary, { subscriptions, catalog, csv }: Neighbours): string[] {
  const ours = catalog?.metadata.labels[MANAGED_BY] === 'pawl';
  const existing = subscriptions.find(({ spec }) => spec.name === bundle.package);
  const nextStep = `Remove it first, for instance with "operator-sdk cleanup ${bundle.package}"`;

  if (existing) {
    const digest = bundle.image.slice(bundle.image.indexOf('@'));
    const sameBundle = ours && catalog.metadata.annotations[INJECTED_BUNDLES]?.includes(digest);
    if (
      !sameBundle ||
      existing.spec.source !== catalogSourceName(bundle.package) ||
      existing.spec.startingCSV !== bundle.csv
    ) {
      const installed = existing.status.installedCSV ? ` as ${existing.status.installedCSV}` : '';
      throw new Refusal(
        'CONFLICT',
        `${bundle.package} is already subscribed to${installed}, from another bundle or tool`,
        {
          object: refOf(existing),
          nextStep,
        },
      );
    }
  } else if (catalog && !ours) {
    throw new Refusal('CONFLICT', `the CatalogSource ${catalog.metadata.name} exists and is not pawl's`, {
      object: refOf(catalog),
      nextStep,
    });
  } else if (csv) {
    const copiedFrom = csv.metadata.labels['olm.copiedFrom'];
    throw new Refusal(
      'CONFLICT',
      copiedFrom
        ? `${bundle.csv} in namespace ${copiedFrom} already watches this namespace`
        : `${bundle.csv} exists without a Subscription, which keeps OLM from installing it`,
      { object: refOf(csv), nextStep: copiedFrom ? 'Use that install, or remove it first' : 'Delete that CSV first' },
    );
  }

  const frozen = subscriptions.filter((other) => other !== existing && other.spec.installPlanApproval !== 'Manual');
  if (frozen.length === 0) return [];
  const names = frozen.map(({ spec }) => spec.name).join(', ');
  return [`a Manual Subscription makes every plan in its namespace Manual, so automatic upgrades stop for: ${names}`];
}
