// Gives a Subscription the config that a request holds.
import { isDeepStrictEqual } from 'node:util';
import { Deployment } from '../../clients/kube/apis/apps-v1.ts';
import { CatalogSource, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { type CatalogSpec, subscription as draftSubscription } from '../../olm/catalog.ts';
import { findInstalled } from '../../olm/installed.ts';
import { PREVIOUS_CONFIG_ANNOTATION } from '../../olm/names.ts';
import { specimenOf, type SubscriptionConfig } from '../../olm/subscription-config.ts';
import { messageOf, PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import type { Step } from '../step.ts';
import { rethrowHidden } from './hide-configs.ts';
import { readInventory } from './inventory.ts';
import { expectUnsuperseded, type Since } from './survey.ts';

/** A Subscription would drop a misspelt field without a word, and take values that no Deployment may have. */
export async function expectValidConfig(step: Step, catalog: CatalogSpec, config: SubscriptionConfig): Promise<void> {
  const { kube, namespace } = step;
  const metadata = { generateName: 'pawl-' };
  try {
    await kube
      .resource(Subscription, namespace)
      .rehearse({ metadata, spec: draftSubscription('', catalog, namespace, config).spec });
    await kube.resource(Deployment, namespace).rehearse({ metadata, spec: specimenOf(config) });
  } catch (error) {
    // A quota or a policy may refuse the specimen for reasons of its own.
    if (hasStatus(error, 403) || /admission webhook|ValidatingAdmissionPolicy/.test(messageOf(error))) return;
    if (!hasStatus(error, 400, 422)) throw error;
    throw new PawlError(
      'CONFLICT',
      `the cluster refuses the Subscription's config: ${messageOf(error).replace(/^.*? is invalid: /, '')}`,
      {
        nextStep: 'Correct the config',
      },
    );
  }
}

/** Keeps the present config for a rollback. It may hold secrets, so it goes on the CatalogSource and not into history. */
export async function saveConfig(step: Step, { catalog }: { catalog: CatalogSpec }): Promise<Outcome> {
  const { subscription } = findInstalled(await readInventory(step), catalog.bundle.package);
  const annotations = { [PREVIOUS_CONFIG_ANNOTATION]: JSON.stringify(subscription?.spec.config ?? {}) };
  await step.kube.resource(CatalogSource, step.namespace).patch(catalog.name, { metadata: { annotations } });
  return {};
}

/** Between a reinstall's two Subscriptions there is nothing to restore, as the next one gets the old config anyway. */
export async function restoreConfig(
  step: Step,
  { catalog, since }: { catalog: CatalogSpec; since: Since },
): Promise<Outcome> {
  await expectUnsuperseded(step, since);
  const inventory = await readInventory(step);
  const { subscription, catalog: source } = findInstalled(inventory, catalog.bundle.package);
  const config = source?.metadata.annotations[PREVIOUS_CONFIG_ANNOTATION];
  return subscription && config
    ? configureSubscription(step, { subscription: subscription.metadata.name, config })
    : {};
}

/** OLM restarts the operator as soon as the config changes, so this must follow the approval and its window. */
export async function configureSubscription(
  step: Step,
  { subscription: name, config }: { subscription: string; config: string },
): Promise<Outcome> {
  const subscriptions = step.kube.resource(Subscription, step.namespace);
  const value: unknown = JSON.parse(config);
  if (isDeepStrictEqual((await subscriptions.get(name))?.spec.config ?? {}, value)) return {};
  await step.confirm();
  await subscriptions.patch(name, [{ op: 'add', path: '/spec/config', value }]).catch(rethrowHidden(step));
  return { outcome: `${name} has that config now` };
}
