// Says what an install waits for, and when waiting is of no use.
import type { Deployment } from '../clients/kube/apis/apps-v1.ts';
import type { Pod } from '../clients/kube/apis/core-v1.ts';
import type { ClusterServiceVersion, InstallPlan, Subscription } from '../clients/kube/apis/operators-v1alpha1.ts';
import { type Finding, refOf, startFailure } from '../clients/kube/status.ts';
import { Refusal } from './refusal.ts';

/** Other reasons for the phase Failed can heal. */
const FINAL_CSV_REASONS = [
  'InstallComponentFailedNoRetry',
  'InvalidInstallModes',
  'InvalidInstallStrategy',
  'InvalidWebhookDescription',
];

/** What keeps a Deployment's pods from starting, if anything does. */
export function deploymentTrouble(deployment: Deployment, pods: readonly Pod[]): Finding | undefined {
  const { name } = deployment.metadata;
  const refused = deployment.status.conditions.find(
    ({ type, status }) => type === 'ReplicaFailure' && status === 'True',
  );
  if (refused)
    return {
      reason: 'PodRefused',
      message: `${name} cannot create its pod: ${refused.message}`,
      object: refOf(deployment),
    };
  for (const pod of pods) {
    const failure = startFailure(pod);
    if (failure)
      return { reason: 'PodFailing', message: `the pod of ${name} does not start: ${failure}`, object: refOf(pod) };
  }
  return undefined;
}

/** Why a Subscription has no plan yet. The resolver's complaints often pass, so none of them is final here. */
export function subscriptionWait(subscription: Subscription): Finding {
  const object = refOf(subscription);
  const active = (type: string) =>
    subscription.status.conditions.find((condition) => condition.type === type && condition.status === 'True');

  const unpackFailed = active('BundleUnpackFailed');
  if (unpackFailed?.reason === 'ErrorPreventedUnpacking') {
    throw new Refusal('INSTALL_FAILED', `OLM cannot unpack the bundle: ${unpackFailed.message}`, {
      object,
      nextStep: 'Correct the bundle',
    });
  }
  if (unpackFailed)
    return { reason: 'BundleUnpackFailed', message: `OLM cannot unpack the bundle: ${unpackFailed.message}`, object };
  const unresolved = active('ResolutionFailed');
  if (unresolved)
    return {
      reason: 'ResolutionFailed',
      message: `OLM cannot resolve the Subscription: ${unresolved.message}`,
      object,
    };
  const unpacking = active('BundleUnpacking');
  if (unpacking)
    return { reason: 'BundleUnpacking', message: sentence('OLM is unpacking the bundle', unpacking.message), object };
  return { reason: 'Resolving', message: 'OLM has not made an InstallPlan yet', object };
}

/** What an approved plan waits for; undefined once it is complete. */
export function planWait(plan: InstallPlan): Finding | undefined {
  const { phase, message, conditions } = plan.status;
  if (phase === 'Complete') return undefined;
  const cause = conditions.find(({ type, status }) => type === 'Installed' && status === 'False')?.message || message;
  if (phase === 'Failed') {
    throw new Refusal('INSTALL_FAILED', sentence('the InstallPlan failed', cause), {
      object: refOf(plan),
      nextStep: 'Remove the cause, delete the Subscription and its CSV, and run the command again',
    });
  }
  return {
    reason: 'InstallPlanRunning',
    message: sentence('OLM is applying the InstallPlan', cause),
    object: refOf(plan),
  };
}

/** What a CSV waits for; undefined once it has succeeded. */
export function csvWait(name: string, csv: ClusterServiceVersion | undefined): Finding | undefined {
  const object = `clusterserviceversion/${name}`;
  if (!csv?.status.phase) return { reason: 'CsvPending', message: `OLM has not started on ${name} yet`, object };
  const { phase, reason, message, requirementStatus } = csv.status;
  if (phase === 'Succeeded') return undefined;
  if (phase === 'Failed' && FINAL_CSV_REASONS.includes(reason)) {
    throw new Refusal('INSTALL_FAILED', sentence(`${name} failed`, message), {
      object,
      nextStep: 'Correct the bundle',
    });
  }
  const unmet = requirementStatus.find(({ status }) => status !== 'Present');
  const detail = reason === 'RequirementsNotMet' && unmet ? `${unmet.kind} ${unmet.name} is ${unmet.status}` : message;
  return { reason: `Csv${phase}`, message: sentence(`${name} is ${phase}`, detail), object };
}

function sentence(head: string, detail: string): string {
  return detail ? `${head}: ${detail}` : head;
}
