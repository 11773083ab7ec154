import { Deployment } from '../../clients/kube/apis/apps-v1.ts';
import { ClusterServiceVersion, InstallPlan, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { refOf } from '../../clients/kube/status.ts';
import type { BundleSummary } from '../../olm/bundle.ts';
import { csvWait, planWait, subscriptionWait } from '../../olm/diagnosis.ts';
import { subscriptionName } from '../../olm/names.ts';
import { csvsOf, reviewPlan } from '../../olm/plan-review.ts';
import { PawlError } from '../../operation/failure.ts';
import type { Look, Step } from '../step.ts';
import { findPodTrouble } from './pods.ts';

interface Approval {
  /** Absent if an earlier run installed the bundle and OLM has moved on to other plans. */
  readonly installPlan?: string;
  readonly dependencies: string[];
  readonly outcome: string;
}

export async function waitForInstallPlan(
  step: Step,
  { bundle }: { bundle: BundleSummary },
): Promise<{ outcome: string }> {
  const plan = await step.waitFor(() => lookForPlan(step, bundle));
  return { outcome: plan ? `${plan.metadata.name} installs ${csvsOf(plan).join(', ')}` : 'none is needed' };
}

/** Follows the Subscription again, since OLM replaces a plan when anything in the namespace changes. */
export function approveInstallPlan(step: Step, { bundle }: { bundle: BundleSummary }): Promise<Approval> {
  return step.waitFor(async (): Promise<Look<Approval>> => {
    const seen = await lookForPlan(step, bundle);
    if ('blocker' in seen) return seen;
    const plan = seen.done;
    if (!plan) return { done: { dependencies: [], outcome: 'none is needed' } };

    const { name, resourceVersion } = plan.metadata;
    const approval = { installPlan: name, dependencies: reviewPlan(plan, bundle) };
    if (plan.spec.approved) return { done: { ...approval, outcome: `${name} was already approved` } };
    await step.confirm();
    try {
      // With the resourceVersion, what is approved is exactly what was reviewed.
      await step.kube
        .resource(InstallPlan, step.operation.namespace)
        .patch(name, { metadata: { resourceVersion }, spec: { approved: true } });
      return { done: { ...approval, outcome: `approved ${name}` } };
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
      return {
        blocker: {
          reason: 'InstallPlanChanged',
          message: 'the InstallPlan changed and is reviewed again',
          object: refOf(plan),
        },
      };
    }
  });
}

/** A CSV can succeed while its plan still creates things, and before its dependencies have started. */
export async function getInstalledCSV(
  step: Step,
  { csvs, installPlan }: { csvs: string[]; installPlan?: string },
): Promise<{ outcome: string }> {
  const {
    kube,
    operation: { namespace },
  } = step;
  await step.waitFor(async (): Promise<Look<undefined>> => {
    // OLM keeps only a namespace's newest plans.
    const plan = installPlan === undefined ? undefined : await kube.resource(InstallPlan, namespace).get(installPlan);
    const applying = plan && planWait(plan);
    if (applying) return { blocker: applying };

    for (const name of csvs) {
      const waiting = csvWait(name, await kube.resource(ClusterServiceVersion, namespace).get(name));
      if (!waiting) continue;
      const { items } = await kube.resource(Deployment, namespace).list({ labelSelector: 'olm.owner' });
      const owned = items.filter(({ metadata }) => metadata.labels['olm.owner'] === name);
      return { blocker: (await findPodTrouble(step, owned)) ?? waiting };
    }
    return { done: undefined };
  });
  return { outcome: `${csvs.join(', ')} succeeded` };
}

/** Done with the plan that installs the bundle, or with nothing if it is installed and that plan is history. */
async function lookForPlan(
  { kube, operation: { namespace } }: Step,
  bundle: BundleSummary,
): Promise<Look<InstallPlan | undefined>> {
  const name = subscriptionName(bundle.csv);
  const subscription = await kube.resource(Subscription, namespace).get(name);
  if (!subscription) {
    throw new PawlError('CONFLICT', `someone deleted the Subscription ${name} during the install`, {
      object: `subscription/${name}`,
      nextStep: 'Run the command again if the operator is still wanted',
    });
  }
  const { installPlanRef, installedCSV } = subscription.status;
  const plan = installPlanRef && (await kube.resource(InstallPlan, namespace).get(installPlanRef.name));
  // A plan's steps are written after the plan itself, and the review needs them.
  if (plan && csvsOf(plan).includes(bundle.csv) && plan.status.plan.length > 0) return { done: plan };
  return installedCSV === bundle.csv ? { done: undefined } : { blocker: subscriptionWait(subscription) };
}
