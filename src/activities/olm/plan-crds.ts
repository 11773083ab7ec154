// The part of an install's plan that concerns CRDs and their objects.
import type { ClusterServiceVersion } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { refOf } from '../../clients/kube/status.ts';
import type { Bundle } from '../../olm/bundle.ts';
import { type CatalogSpec, servedObjects, summarise, withoutCrds } from '../../olm/catalog.ts';
import { convertedBy } from '../../olm/conversion.ts';
import type { CrdChange } from '../../olm/crd-change.ts';
import type { InstallStrategy } from '../../olm/install-strategy.ts';
import { Refusal } from '../../olm/refusal.ts';
import { expectConvertible } from '../../olm/rollback.ts';
import type { Step } from '../step.ts';
import { type Circumstances, type CrdReview, expectNoObjects, hasDeadWebhook, reviewCrds } from './crds.ts';
import { incomingOf } from './manifests.ts';
import { expectReinstallable } from './replacement.ts';

interface Intent extends Circumstances {
  readonly approach: InstallStrategy['kind'];
  /** Set if a failure is to be rolled back: to `previous`, or else to nothing. */
  readonly rollback?: { readonly previous?: ClusterServiceVersion };
}

/** Returns how the bundle must be served, and throws if the install or its rollback could harm anything. */
export async function planCrds(
  step: Step,
  whole: Bundle,
  intent: Intent,
): Promise<CrdReview & Pick<CatalogSpec, 'bundle' | 'omitted'>> {
  const { own, approach, rollback, allowDataLoss } = intent;
  const bundle = summarise(whole);
  const review = await reviewCrds(step, incomingOf(servedObjects(whole, { bundle })), intent);
  const { changes } = review;

  if (rollback?.previous) expectConvertible(rollback.previous, whole.converted, changes);
  else if (rollback && approach !== 'continue') {
    for (const { live } of changes) {
      const { name } = live.metadata;
      if (whole.converted.includes(name) && !allowDataLoss.includes(name))
        await expectNoObjects(step, live, `a rollback would turn off the conversion of ${name}`, {
          nextStep: 'Install without a rollback on failure',
        });
    }
  }
  if (own.length > 0 && (approach === 'reinstall' || rollback?.previous)) {
    const isConverted = own.flatMap(convertedBy).length > 0 || (rollback !== undefined && whole.converted.length > 0);
    await expectReinstallable(
      step,
      own.map(({ metadata }) => metadata.name),
      { isConverted },
    );
  }
  const mayBeDown = approach === 'install' || approach === 'reinstall';
  return { ...review, bundle, ...(mayBeDown && (await pastDeadWebhook(step, whole, review))) };
}

/**
 * OLM reads a CRD's objects before it applies the CRD, and fails if their conversion webhook is down. The operator that
 * would bring the webhook back can still be installed from a catalog without the CRDs that it does not change.
 */
async function pastDeadWebhook(
  step: Step,
  whole: Bundle,
  { changes, changed }: CrdReview,
): Promise<Pick<CatalogSpec, 'bundle' | 'omitted'> | undefined> {
  const isDead = await Promise.all(changes.map(({ live }) => hasDeadWebhook(step, live)));
  const dead = changes.filter((_, index) => isDead[index]);
  if (dead.length === 0) return undefined;
  const nameOf = ({ live }: CrdChange) => live.metadata.name;
  const omitted = changes.map(nameOf).filter((name) => !changed.includes(name));
  const bundle = summarise({ ...whole, objects: withoutCrds(whole.objects, omitted) });
  const blocked = dead.find((change) => !bundle.inline || changed.includes(nameOf(change)));
  if (!blocked) return { bundle, omitted };
  throw new Refusal(
    'UNSAFE',
    `the conversion webhook of ${nameOf(blocked)} does not answer, and OLM cannot update that CRD without it`,
    {
      object: refOf(blocked.live),
      nextStep: 'Get the webhook to answer, or first install a working build whose CRDs are those in the cluster',
    },
  );
}
