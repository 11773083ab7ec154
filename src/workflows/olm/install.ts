// An install and an upgrade are one workflow: bring the namespace from what it holds to the bundle.
import type { Survey } from '../../activities/olm/survey.ts';
import type * as activities from '../../activities/run-bundle.ts';
import { durationMs } from '../../operations/duration.ts';
import type { RunBundlePlan, RunBundleRequest, RunBundleResult } from '../../operations/run-bundle.ts';
import type { Op } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';
import { rollback } from './rollback.ts';
import { accessOf, awaitInstall, clearForReinstall } from './sequences.ts';

const steps = stepsOf<typeof activities>();

export async function install(
  op: Op<RunBundleRequest>,
  { plan, survey }: { plan: RunBundlePlan; survey: Survey },
): Promise<RunBundleResult> {
  const { catalog, approach, before } = survey;
  if (survey.isVetoed)
    await op.read(steps.awaitUpgradeable, 'wait until the operator may be replaced', { csvs: before.csvs });
  const dependencies = await deploy(op, survey).catch(async (error: unknown) => {
    throw op.request.rollbackOnFailure && op.hasWritten
      ? await op.undo(error, (undo) => rollback(undo, op, survey))
      : error;
  });
  // The install stands from here on, and what a rollback needs is about to go.
  const unused = { package: plan.package, catalog: catalog.name, orphansOf: approach.obsolete.csvs };
  await op.step(steps.prune, 'remove what is no longer used', unused);
  return { package: plan.package, csv: plan.csv, image: plan.image, dependencies };
}

/** Returns the dependencies that OLM has installed with the bundle. */
async function deploy(op: Op<RunBundleRequest>, survey: Survey): Promise<string[]> {
  const { rollbackOnFailure, subscriptionConfig: config, installMode, stableFor } = op.request;
  const { catalog, approach, index, previous, before } = survey;
  const [{ bundle }, { subscription }, access] = [catalog, approach, accessOf(op.request)];
  const isUpgrade = approach.kind === 'upgrade';

  if (rollbackOnFailure && previous)
    await op.step(steps.saveRollback, `save ${previous.csv.name} for a rollback`, { catalog, previous, access });
  // Or else OLM would act on the new catalog before its plan is reviewed.
  if (isUpgrade && before.subscription?.spec.installPlanApproval !== 'Manual')
    await op.step(steps.updateSubscription, 'require approval', {
      subscription,
      spec: { installPlanApproval: 'Manual' },
    });
  await op.step(steps.createCatalog, 'create the catalog', { catalog, access, since: { survey, isServed: false } });
  if (rollbackOnFailure && config !== undefined && before.csvs.length > 0)
    await op.step(steps.saveConfig, "save the Subscription's config for a rollback", { catalog });
  if (index?.hasContent) await op.step(steps.createIndexCatalog, 'serve the index image', { catalog, index });
  await clearForReinstall(op, catalog, approach.obsolete);
  await op.step(steps.ensureOperatorGroup, 'ensure the OperatorGroup', { bundle, installMode });
  const verb = isUpgrade ? 'update' : 'create';
  await op.step(steps.createSubscription, `${verb} the Subscription`, { catalog, subscription, config });
  const { dependencies, restarts } = await awaitInstall(op, catalog, subscription, op.request);

  const watch = { csv: bundle.csv, restarts, stableMs: durationMs(stableFor) };
  if (watch.stableMs > 0)
    await op.read(steps.watchStability, `watch ${bundle.csv} for crashes`, watch, { limit: 'none' });
  return dependencies;
}
