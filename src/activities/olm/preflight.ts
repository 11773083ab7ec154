import { InstallPlan, type Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import type { BundleSummary } from '../../olm/bundle.ts';
import { DEFAULT_OPM_IMAGE, pointerOf } from '../../olm/catalog.ts';
import { EMPTY_INDEX, type Index, indexWarnings } from '../../olm/index-image.ts';
import { chooseGroup, parseInstallMode } from '../../olm/install-mode.ts';
import { chooseStrategy, neighbourWarnings } from '../../olm/install-strategy.ts';
import { findInstalled, type Installed, isFrom, isPending, refTo } from '../../olm/installed.ts';
import { INDEX_IMAGE } from '../../olm/names.ts';
import { previewObjects } from '../../olm/preview.ts';
import { checkDowngrade } from '../../olm/replacement.ts';
import { expectReversible, imagesOf, previousOf } from '../../olm/rollback.ts';
import { configOf, type RunBundlePlan, type RunBundleRequest, outlineBundle } from '../../operations/run-bundle.ts';
import { expectNamespace } from '../../services/namespace.ts';
import { allowsImages } from '../authorize.ts';
import type { Step } from '../step.ts';
import { expectValidConfig } from './configure.ts';
import { readGroups } from './inventory.ts';
import { reloadBundle } from './load.ts';
import { planCrds } from './plan-crds.ts';
import { findVeto, settledInventory } from './replacement.ts';
import type { SubscriptionChange, Survey } from './survey.ts';

export interface Args {
  readonly bundle: BundleSummary;
  readonly index?: Index;
  readonly request: RunBundleRequest;
  readonly isUpgrade: boolean;
  readonly isScheduled: boolean;
}

/** Reads only, and finds every refusal that can be known before the first write. */
export async function preflight(
  step: Step,
  { bundle, index, request, isUpgrade, isScheduled }: Args,
): Promise<{ plan: RunBundlePlan; outline: string[]; survey: Survey }> {
  const { kube, namespace } = step;
  await expectNamespace(step);
  const { groups } = await readGroups(step);
  const inventory = await settledInventory(step, bundle);
  const installed = findInstalled(inventory, bundle.package);
  const { subscription, csvs } = installed;

  const planName =
    subscription && isPending(subscription, inventory) ? subscription.status.installPlanRef?.name : undefined;
  const pendingPlan = planName === undefined ? undefined : await kube.resource(InstallPlan, namespace).get(planName);
  const lastPlan =
    subscription?.status.installPlanRef &&
    (pendingPlan ?? (await kube.resource(InstallPlan, namespace).get(subscription.status.installPlanRef.name)));
  const approach = chooseStrategy(bundle, inventory, {
    isUpgrade,
    pendingPlan,
    hasFailed: lastPlan?.status.phase === 'Failed',
  });
  const group = chooseGroup(
    bundle,
    request.installMode === undefined ? undefined : parseInstallMode(request.installMode),
    namespace,
    groups,
  );
  if (!group.existing) for (const target of group.targets) await expectNamespace(step, target);

  const previous = previousOf(installed, bundle);
  if (previous && request.rollbackOnFailure) expectReversible(previous, bundle);
  const { allowDataLoss } = request;
  const downgrade = checkDowngrade(bundle, installed, !isScheduled || request.allowDowngrade);
  const crds = await planCrds(step, await reloadBundle(step, bundle, request), {
    own: csvs,
    targets: group.targets,
    allowDataLoss,
    approach: approach.kind,
    isApplied: approach.kind === 'continue' && csvs.some((csv) => isFrom(csv, bundle)),
    rollback: request.rollbackOnFailure ? { previous } : undefined,
  });
  const replaces = approach.kind === 'continue' ? [] : csvs.map(({ metadata }) => metadata.name);
  const veto = await findVeto(step, replaces, { olmObeys: true });

  const serving = {
    opmImage: request.opmImage ?? step.deps.opmImage ?? fallbackOpmImage(step, index, installed),
    serviceAccount: request.serviceAccount,
    pullSecret: request.pullSecretName,
    pullPolicy: request.imagePullPolicy,
    restricted: request.securityContextConfig && request.securityContextConfig === 'restricted',
  };
  const catalog = {
    name: approach.catalog,
    bundle: crds.bundle,
    omitted: crds.omitted,
    channel: approach.channel,
    replaces: approach.replaces,
    serving,
  };
  const config = configOf(request);
  if (config) await expectValidConfig(step, catalog, config);
  const survey: Survey = {
    catalog,
    approach,
    index,
    isVetoed: veto !== undefined,
    changedCrds: crds.changed,
    previous: previous && { csv: refTo(previous), images: imagesOf(previous, installed) },
    before: {
      csvs: csvs.map(refTo),
      crds: crds.changes.map(({ live }) => live.metadata.name),
      group: group.existing !== undefined,
      catalogs: inventory.catalogs.map(({ metadata }) => metadata.name),
      pointer: installed.catalog?.spec.address ? pointerOf(installed.catalog) : undefined,
      subscription: subscription && { ...refTo(subscription), spec: changeableParts(subscription) },
    },
  };

  const isKept =
    subscription?.metadata.name === approach.subscription &&
    subscription.spec.source === catalog.name &&
    subscription.spec.installPlanApproval === 'Manual' &&
    !config;
  const { objects, manifests } = previewObjects({
    namespace,
    catalog,
    index,
    group,
    config,
    subscription: isKept ? undefined : approach.subscription,
  });
  const plan = {
    image: bundle.image || bundle.source,
    package: bundle.package,
    csv: bundle.csv,
    version: bundle.version,
    inline: catalog.bundle.inline,
    opmImage: serving.opmImage,
    targetNamespaces: [...group.targets],
    objects,
    warnings: [
      ...indexWarnings(index),
      ...neighbourWarnings(bundle, inventory),
      ...downgrade,
      ...allowDataLoss
        .filter((name) => !bundle.crds.some((crd) => crd.name === name))
        .map((name) => `the consent to data loss names ${name}, which is not the full name of a CRD in the bundle`),
      ...crds.warnings,
      ...(veto ? [`it must wait, as ${veto.message}`] : []),
    ],
    approach: approach.kind,
    replaces,
    manifests: request.dryRun ? manifests : undefined,
  };
  return { plan: step.deps.key.encrypt(plan, step.operation), outline: outlineBundle(plan), survey };
}

/** An image that this cluster is known to pull is better than our default, which it may not reach. */
function fallbackOpmImage(step: Step, index: Index | undefined, { catalog }: Installed): string {
  if (index?.format === 'sqlite') return DEFAULT_OPM_IMAGE;
  if (index && !index.lacksOpm) return index.image;
  const serving = catalog?.metadata.annotations[INDEX_IMAGE];
  return serving && serving !== EMPTY_INDEX && allowsImages(step, { podImages: [serving] })
    ? serving
    : DEFAULT_OPM_IMAGE;
}

function changeableParts({ spec: { source, sourceNamespace, installPlanApproval } }: Subscription): SubscriptionChange {
  return { source, sourceNamespace, installPlanApproval: installPlanApproval || 'Automatic' };
}
