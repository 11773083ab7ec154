import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { ClusterServiceVersion, InstallPlan, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { refOf } from '../../clients/kube/status.ts';
import type { BundleSummary } from '../../olm/bundle.ts';
import { type Symptom, subscriptionWait } from '../../olm/diagnosis.ts';
import { expectOneGroup, targetsOf } from '../../olm/install-mode.ts';
import { findInstalled, installs, isFrom, type Ref, refTo } from '../../olm/installed.ts';
import { csvsOf, reviewPlan } from '../../olm/plan-review.ts';
import { isAbout } from '../../olm/removal.ts';
import { podTrouble } from '../../olm/workload.ts';
import { PawlError } from '../../operations/failure.ts';
import { deleteIfSame } from '../delete.ts';
import type { Step } from '../step.ts';
import { reviewCrds } from './crds.ts';
import { type Diagnosis, waitOrFail } from './diagnose.ts';
import { ORIGINALS, readCsv, readGroups, readInventory, readWarnings } from './inventory.ts';
import { incomingIn } from './manifests.ts';
import { findVeto } from './replacement.ts';

export interface Subject {
  readonly bundle: BundleSummary;
  readonly subscription: string;
}

export interface Approval {
  /** Absent if an earlier run installed the bundle and OLM has moved on to other plans. */
  readonly installPlan?: string;
  readonly dependencies: string[];
  readonly outcome: string;
}

/** A healthy resolution is over by then, so only a longer wait is looked into. */
const USUAL_WAIT_MS = 3000;
/** OLM may have been making one more plan from the old catalog, but will not go on doing so. */
const MAX_DISCARDS = 3;
/**
 * Once the Subscription names a plan, OLM labels it and queues a throttled write of its status. An approval that comes
 * before that write makes it conflict, and OLM then runs the whole plan twice, the second time from its cache.
 */
const STATUS_WRITE_MS = 800;

export async function waitForInstallPlan(step: Step, subject: Subject): Promise<{ outcome: string }> {
  let discarded = 0;
  const plan = await waitOrFail(step, async () => {
    const seen = await lookForPlan(step, subject);
    if ('stale' in seen && seen.stale && discarded++ < MAX_DISCARDS)
      await deleteIfSame(step, step.kube.resource(InstallPlan, step.namespace), seen.stale);
    return seen;
  });
  if (plan && !plan.spec.approved) await sleep(STATUS_WRITE_MS);
  return { outcome: plan ? `${plan.metadata.name} installs ${csvsOf(plan).join(', ')}` : 'none is needed' };
}

/** Follows the Subscription again, since OLM replaces a plan when anything in the namespace changes. */
export function approveInstallPlan(
  step: Step,
  subject: Subject & { allowDataLoss?: readonly string[] },
): Promise<Approval> {
  return waitOrFail(step, async (): Promise<Diagnosis<Approval>> => {
    const seen = await lookForPlan(step, subject);
    if ('blocker' in seen) return seen;
    const plan = seen.done;
    if (!plan) return { done: { dependencies: [], outcome: 'none is needed' } };

    const { name, resourceVersion } = plan.metadata;
    const approval = { installPlan: name, dependencies: reviewPlan(plan, subject.bundle.csv) };
    if (plan.spec.approved) return { done: { ...approval, outcome: `${name} was already approved` } };
    const veto = await reviewEffects(step, plan, subject);
    if (veto) return { blocker: veto };
    await step.confirm();
    try {
      // With the resourceVersion, what is approved is exactly what was reviewed.
      await step.kube
        .resource(InstallPlan, step.namespace)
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

/**
 * Checks again what the operation's own plan checked, which may be long ago, and the CRDs of dependencies, which
 * only OLM's plan shows. Returns what the approval must wait for.
 */
async function reviewEffects(
  step: Step,
  plan: InstallPlan,
  { bundle, allowDataLoss = [] }: Subject & { allowDataLoss?: readonly string[] },
): Promise<Symptom | undefined> {
  const [inventory, { groups }] = await Promise.all([readInventory(step), readGroups(step)]);
  const own = findInstalled(inventory, bundle.package).csvs;
  const veto = await findVeto(
    step,
    own.map(({ metadata }) => metadata.name),
    { olmObeys: true },
  );
  if (veto) return veto;
  const targets = groups.flatMap(targetsOf);
  for (const csv of csvsOf(plan)) {
    const incoming = await incomingIn(step, plan, csv);
    const isOurs = csv === bundle.csv;
    if (incoming)
      await reviewCrds(step, incoming, { own: isOurs ? own : [], targets, allowDataLoss, wasInstalled: isOurs });
  }
  return undefined;
}

/**
 * Done with the plan that installs the bundle, or with nothing if it is installed and that plan is history. `stale` is
 * an unapproved plan for other content of the package: while that exists, OLM does not look at our catalog.
 */
async function lookForPlan(
  step: Step,
  { bundle, subscription: name }: Subject,
): Promise<Diagnosis<InstallPlan | undefined> & { stale?: Ref }> {
  const { kube, namespace } = step;
  const subscription = await kube.resource(Subscription, namespace).get(name);
  if (!subscription) {
    throw new PawlError('CONFLICT', `someone deleted the Subscription ${name} during the install`, {
      object: `subscription/${name}`,
      nextStep: 'Run the command again if the operator is still wanted',
    });
  }
  const { installPlanRef } = subscription.status;
  const plan = installPlanRef && (await kube.resource(InstallPlan, namespace).get(installPlanRef.name));
  if (plan && installs(plan, bundle)) return { done: plan };
  const csv = await readCsv(step, bundle.csv);
  if (csv && isFrom(csv, bundle)) return { done: undefined };

  if (plan && !plan.spec.approved && isAbout(plan, bundle.package)) {
    const message = `the InstallPlan for ${subscription.status.currentCSV} is not from this bundle`;
    return { blocker: { reason: 'StalePlan', message, object: refOf(plan) }, stale: refTo(plan) };
  }

  if (step.spentMs < USUAL_WAIT_MS)
    return {
      blocker: { reason: 'Resolving', message: 'OLM has not made an InstallPlan yet', object: refOf(subscription) },
    };
  // With two groups, OLM stops without a word.
  expectOneGroup(namespace, (await readGroups(step)).groups);
  const { items: installed } = await kube.resource(ClusterServiceVersion, namespace).list(ORIGINALS);
  return {
    blocker:
      (await unpackTrouble(step, bundle)) ??
      subscriptionWait(subscription, bundle, installed, { hasIndex: step.given.includes('indexImage') }),
  };
}

async function unpackTrouble(step: Step, bundle: BundleSummary): Promise<Symptom | undefined> {
  if (bundle.inline) return undefined;
  const whose = "the pod of OLM's unpack Job";
  const { items } = await step.kube.resource(Pod, step.namespace).list({ labelSelector: 'job-name' });
  const unpacking = items.filter(({ spec }) => spec.initContainers.some(({ image }) => image === bundle.image));
  const warnings = await readWarnings(step, unpacking.length > 0 ? 'Pod' : 'Job');
  if (unpacking.length > 0) return unpacking.map((pod) => podTrouble(pod, whose, warnings)).find(Boolean);
  // OLM names the Job after a hash of the image.
  const job = createHash('sha256').update(bundle.image).digest('hex').slice(0, 50);
  const refused = warnings.find(
    ({ reason, involvedObject }) => reason === 'FailedCreate' && involvedObject.name.startsWith(job),
  );
  return (
    refused && {
      reason: 'PodRefused',
      message: `the cluster refuses ${whose}: ${refused.message.replace(/^.*is forbidden: /, '')}`,
      object: `job/${refused.involvedObject.name}`,
    }
  );
}
