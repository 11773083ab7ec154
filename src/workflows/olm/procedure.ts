// An install and an upgrade are one procedure: bring the namespace from what it holds to the bundle.
import { workflowInfo } from '@temporalio/workflow';
import type { StepResult } from '../../activities/index.ts';
import type { CatalogSpec } from '../../olm/catalog.ts';
import { durationMs } from '../../operations/duration.ts';
import type { RunBundlePlan, RunBundleRequest, RunBundleResult } from '../../operations/run-bundle.ts';
import type { Op, Procedure } from '../shell.ts';
import { rollback } from './rollback.ts';
import { awaitInstall, clearForReinstall, OLM_LOCK } from './sequences.ts';

export function bundleProcedure(
  request: RunBundleRequest,
  op: Op,
  { isUpgrade }: { isUpgrade: boolean },
): Procedure<RunBundlePlan, RunBundleResult> {
  const { useHttp, skipTlsVerify, pullSecretName, caSecretName, installMode, indexImage, rollbackOnFailure } = request;
  const access = { useHttp, skipTlsVerify, pullSecretName, caSecretName };
  let loaded: StepResult<'loadBundle'> | undefined;
  let checked: StepResult<'preflight'> | undefined;
  let saved: CatalogSpec | undefined;
  let undo: (() => Promise<string>) | undefined;
  let begun = false;
  let isServed = false;
  let isConfigSaved = false;

  const surveyed = () => {
    if (!checked) throw new Error('there is no plan yet');
    return checked.survey;
  };

  return {
    async plan() {
      // The tag is resolved once, so that a push during a pause cannot change what is installed.
      loaded ??= await op.run('loadBundle', 'pull the bundle', { image: request.image, indexImage, access });
      // After the first write, a new look would take our own half-done work for the state to start from.
      if (!checked || !begun)
        checked = await op.run('preflight', 'check the cluster', {
          bundle: loaded.bundle,
          index: loaded.index,
          request,
          isUpgrade,
          isScheduled: workflowInfo().memo?.schedule !== undefined,
        });
      return { plan: checked.plan, lock: OLM_LOCK };
    },

    async run({ image }) {
      const survey = surveyed();
      const { catalog, approach, index, previous, before } = survey;
      const { bundle } = catalog;
      const { subscription } = approach;
      if (survey.isVetoed && !begun)
        await op.run('awaitUpgradeable', 'wait until the operator may be replaced', { csvs: before.csvs });
      begun = true;

      if (rollbackOnFailure && previous) {
        saved ??= (
          await op.run('saveRollback', `save ${previous.csv.name} for a rollback`, { catalog, previous, access })
        ).saved;
      }
      // Or else OLM would act on the new catalog before its plan is reviewed.
      if (approach.kind === 'upgrade' && before.subscription?.spec.installPlanApproval !== 'Manual') {
        await op.run('updateSubscription', 'require approval', {
          subscription,
          spec: { installPlanApproval: 'Manual' },
        });
      }
      await op.run('createCatalog', 'create the catalog', { catalog, access, since: { survey, isServed } });
      isServed = true;
      if (rollbackOnFailure && request.subscriptionConfig !== undefined && before.csvs.length > 0 && !isConfigSaved) {
        await op.run('saveConfig', "save the Subscription's config for a rollback", { catalog });
        isConfigSaved = true;
      }
      if (index?.hasContent) await op.run('createIndexCatalog', 'serve the index image', { catalog, index });
      await clearForReinstall(op, catalog, approach.obsolete);
      await op.run('ensureOperatorGroup', 'ensure the OperatorGroup', { bundle, installMode });
      await op.run(
        'createSubscription',
        approach.kind === 'upgrade' ? 'update the Subscription' : 'create the Subscription',
        { catalog, subscription, config: request.subscriptionConfig },
      );
      const { dependencies, restarts } = await awaitInstall(op, catalog, subscription, request);

      const stableMs = durationMs(request.stableFor);
      if (stableMs > 0)
        await op.run(
          'watchStability',
          `watch ${bundle.csv} for crashes`,
          { csv: bundle.csv, restarts, stableMs },
          { timed: false },
        );
      // The install stands from here on, and what a rollback needs is about to go.
      undo = async () => `${bundle.csv} is installed and was not rolled back`;
      await op.run('prune', 'remove what is no longer used', {
        package: bundle.package,
        catalog: catalog.name,
        orphansOf: approach.obsolete.csvs,
      });
      return { package: bundle.package, csv: bundle.csv, image, dependencies };
    },

    undo: () =>
      rollbackOnFailure && begun
        ? (undo ??= rollback(op, { survey: surveyed(), isServed, isConfigSaved }, saved, {
            access,
            allowDataLoss: request.allowDataLoss,
          }))
        : undefined,

    adviceOnFailing: ({ nextStep }) =>
      rollbackOnFailure && nextStep.includes('kubectl logs')
        ? 'A rollback removes that pod, so first run the command without a rollback'
        : undefined,

    adviceOnStopping(blocker) {
      const veto =
        blocker?.reason === 'NotUpgradeable'
          ? 'Let the operator finish, or override Upgradeable in the spec.overrides of its OperatorCondition. '
          : '';
      if (!begun) return `${veto}Nothing was written; run the command again to start over`;
      const gap = surveyed().approach.kind === 'reinstall' ? ', without which the operator may lack its CSV' : '';
      return `${veto}Nothing is undone, and OLM goes on with a plan once it is approved. Run the command again${gap}, or "pawl cleanup ${loaded?.bundle.package}"`;
    },
  };
}
