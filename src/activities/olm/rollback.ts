import { ConfigMap } from '../../clients/kube/apis/core-v1.ts';
import { InstallPlan } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { RegistryError } from '../../clients/registry/error.ts';
import type { Bundle, BundleSummary } from '../../olm/bundle.ts';
import { type CatalogSpec, catalogConfigMap, renderCatalog, serverName, summarise } from '../../olm/catalog.ts';
import { reinstallOver } from '../../olm/install-strategy.ts';
import { findInstalled, installs } from '../../olm/installed.ts';
import type { Component } from '../../olm/orphans.ts';
import { Refusal } from '../../olm/refusal.ts';
import { rollbackBundle } from '../../olm/rollback.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { isUnverified } from '../../operations/run-bundle.ts';
import { allowsImages } from '../authorize.ts';
import type { Step } from '../step.ts';
import { type AccessRefs, resolveAccess } from './access.ts';
import { ensure } from './catalog.ts';
import { readCsv, readInventory } from './inventory.ts';
import { componentsIn } from './leftovers.ts';
import { fetchBundle } from './load.ts';
import { expectUnsuperseded, type Since, type Survey } from './survey.ts';

type Previous = NonNullable<Survey['previous']>;

/** Puts the previous version's catalog in the cluster before anything changes, so that a rollback needs no registry. */
export async function saveRollback(
  step: Step,
  { catalog, previous, access }: { catalog: CatalogSpec; previous: Previous; access: AccessRefs },
): Promise<{ saved: CatalogSpec; outcome: string }> {
  const { kube, namespace } = step;
  const { name } = previous.csv;
  const object = `clusterserviceversion/${name}`;
  const csv = await readCsv(step, name);
  if (!csv) throw new PawlError('CONFLICT', `someone deleted ${name}`, { object, nextStep: 'Run the command again' });

  const pulled = await findPrevious(step, previous, catalog.bundle, access);
  const whole = rollbackBundle(csv, catalog.bundle.package, pulled);
  const saved = { ...catalog, bundle: summarise(whole), replaces: undefined, saved: true };
  if (!saved.bundle.inline) {
    throw new PawlError('UNSAFE', `a rollback would not work: ${name} holds over 700 kB of manifests beside its CRDs`, {
      object,
      nextStep: 'Upgrade without a rollback on failure',
    });
  }
  await ensure(step, kube.resource(ConfigMap, namespace), serverName(saved), () =>
    catalogConfigMap(saved, renderCatalog(whole, saved)),
  );
  return {
    saved,
    outcome: pulled
      ? `from ${pulled.image}`
      : "only its CSV, as its image is unknown, gone or not allowed: the bundle's other objects would stay as the upgrade leaves them",
  };
}

/**
 * `reinstall` is absent if OLM has not acted on the upgrade, so that the previous version was never disturbed.
 * `brought` is what the upgrade may leave behind.
 */
export async function surveyRollback(
  step: Step,
  {
    bundle,
    before,
    csv,
    changedCrds = [],
    since,
  }: Pick<Survey, 'before' | 'changedCrds'> & { bundle: BundleSummary; csv: string; since: Since },
): Promise<Outcome & { reinstall?: ReturnType<typeof reinstallOver>; brought?: Component[] }> {
  await expectUnsuperseded(step, since);
  const { items: plans } = await step.kube.resource(InstallPlan, step.namespace).list();
  const inventory = await readInventory(step);
  const installed = findInstalled(inventory, bundle.package);
  const [only, other] = installed.csvs;
  const isIntact = only && !other && !only.metadata.deletionTimestamp && only.metadata.uid === before.csvs[0]?.uid;
  const isSubscribed =
    installed.subscription !== undefined && installed.subscription.metadata.uid === before.subscription?.uid;
  const isApproved = plans.some(
    (plan) =>
      plan.spec.approved &&
      plan.metadata.name === installed.subscription?.status.installPlanRef?.name &&
      installs(plan, bundle),
  );
  if (isIntact && isSubscribed && !isApproved) return {};
  const steps = plans
    .filter((plan) => plan.spec.approved && installs(plan, bundle))
    .flatMap(({ status }) => status.plan);
  const brought = steps.filter(({ resolving, status, resource: { kind, name } }) => {
    if (resolving !== bundle.csv) return kind === 'ClusterServiceVersion';
    return kind !== 'CustomResourceDefinition' || (changedCrds.includes(name) && status !== 'Unknown');
  });
  return { reinstall: reinstallOver(installed, { csv }, inventory), brought: componentsIn(brought) };
}

async function findPrevious(
  step: Step,
  { csv, images }: Previous,
  next: BundleSummary,
  refs: AccessRefs,
): Promise<Bundle | undefined> {
  const access = await resolveAccess(step, refs);
  const unverified = isUnverified(refs);
  // The cluster names these, and whoever can edit an annotation there must not choose what pawl pulls.
  for (const image of images.filter((each) => allowsImages(step, { images: [each], unverified }))) {
    try {
      const bundle = await fetchBundle(step, image, access);
      // A tag may have been pushed again, with the very content that is about to be tried.
      if (bundle.csv === csv.name && bundle.digest !== next.digest) return bundle;
    } catch (error) {
      if (!(error instanceof RegistryError || error instanceof Refusal)) throw error;
    }
  }
  return undefined;
}
