import type { Since, Survey } from '../../activities/olm/survey.ts';
import type * as activities from '../../activities/run-bundle.ts';
import type { CatalogSpec } from '../../olm/catalog.ts';
import type { RunBundleRequest } from '../../operations/run-bundle.ts';
import type { Inspection, Op } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';
import { accessOf, awaitInstall, clearForReinstall, remove, sinceOf } from './sequences.ts';

const steps = stepsOf<typeof activities>();

/** Undoes what `install` has done, and says so. */
export async function rollback(op: Op<RunBundleRequest>, install: Inspection, survey: Survey): Promise<string> {
  const { catalog, approach, previous } = survey;
  const since = sinceOf(install, survey);
  if (!previous && approach.kind !== 'continue') return removeWhatIsNew(op, survey, since);

  const [kept] = install.results(steps.saveRollback);
  if (previous && !kept) return 'Nothing had been changed';
  const hasConfig = install.results(steps.saveConfig).length > 0;
  if (hasConfig) await op.step(steps.restoreConfig, 'restore the config', { catalog, since });
  if (kept) return returnTo(op, kept.saved, survey, since);
  if (!hasConfig) return 'Nothing was rolled back, as an earlier run made what is there';

  const { csv, package: name } = catalog.bundle;
  await op.step(steps.getInstalledCSV, `wait for ${csv}`, {
    csv,
    dependencies: [],
    subscription: approach.subscription,
  });
  await op.step(steps.prune, 'remove what is no longer used', { package: name, catalog: catalog.name, orphansOf: [] });
  return "The Subscription's config was rolled back";
}

async function removeWhatIsNew(
  op: Op<RunBundleRequest>,
  { catalog, before, changedCrds }: Survey,
  since: Since,
): Promise<string> {
  const { crds, group, catalogs } = before;
  const { removal } = await op.read(steps.planCleanup, 'find what was created', {
    package: catalog.bundle.package,
    keep: { crds, group, catalogs, objects: true, changed: changedCrds },
    allowDataLoss: op.request.allowDataLoss,
    since,
  });
  return `The install was rolled back${leaving((await remove(op, removal)).left)}`;
}

async function returnTo(op: Op<RunBundleRequest>, saved: CatalogSpec, survey: Survey, since: Since): Promise<string> {
  const { catalog, approach, before, changedCrds } = survey;
  const [{ bundle }, { csv }] = [catalog, saved.bundle];
  const { reinstall, brought = [] } = await op.read(steps.surveyRollback, 'see what has changed', {
    bundle,
    before,
    csv,
    changedCrds,
    since,
  });
  const subscription = reinstall?.subscription ?? approach.subscription;
  if (reinstall) {
    await op.step(steps.createCatalog, `serve ${csv}`, { catalog: saved, access: accessOf(op.request), since });
    await clearForReinstall(op, saved, reinstall.obsolete);
    await op.step(steps.createSubscription, 'create the Subscription', { catalog: saved, subscription });
    await awaitInstall(op, saved, subscription);
  } else if (before.pointer) {
    const earlier = { catalog: catalog.name, pointer: before.pointer, since: { survey, isServed: false } };
    await op.step(steps.restoreCatalog, 'restore the catalog', earlier);
  }
  if (before.subscription)
    await op.step(steps.updateSubscription, 'restore the Subscription', {
      subscription,
      spec: before.subscription.spec,
    });
  if (!reinstall) await op.step(steps.discardPlans, 'discard the InstallPlan', { bundle });

  // A Subscription that came from an ordinary catalog has gone back to it.
  if (
    !before.catalogs.includes(catalog.name) &&
    before.subscription &&
    before.subscription.spec.source !== catalog.name
  )
    await op.step(steps.deleteCatalogs, 'delete the catalog', { package: bundle.package, catalogs: [catalog.name] });
  const orphansOf = [...approach.obsolete.csvs, ...(reinstall?.obsolete.csvs ?? [])];
  await op.step(steps.prune, 'remove what is no longer used', {
    package: bundle.package,
    catalog: catalog.name,
    orphansOf,
  });
  const leftovers = { clusterObjects: brought, restoredBy: subscription };
  const left = brought.length > 0 ? (await op.read(steps.findLeftovers, 'look for what is left', leftovers)).left : [];
  return `It was rolled back to ${csv}${leaving(left)}`;
}

function leaving(left: readonly string[]): string {
  return left.length > 0 ? `, leaving ${left.join('; ')}` : '';
}
