// Checks the CRDs that OLM is about to apply against the cluster's own, their objects and their other owners.
import { CustomResourceDefinition } from '../../clients/kube/apis/apiextensions-v1.ts';
import { ClusterServiceVersion } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { publishedCrd } from '../../clients/kube/published-crd.ts';
import { hasStatus, KubeError } from '../../clients/kube/rest.ts';
import { refOf } from '../../clients/kube/status.ts';
import { convertedBy, dropsConversion } from '../../olm/conversion.ts';
import {
  type CrdChange,
  consentFor,
  expectApplicable,
  expectIntact,
  hasWebhook,
  isUnchanged,
  narrowingsOf,
  needsConversion,
  servedVersions,
} from '../../olm/crd-change.ts';
import { expectHarmless, expectUnclaimed } from '../../olm/owners.ts';
import { Refusal } from '../../olm/refusal.ts';
import { ownedCrds } from '../../olm/removal.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Step } from '../step.ts';
import { ORIGINALS } from './inventory.ts';
import type { Incoming } from './manifests.ts';

export interface Circumstances {
  /** The package's present CSVs in the namespace. */
  readonly own: readonly ClusterServiceVersion[];
  /** The namespaces that the operator will watch. */
  readonly targets: readonly string[];
  readonly allowDataLoss: readonly string[];
  /** The operation's plan has judged whose CRDs they are, while a reinstall had not yet deleted the CSVs that tell. */
  readonly wasInstalled?: boolean;
  /** OLM has applied these very CRDs, and will not do so again. */
  readonly isApplied?: boolean;
}

export interface CrdReview {
  /** One for each CRD that the cluster has already. */
  readonly changes: readonly CrdChange[];
  /** Those that are new or differ from the cluster's. */
  readonly changed: readonly string[];
  readonly warnings: readonly string[];
}

/** Throws if applying the CRDs would harm an object or another operator, or if that cannot be ruled out. */
export async function reviewCrds(step: Step, incoming: Incoming, circumstances: Circumstances): Promise<CrdReview> {
  const { own, targets, allowDataLoss, wasInstalled = false } = circumstances;
  const { metadata, spec } = incoming.csv;
  const found = await Promise.all(
    incoming.crds.map(async (next) => {
      const live = await readCrd(step, next, circumstances);
      return live ? [{ csv: metadata.name, live, next }] : [];
    }),
  );
  const changes = found.flat();
  if (circumstances.isApplied) return { changes, changed: incoming.crds.map((crd) => crd.metadata.name), warnings: [] };
  const apiServices = spec.apiservicedefinitions.owned.map(({ version, group }) => `${version}.${group}`);
  const others = changes.length + apiServices.length > 0 ? await otherCsvs(step, own) : [];
  const crds = ownedCrds({ csvs: [incoming.csv] });
  expectUnclaimed({ csv: metadata.name, namespace: step.namespace, targets }, { crds, apiServices }, others);

  const unchanged = changes.filter(isUnchanged);
  const warnings: string[] = [];
  for (const change of changes) {
    const { name } = change.live.metadata;
    const isAllowed = allowDataLoss.includes(name);
    if (!isAllowed && dropsConversion(change, convertedBy(incoming.csv).includes(name)))
      await expectNoObjects(step, change.live, `${metadata.name} would turn off the conversion of ${name}`, {
        nextStep: 'Give that CRD a conversion webhook in the bundle, both in its own manifest and in the CSV',
      });
    if (unchanged.includes(change)) continue;
    expectApplicable(change);
    if (!isAllowed) expectHarmless(change, wasInstalled || ownedCrds({ csvs: own }).includes(name), others);
    warnings.push(...(await checkObjects(step, change, isAllowed)));
  }
  const changed = incoming.crds.filter((crd) => !unchanged.some(({ next }) => next === crd));
  return { changes, changed: changed.map((crd) => crd.metadata.name), warnings };
}

/** Undefined if they cannot be listed. */
export async function countObjects({ kube }: Step, crd: CustomResourceDefinition): Promise<number | undefined> {
  try {
    return (await kube.customResources(crd).sample(1)).total;
  } catch (error) {
    if (isUnreadable(error, crd) || hasStatus(error, 403, 404)) return undefined;
    throw error;
  }
}

