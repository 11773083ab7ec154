// Says what an install waits for, and when waiting is of no use.
import type { ClusterServiceVersion, InstallPlan, Subscription } from '../clients/kube/apis/operators-v1alpha1.ts';
import { refOf } from '../clients/kube/status.ts';
import type { Blocker } from '../operations/blocker.ts';
import type { BundleSummary } from './bundle.ts';
import { propertiesOfCsv, provisionsOf } from './properties.ts';

export interface Symptom extends Blocker {
  /** Set if the symptom is the cause of a failure once it has lasted this long. Most also pass through a healthy install. */
  readonly final?: { readonly afterMs: number; readonly nextStep: string };
}

/** A busy OLM takes about ten seconds to make a plan. */
const SILENCE_MS = 45_000;

/** Why a Subscription has no plan yet. `installed` are the namespace's CSVs. */
export function subscriptionWait(
  subscription: Subscription,
  bundle: BundleSummary,
  installed: readonly ClusterServiceVersion[],
  { hasIndex = false } = {},
): Symptom {
  const object = refOf(subscription);
  const missing = (afterMs: number) => missingDependency(bundle, installed, { object, afterMs, hasIndex });
  const active = (type: string) =>
    subscription.status.conditions.find((condition) => condition.type === type && condition.status === 'True');

  const unpackFailed = active('BundleUnpackFailed');
  if (unpackFailed) {
    const final = {
      afterMs: unpackFailed.reason === 'ErrorPreventedUnpacking' ? 0 : 30_000,
      nextStep: "Check the bundle, and the log of OLM's unpack Job",
    };
    return {
      reason: 'BundleUnpackFailed',
      message: `OLM cannot unpack the bundle: ${unpackFailed.message}`,
      object,
      final,
    };
  }
  if (active('BundleUnpacking')) return { reason: 'BundleUnpacking', message: 'OLM is unpacking the bundle', object };
  const unresolved = active('ResolutionFailed');
  if (unresolved) return resolutionFailure(unresolved, object, bundle, missing(15_000));
  const { currentCSV } = subscription.status;
  if (currentCSV !== bundle.csv && installed.some(({ metadata }) => metadata.name === currentCSV))
    return missing(SILENCE_MS) ?? passedOver(currentCSV, object, bundle);
  return { reason: 'Resolving', message: 'OLM has not made an InstallPlan yet', object };
}

function resolutionFailure(
  { reason, message }: { reason: string; message: string },
  object: string,
  bundle: BundleSummary,
  missing: Symptom | undefined,
): Symptom {
  if (message.includes('failed to turn bundle into steps')) {
    // Until OLM resolves again, this may be left from the bundle that was tried before.
    const final = { afterMs: 15_000, nextStep: 'Correct the bundle' };
    return { reason: 'BundleRejected', message: `OLM cannot make a plan of the bundle: ${message}`, object, final };
  }
  if (reason !== 'ConstraintsNotSatisfiable') {
    // Older releases of OLM put the name first.
    const [, namespace, name] = /catalogsource ([^/\s]+)\/([^:\s]+)/.exec(message) ?? [];
    const [, oldName, oldNamespace] = /from source ([^/\s]+)\/([^:\s]+)/.exec(message) ?? [];
    const catalog = name ?? oldName;
    if (!catalog)
      return { reason: 'ResolutionFailed', message: `OLM cannot resolve the Subscription: ${message}`, object };
    return {
      reason: 'CatalogUnreachable',
      message: `OLM cannot reach the catalog ${catalog} in namespace ${namespace ?? oldNamespace}, and resolves nothing in this namespace without it`,
      object: `catalogsource/${catalog}`,
      final: { afterMs: 40_000, nextStep: 'Mend or delete that CatalogSource, and run the command again' },
    };
  }

  return (
    (message.includes(`bundle ${bundle.csv} requires`) && missing) || {
      reason: 'ResolutionFailed',
      message: `OLM cannot resolve the Subscription: ${message}`,
      object,
      final: { afterMs: 30_000, nextStep: 'Remove the conflict that OLM names, and run the command again' },
    }
  );
}

/** Staying on the installed version satisfies OLM, so it sets no condition for an upgrade that it cannot resolve. */
function passedOver(kept: string, object: string, bundle: BundleSummary): Symptom {
  return {
    reason: 'UpgradeNotPlanned',
    message: `OLM keeps ${kept}, and has made no InstallPlan for ${bundle.csv}`,
    object,
    final: {
      afterMs: SILENCE_MS,
      nextStep:
        "Check that no other operator here needs the old version or provides one of the new one's APIs, that its dependencies have the versions that it needs, and that OLM's catalog operator runs",
    },
  };
}

