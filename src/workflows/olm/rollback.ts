import type { StepResult } from '../../activities/index.ts';
import type { AccessRefs } from '../../activities/olm/access.ts';
import type { Survey } from '../../activities/olm/survey.ts';
import type { CatalogSpec } from '../../olm/catalog.ts';
import type { Op } from '../shell.ts';
import { awaitInstall, clearForReinstall, remove } from './sequences.ts';

/** Returns what undoes a failed install or upgrade and says so. After a hold that is called again. */
export function rollback(
  op: Op,
  { survey, isServed, isConfigSaved }: { survey: Survey; isServed: boolean; isConfigSaved: boolean },
  saved: CatalogSpec | undefined,
  { access, allowDataLoss }: { access: AccessRefs; allowDataLoss: readonly string[] },
): () => Promise<string> {
  const { catalog, approach, previous, before, changedCrds } = survey;
  const since = { survey, isServed };
  const { bundle } = catalog;
  let planned: StepResult<'planCleanup'> | undefined;
  let found: StepResult<'surveyRollback'> | undefined;

  let restored: StepResult<'restoreConfig'> | undefined;

  const restoreConfig = async () => {
    if (isConfigSaved) restored ??= await op.run('restoreConfig', 'roll back: restore the config', { catalog, since });
  };

  const returnToConfig = async () => {
    await restoreConfig();
    if (!restored) return 'Nothing was rolled back, as an earlier run made what is there';
    const { subscription } = approach;
    await op.run('getInstalledCSV', `roll back: wait for ${bundle.csv}`, {
      csv: bundle.csv,
      dependencies: [],
      subscription,
    });
    await op.run('prune', 'roll back: remove what is no longer used', {
      package: bundle.package,
      catalog: catalog.name,
      orphansOf: [],
    });
    return "The Subscription's config was rolled back";
  };

  const removeWhatIsNew = async () => {
    const keep = {
      crds: [...before.crds],
      group: before.group,
      catalogs: before.catalogs,
      objects: true,
      changed: changedCrds,
    };
    planned ??= await op.run('planCleanup', 'roll back: find what was created', {
      package: bundle.package,
      keep,
      allowDataLoss,
      since,
    });
    return `The install was rolled back${leaving((await remove(op, planned.removal)).left)}`;
  };

  const returnTo = async (csv: string, rollbackCatalog: CatalogSpec) => {
    await restoreConfig();
    found ??= await op.run('surveyRollback', 'roll back: see what has changed', {
      bundle,
      before,
      csv,
      changedCrds,
      since,
    });
    const { reinstall, brought = [] } = found;
    const subscription = reinstall?.subscription ?? approach.subscription;
    if (reinstall) {
      await op.run('createCatalog', `roll back: serve ${csv}`, { catalog: rollbackCatalog, access, since });
      await clearForReinstall(op, rollbackCatalog, reinstall.obsolete);
      await op.run('createSubscription', 'roll back: create the Subscription', {
        catalog: rollbackCatalog,
        subscription,
      });
      await awaitInstall(op, rollbackCatalog, subscription);
    } else if (before.pointer) {
      await op.run('restoreCatalog', 'roll back: restore the catalog', {
        catalog: catalog.name,
        pointer: before.pointer,
        since: { survey, isServed: false },
      });
    }
    if (before.subscription)
      await op.run('updateSubscription', 'roll back: restore the Subscription', {
        subscription,
        spec: before.subscription.spec,
      });
    if (!reinstall) await op.run('discardPlans', 'roll back: discard the InstallPlan', { bundle });

    // A Subscription that came from an ordinary catalog has gone back to it.
    const isUnused =
      !before.catalogs.includes(catalog.name) &&
      before.subscription !== undefined &&
      before.subscription.spec.source !== catalog.name;
    const orphansOf = [...approach.obsolete.csvs, ...(reinstall?.obsolete.csvs ?? [])];
    if (isUnused)
      await op.run('deleteCatalogs', 'roll back: delete the catalog', {
        package: bundle.package,
        catalogs: [catalog.name],
      });
    await op.run('prune', 'roll back: remove what is no longer used', {
      package: bundle.package,
      catalog: catalog.name,
      orphansOf,
    });
    const leftovers = { clusterObjects: brought, restoredBy: subscription };
    const left =
      brought.length > 0 ? (await op.run('findLeftovers', 'roll back: look for what is left', leftovers)).left : [];
    return `It was rolled back to ${csv}${leaving(left)}`;
  };

  if (!previous) return approach.kind === 'continue' ? returnToConfig : removeWhatIsNew;
  return saved ? () => returnTo(previous.csv.name, saved) : async () => 'Nothing had been changed';
}

function leaving(left: readonly string[]): string {
  return left.length > 0 ? `, leaving ${left.join('; ')}` : '';
}