/** Throws `harm` unless the CRD is known to have no objects. */
export async function expectNoObjects(
  step: Step,
  crd: CustomResourceDefinition,
  harm: string,
  { nextStep }: { nextStep: string },
): Promise<void> {
  const total = await countObjects(step, crd);
  if (total === 0) return;
  const objects =
    total === undefined
      ? 'its objects, which pawl cannot list,'
      : total === 1
        ? 'its object'
        : `any of its ${total} objects`;
  throw new Refusal(
    'UNSAFE',
    `${harm}, and a write to ${objects} through another API version could then erase fields`,
    {
      object: refOf(crd),
      nextStep: `${nextStep}, or ${consentFor(crd)}`,
    },
  );
}

/** Whether the CRD's objects cannot be read for want of its conversion webhook. OLM then refuses to update the CRD. */
export async function hasDeadWebhook({ kube }: Step, crd: CustomResourceDefinition): Promise<boolean> {
  if (!hasWebhook(crd)) return false;
  try {
    await Promise.all(servedVersions(crd).map((version) => kube.customResources(crd, version).sample(1)));
    return false;
  } catch (error) {
    if (hasStatus(error, 403)) return false;
    if (isUnreadable(error, crd)) return true;
    throw error;
  }
}

/** The API server answers 500 if the webhook fails, 429 while it cannot fill its cache, and nothing while it dials. */
function isUnreadable(error: unknown, crd: CustomResourceDefinition): boolean {
  return hasWebhook(crd) && hasStatus(error, 0, 429, 500);
}

/** With rights in one namespace only, what the API server publishes to everyone stands in for the CRD. */
async function readCrd(
  { kube }: Step,
  wanted: CustomResourceDefinition,
  { own, wasInstalled }: Circumstances,
): Promise<CustomResourceDefinition | undefined> {
  const { name } = wanted.metadata;
  try {
    return await kube.resource(CustomResourceDefinition).get(name);
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
  }
  const crd = await publishedCrd(kube.discovery, name);
  // Only its owner's CSV tells whether it is converted, so without that the worse is assumed.
  const isKnown = wasInstalled || ownedCrds({ csvs: own }).includes(name);
  if (crd && (isKnown ? own.flatMap(convertedBy).includes(name) : needsConversion(crd)))
    crd.spec.conversion.strategy = 'Webhook';
  return crd;
}

/** Where the cluster's CSVs may not be listed, the copies in this namespace show the operators that watch it. */
export async function otherCsvs(
  { kube, operation }: Step,
  own: readonly ClusterServiceVersion[],
): Promise<ClusterServiceVersion[]> {
  const { items } = await kube
    .resource(ClusterServiceVersion)
    .list(ORIGINALS)
    .catch((error: unknown) =>
      hasStatus(error, 403) ? kube.resource(ClusterServiceVersion, operation.namespace).list() : Promise.reject(error),
    );
  return items.filter(({ metadata }) => !own.some((csv) => csv.metadata.uid === metadata.uid));
}

/** Returns a warning at most. */
async function checkObjects({ kube }: Step, change: CrdChange, isAllowed: boolean): Promise<string[]> {
  const { csv, live } = change;
  let warning: string | undefined;
  for (const narrowing of narrowingsOf(change)) {
    try {
      for await (const { items } of kube.customResources(live, narrowing.version).pages()) {
        for (const object of items) {
          const found = expectIntact(change, narrowing, object, isAllowed);
          warning ??= found;
        }
      }
    } catch (error) {
      if (!(error instanceof KubeError && (error.status === 403 || isUnreadable(error, live)))) throw error;
      if (isAllowed) continue;
      const isDenied = error.status === 403;
      throw new PawlError(
        isDenied ? 'FORBIDDEN' : 'UNSAFE',
        `${csv} narrows the schema of ${live.metadata.name} at ${narrowing.path.slice(1) || 'the top'}, and its objects cannot be checked: ${error.message}`,
        {
          object: refOf(live),
          nextStep: `${isDenied ? 'Let pawl list them across the cluster' : 'Get the conversion webhook to answer'}, or ${consentFor(live)}`,
        },
      );
    }
  }
  return warning === undefined ? [] : [warning];
}
