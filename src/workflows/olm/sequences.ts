// Runs of steps that several operations share. Each step finds what an earlier pass did, so after a hold they all run again.
import type { StepArgs } from '../../activities/index.ts';
import type { Removal } from '../../activities/olm/plan-cleanup.ts';
import type { Approach } from '../../olm/approach.ts';
import type { CatalogSpec } from '../../olm/catalog.ts';
import type { Op } from '../shell.ts';

/** One lock for each namespace, because OLM resolves all of a namespace's Subscriptions together. */
export const OLM_LOCK = 'pawl-olm';

/** Takes the old install out of OLM's way. The operator's Deployment is orphaned, so it runs on and is adopted later. */
export async function clearForReinstall(
  op: Op,
  catalog: CatalogSpec,
  { subscription, csvs }: Approach['obsolete'],
): Promise<void> {
  const owner = { package: catalog.bundle.package, stashIn: catalog.name };
  if (subscription) await op.run('deleteSubscription', 'delete the old Subscription', { subscription, ...owner });
  // Without its CSV, the operator cannot be left until the next window.
  op.mustFinish ||= subscription !== undefined || csvs.length > 0;
  if (csvs.length > 0) await op.run('orphanCSVs', 'delete the old CSV and keep its operator', { csvs });
}

/** From a Subscription to a running operator. */
export async function awaitInstall(op: Op, { bundle, replaces }: CatalogSpec, subscription: string) {
  const subject: StepArgs<'waitForInstallPlan'> = { bundle, subscription };
  await op.run('waitForInstallPlan', 'wait for the InstallPlan', subject);
  const { installPlan, dependencies } = await op.run('approveInstallPlan', 'approve the InstallPlan', subject);
  // OLM now goes on by itself.
  op.mustFinish = true;
  const { restarts } = await op.run('getInstalledCSV', `wait for ${bundle.csv}`, {
    csv: bundle.csv,
    dependencies,
    installPlan,
    replaces,
  });
  return { dependencies, restarts };
}

/** Returns what is left. CRDs go before the CSV, so that the operator can still run its finalizers. */
export async function remove(op: Op, removal: Removal): Promise<string[]> {
  const { package: name, subscription, crds, catalogs, keptIndex, group, clusterObjects, left } = removal;
  if (subscription) await op.run('deleteSubscription', 'delete the Subscription', { subscription, package: name });
  if (crds.length > 0) await op.run('deleteCRDs', 'delete the CRDs and their objects', { crds });
  await op.run('deleteCSVs', 'delete the operator', { package: name, csvs: removal.csvs });
  await op.run('deleteCatalogs', 'delete the catalog', { package: name, catalogs, keptIndex });
  if (group) await op.run('deleteOperatorGroup', 'delete the OperatorGroup', { package: name, group });
  if (clusterObjects.length === 0) return [...left];
  return [...left, ...(await op.run('findLeftovers', 'look for what is left', { clusterObjects })).left];
}
