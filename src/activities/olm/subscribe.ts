import { CatalogSource, InstallPlan, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { refOf } from '../../clients/kube/status.ts';
import type { BundleSummary } from '../../olm/bundle.ts';
import { type CatalogSpec, subscription as draftSubscription } from '../../olm/catalog.ts';
import { chooseGroup, operatorGroup, parseInstallMode } from '../../olm/install-mode.ts';
import { installs } from '../../olm/installed.ts';
import { CONFIG_ANNOTATION, OPERATOR_GROUP } from '../../olm/names.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { deleteIfSame } from '../delete.ts';
import type { Step } from '../step.ts';
import { rethrowHidden } from './hide-configs.ts';
import { readGroups } from './inventory.ts';
import type { SubscriptionChange } from './survey.ts';

export async function ensureOperatorGroup(
  step: Step,
  { bundle, installMode }: { bundle: BundleSummary; installMode?: string },
): Promise<{ outcome: string }> {
  const { namespace } = step.operation;
  const { kind, groups } = await readGroups(step);
  const choice = chooseGroup(
    bundle,
    installMode === undefined ? undefined : parseInstallMode(installMode),
    namespace,
    groups,
  );
  const watching = `for ${choice.targets.join(', ') || 'all namespaces'}`;
  if (choice.existing) return { outcome: `found ${choice.existing}, ${watching}` };

  await step.confirm();
  await step.kube.resource(kind, namespace).create(operatorGroup(choice));
  return { outcome: `created ${OPERATOR_GROUP}, ${watching}` };
}

/** Creates the Subscription, or makes the one of that name draw on our catalog. */
export async function createSubscription(
  step: Step,
  { catalog, subscription: name, config }: { catalog: CatalogSpec; subscription: string; config?: string },
): Promise<Outcome> {
  const { namespace } = step.operation;
  const subscriptions = step.kube.resource(Subscription, namespace);
  const existing = (await subscriptions.list()).items.find(({ spec }) => spec.name === catalog.bundle.package);
  if (existing?.metadata.name === name) {
    const { outcome = `found ${name}` } = await updateSubscription(step, {
      subscription: name,
      spec: { source: catalog.name, sourceNamespace: namespace },
    });
    return { outcome };
  }
  // Other tools do not respect our lock.
  if (existing) {
    throw new PawlError('CONFLICT', `someone else has subscribed to ${catalog.bundle.package}`, {
      object: refOf(existing),
      nextStep: 'Run the command again',
    });
  }

  const json =
    config ??
    (await step.kube.resource(CatalogSource, namespace).get(catalog.name))?.metadata.annotations[CONFIG_ANNOTATION];
  await step.confirm();
  await subscriptions
    .create(draftSubscription(name, catalog, namespace, JSON.parse(json ?? 'null') ?? undefined))
    .catch(rethrowHidden(step));
  return { outcome: `created ${name}` };
}

export async function updateSubscription(
  step: Step,
  { subscription: name, spec }: { subscription: string; spec: SubscriptionChange },
): Promise<Outcome> {
  const subscriptions = step.kube.resource(Subscription, step.namespace);
  const present = (await subscriptions.get(name))?.spec;
  const changes = Object.entries(spec).filter(([field, value]) => present && present[field] !== value);
  if (changes.length === 0) return {};
  await step.confirm();
  await subscriptions.patch(name, { spec }).catch(rethrowHidden(step));
  return { outcome: `${name} now has ${changes.map((change) => change.join(' ')).join(', ')}` };
}

/** Deletes the unapproved plans that install a bundle. OLM then resolves afresh. */
export async function discardPlans(step: Step, { bundle }: { bundle: BundleSummary }): Promise<Outcome> {
  const plans = step.kube.resource(InstallPlan, step.namespace);
  const unwanted = (await plans.list()).items.filter((each) => !each.spec.approved && installs(each, bundle));
  for (const { metadata } of unwanted) await deleteIfSame(step, plans, metadata);
  return unwanted.length > 0 ? { outcome: `deleted ${unwanted.map(refOf).join(', ')}` } : {};
}
