// Runs of steps that several operations share.
import type { AccessRefs } from '../../activities/olm/access.ts';
import type { Removal } from '../../activities/olm/plan-cleanup.ts';
import type { Since, Survey } from '../../activities/olm/survey.ts';
import type * as activities from '../../activities/run-bundle.ts';
import type { CatalogSpec } from '../../olm/catalog.ts';
import type { InstallStrategy } from '../../olm/install-strategy.ts';
import type { RunBundleRequest } from '../../operations/run-bundle.ts';
import type { Inspection, Op } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';

const steps = stepsOf<typeof activities>();

/** One lock for each namespace, because OLM resolves all of a namespace's Subscriptions together. */
export const OLM_LOCK = 'pawl-olm';

/** Takes the old install out of OLM's way. The operator's Deployment is orphaned, so it runs on and is adopted later. */
export async function clearForReinstall(
  op: Op,
  catalog: CatalogSpec,
  { subscription, csvs }: InstallStrategy['obsolete'],
): Promise<void> {
  const owner = { package: catalog.bundle.package, stashIn: catalog.name, replacing: csvs };
  if (subscription) await op.step(steps.deleteSubscription, 'delete the old Subscription', { subscription, ...owner });
  // Without its CSV, the operator cannot be left until the next window.
  if (subscription || csvs.length > 0) op.mustFinish();
  if (csvs.length > 0) await op.step(steps.orphanCSVs, 'delete the old CSV and keep its operator', { csvs });
}

/** From a Subscription to a running operator. */
export async function awaitInstall(
  op: Op,
  { bundle, replaces }: CatalogSpec,
  subscription: string,
  { allowDataLoss, subscriptionConfig }: Partial<RunBundleRequest> = {},
) {
  const subject = { bundle, subscription };
  await op.step(steps.waitForInstallPlan, 'wait for the InstallPlan', subject);
  const { installPlan, dependencies } = await op.step(steps.approveInstallPlan, 'approve the InstallPlan', {
    ...subject,
    allowDataLoss,
  });
  // OLM now goes on by itself.
  op.mustFinish();
  if (subscriptionConfig !== undefined)
    await op.step(steps.configureSubscription, "set the Subscription's config", {
      subscription,
      config: subscriptionConfig,
    });
  const { restarts } = await op.step(steps.getInstalledCSV, `wait for ${bundle.csv}`, {
    csv: bundle.csv,
    dependencies,
    installPlan,
    replaces,
    subscription,
  });
  return { dependencies, restarts };
}

/** What a removal came to. `spared` holds what the plan would have deleted, as "kind/name". */
export interface Removed {
  readonly spared: readonly string[];
  readonly left: string[];
}

/** CRDs go before the CSV, so that the operator can still run its finalizers. */
export async function remove(op: Op, removal: Removal): Promise<Removed> {
  const { package: name, subscription, csvs, crds, catalogs, keptIndex, group, clusterObjects } = removal;
  const { orphansOf, keepsObjects, allowDataLoss } = removal;
  const going = { package: name, csvs, crds, orphansOf, keepsObjects, allowDataLoss };
  const spared = new Map<string, string>();
  if (subscription) await op.step(steps.deleteSubscription, 'delete the Subscription', { subscription, package: name });
  if (crds.length > 0) {
    // A result of format 1 lacks `kept`.
    const { kept } = await op.step(steps.deleteCRDs, 'delete the CRDs and their objects', going);
    for (const [crd, why] of Object.entries({ ...kept })) spared.set(`customresourcedefinition/${crd}`, why);
  }
  await op.step(steps.deleteCSVs, 'delete the operator', going);
  await op.step(steps.deleteCatalogs, 'delete the catalog', { package: name, catalogs, keptIndex });
  if (group) {
    const { isKept } = await op.step(steps.deleteOperatorGroup, 'delete the OperatorGroup', { package: name, group });
    if (isKept) spared.set(`operatorgroup/${group.name}`, 'another operator needs it');
  }
  const known = [...removal.left, ...[...spared].map((entry) => entry.join(': '))];
  const found =
    clusterObjects.length > 0
      ? (await op.read(steps.findLeftovers, 'look for what is left', { clusterObjects })).left
      : [];
  const objectOf = (line: string) => line.split(': ', 1)[0];
  const others = found.filter((line) => !known.some((each) => objectOf(each) === objectOf(line)));
  return { spared: [...spared.keys()], left: [...known, ...others] };
}

/** Throws if someone has subscribed to the package since its removal was planned. */
export async function expectNotResubscribed(
  op: Inspection,
  { package: name, subscription }: Removal,
): Promise<undefined> {
  await op.check(steps.checkSubscription, 'look for changes since the plan', { package: name, subscription });
  return undefined;
}

export function accessOf({ useHttp, skipTlsVerify, pullSecretName, caSecretName }: RunBundleRequest): AccessRefs {
  return { useHttp, skipTlsVerify, pullSecretName, caSecretName };
}

export function sinceOf(install: Inspection, survey: Survey): Since {
  return { survey, isServed: install.results(steps.createCatalog).length > 0 };
}