/** OLM names at most one missing dependency, however many there are. */
function missingDependency(
  bundle: BundleSummary,
  installed: readonly ClusterServiceVersion[],
  { object, afterMs, hasIndex }: { object: string; afterMs: number; hasIndex: boolean },
): Symptom | undefined {
  const provided = installed.flatMap((csv) => provisionsOf(propertiesOfCsv(csv)));
  const absent = bundle.requires.filter(({ key }) => !provided.includes(key)).map(({ text }) => text);
  if (absent.length === 0) return undefined;
  return {
    reason: 'MissingDependency',
    message: `${bundle.csv} needs ${absent.join(', ')}: none of that is installed here, and OLM has not found all of it in the catalogs`,
    object,
    final: {
      afterMs,
      nextStep: hasIndex
        ? 'Install what it needs first, or add it to the index image'
        : 'Install what it needs first, or name a catalog that has it with "pawl run bundle --index-image"',
    },
  };
}

/** What an approved plan waits for; undefined once it is complete. */
export function planWait(plan: InstallPlan): Symptom | undefined {
  const { phase, message, conditions } = plan.status;
  if (phase === 'Complete') return undefined;
  const cause = conditions.find(({ type, status }) => type === 'Installed' && status === 'False')?.message || message;
  const object = refOf(plan);
  if (phase !== 'Failed')
    return { reason: 'InstallPlanRunning', message: sentence('OLM is applying the InstallPlan', cause), object };
  const final = { afterMs: 0, nextStep: 'Remove the cause and run the command again' };
  return { reason: 'InstallPlanFailed', message: sentence('the InstallPlan failed', cause), object, final };
}

const BUNDLE_DEFECTS = [
  'InstallComponentFailedNoRetry',
  'InvalidInstallModes',
  'InvalidInstallStrategy',
  'InvalidWebhookDescription',
];
const GROUP_PROBLEMS = [
  'UnsupportedOperatorGroup',
  'NoOperatorGroup',
  'TooManyOperatorGroups',
  'NoTargetNamespaces',
  'InterOperatorGroupOwnerConflict',
  'CannotModifyStaticOperatorGroupProvidedAPIs',
  'OwnerConflict',
];

/** What a CSV waits for; undefined once it has succeeded. */
export function csvWait(name: string, csv: ClusterServiceVersion | undefined): Symptom | undefined {
  const object = `clusterserviceversion/${name}`;
  if (!csv?.status.phase) return { reason: 'CsvPending', message: `OLM has not started on ${name} yet`, object };
  const { phase, reason, message, conditions, requirementStatus } = csv.status;
  if (phase === 'Succeeded') return undefined;

  const unmet = requirementStatus.find(({ status }) => status !== 'Present');
  if (reason === 'RequirementsNotMet' && unmet) {
    const final = { afterMs: 45_000, nextStep: 'Provide that, or correct the bundle' };
    return {
      reason,
      message: sentence(`${name} needs the ${unmet.kind} ${unmet.name}, which is ${unmet.status}`, unmet.message),
      object,
      final,
    };
  }
  if (reason === 'OperatorConditionNotUpgradeable')
    return { reason: 'NotUpgradeable', message: sentence(`${name} is held back`, message), object };
  // OLM goes round Failed, Pending and InstallReady for ever, several times a second.
  const isRetrying = phase === 'InstallReady' || reason === 'NeedsReinstall';
  const failure = (isRetrying ? conditions.slice(-3) : [csv.status]).find((each) => each.phase === 'Failed');
  const final = failure && patienceWith(failure);
  return final
    ? { reason: 'CsvFailed', message: sentence(`${name} is Failed`, failure.message), object, final }
    : { reason: `Csv${phase}`, message: sentence(`${name} is ${phase}`, message), object };
}

/** Undefined for a failure that OLM's retries may mend. */
function patienceWith({ reason, message }: { reason: string; message: string }): Symptom['final'] {
  if (BUNDLE_DEFECTS.includes(reason) || (reason === 'InstallComponentFailed' && message.includes(' is invalid: ')))
    return { afterMs: 0, nextStep: 'Correct the bundle' };
  if (reason === 'InstallComponentFailed')
    return { afterMs: 45_000, nextStep: 'Remove the cause and run the command again' };
  const nextStep = "Check the namespace's OperatorGroup, and other operators that own the same APIs";
  return GROUP_PROBLEMS.includes(reason) ? { afterMs: 20_000, nextStep } : undefined;
}

function sentence(head: string, detail: string): string {
  return detail ? `${head}: ${detail}` : head;
}
