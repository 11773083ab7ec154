// What must hold before an operator's CSV is replaced or deleted.
import { CustomResourceDefinition } from '../../clients/kube/apis/apiextensions-v1.ts';
import { ClusterServiceVersion } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { OperatorCondition } from '../../clients/kube/apis/operators-v2.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { isTerminating, refOf } from '../../clients/kube/status.ts';
import { convertedBy, detachment } from '../../olm/conversion.ts';
import { consentFor, hasWebhook } from '../../olm/crd-change.ts';
import type { Symptom } from '../../olm/diagnosis.ts';
import { findInstalled, type Inventory, type Ref } from '../../olm/installed.ts';
import { active, homeOf } from '../../olm/owners.ts';
import { maySettle, unsettledCsv, vetoOf } from '../../olm/replacement.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import type { Step } from '../step.ts';
import { countObjects, expectNoObjects, otherCsvs } from './crds.ts';
import { hideConfigs } from './hide-configs.ts';
import { readInventory } from './inventory.ts';
import { diagnoseCsv } from './operator.ts';

/** Waits out a CSV that may yet succeed, as OLM can then upgrade it. Only a stuck one has to be reinstalled. */
export function settledInventory(step: Step, bundle: { package: string; csv: string }): Promise<Inventory> {
  return step.waitFor<Inventory>(async () => {
    const [inventory, copy] = await Promise.all([readInventory(step), copyInTheWay(step, bundle.csv)]);
    if (copy) return { blocker: copy };
    const csv = unsettledCsv(findInstalled(inventory, bundle.package), bundle);
    if (!csv) return { done: inventory };
    const symptom = await diagnoseCsv(step, csv.metadata.name);
    if (!maySettle(csv, symptom, { nowMs: Date.now(), waitedMs: step.spentMs })) return { done: inventory };
    const message = `the installed operator may yet recover: ${symptom?.message ?? 'OLM has not removed its predecessor yet'}`;
    return { blocker: { reason: 'OperatorSettling', message: await hideConfigs(step, message), object: refOf(csv) } };
  });
}

/** OLM would take a copy of that name for the new CSV. One whose original is gone is about to go too. */
async function copyInTheWay({ kube, operation }: Step, name: string): Promise<Symptom | undefined> {
  const csv = await kube.resource(ClusterServiceVersion, operation.namespace).get(name);
  const home = csv && homeOf(csv);
  if (!csv || home === operation.namespace) return undefined;
  const original = await kube
    .resource(ClusterServiceVersion, home)
    .get(name)
    .catch((error: unknown) => (hasStatus(error, 403) ? csv : Promise.reject(error)));
  if (!original || isTerminating(original))
    return { reason: 'Deleting', message: `OLM has not removed its copy of ${name} yet`, object: refOf(csv) };
  throw new PawlError('CONFLICT', `${name} runs in namespace ${home}, and watches this one already`, {
    object: refOf(csv),
    nextStep: 'Upgrade or remove that operator, in its own namespace',
  });
}

/** With `olmObeys`, a condition that may not be read is left to OLM, which holds an upgrade by itself. */
export async function findVeto(
  step: Step,
  csvs: readonly string[],
  { olmObeys = false } = {},
): Promise<Symptom | undefined> {
  const conditions = step.kube.resource(OperatorCondition, step.namespace);
  const read = (name: string) =>
    conditions
      .get(name)
      .catch((error: unknown) => (olmObeys && hasStatus(error, 403) ? undefined : Promise.reject(error)));
  const veto = (await Promise.all(csvs.map(read))).map((condition) => condition && vetoOf(condition)).find(Boolean);
  return veto && { ...veto, message: await hideConfigs(step, veto.message) };
}

/** Returns those of the CSVs that are still there, once none of their operators objects to being replaced. */
export function whenUpgradeable(step: Step, refs: readonly Ref[]): Promise<ClusterServiceVersion[]> {
  const resource = step.kube.resource(ClusterServiceVersion, step.namespace);
  return step.waitFor<ClusterServiceVersion[]>(async () => {
    const found = await Promise.all(refs.map(({ name }) => resource.get(name)));
    const present = found.flatMap((csv, index) => (csv && csv.metadata.uid === refs[index]?.uid ? [csv] : []));
    const names = present.filter((csv) => !isTerminating(csv)).map(({ metadata }) => metadata.name);
    const blocker = await findVeto(step, names);
    return blocker ? { blocker } : { done: present };
  });
}

export async function awaitUpgradeable(step: Step, { csvs }: { csvs: readonly Ref[] }): Promise<Outcome> {
  await whenUpgradeable(step, csvs);
  return { outcome: 'the operator no longer objects' };
}

/** Refuses a reinstall that would lack a right once it has deleted the Subscription. */
export async function expectReinstallable(
  step: Step,
  csvs: readonly string[],
  { isConverted }: { isConverted: boolean },
): Promise<void> {
  const { namespace } = step.operation;
  const right = {
    namespace,
    verb: 'patch',
    group: ClusterServiceVersion.group,
    resource: ClusterServiceVersion.plural,
  };
  const [, mayDetach] = await Promise.all([findVeto(step, csvs), !isConverted || step.kube.reviews.may(right)]);
  if (mayDetach) return;
  throw new PawlError(
    'FORBIDDEN',
    `to keep conversion on while it deletes ${csvs.join(' and ')}, pawl must patch clusterserviceversions in namespace ${namespace}, and may not`,
    { nextStep: 'Grant that right' },
  );
}

/** Makes OLM leave the conversion of `crds` alone when these CSVs are deleted. */
export async function detachConversion(
  step: Step,
  csvs: readonly ClusterServiceVersion[],
  crds: readonly string[],
): Promise<void> {
  for (const csv of csvs) {
    const patch = detachment(csv, crds);
    if (!patch) continue;
    await step.confirm();
    await step.kube.resource(ClusterServiceVersion, step.namespace).patch(csv.metadata.name, patch);
  }
}

/**
 * For CSVs that go for good: throws if a CRD that stays has objects that need their webhook. Returns the CRDs whose
 * conversion OLM must leave on. A rollback (`keepsObjects`) has been asked for, and so leaves it on in place of refusing.
 */
export async function checkConversion(
  step: Step,
  csvs: readonly ClusterServiceVersion[],
  {
    going = [],
    allowDataLoss = [],
    keepsObjects = false,
  }: { going?: readonly string[]; allowDataLoss?: readonly string[]; keepsObjects?: boolean },
): Promise<string[]> {
  const detached: string[] = [];
  for (const name of new Set(csvs.flatMap(convertedBy).filter((crd) => !going.includes(crd)))) {
    const isAllowed = allowDataLoss.includes(name);
    const harm = `removing the operator would turn off the conversion of ${name}, which stays`;
    const crd = await step.kube
      .resource(CustomResourceDefinition)
      .get(name)
      .catch((error: unknown) => {
        if (!hasStatus(error, 403)) throw error;
        if (isAllowed) return undefined;
        throw new PawlError('FORBIDDEN', `${harm}, and pawl may not look whether it has objects`, {
          object: `customresourcedefinition/${name}`,
          nextStep: `Let pawl read that CRD and its objects, or ${consentFor({ metadata: { name } })}`,
        });
      });
    if (!crd || !hasWebhook(crd)) continue;
    if (
      active(await otherCsvs(step, csvs))
        .flatMap(convertedBy)
        .includes(name)
    )
      detached.push(name);
    else if (isAllowed) continue;
    else if (!keepsObjects) await expectNoObjects(step, crd, harm, { nextStep: 'Delete the objects first' });
    else if ((await countObjects(step, crd)) !== 0) detached.push(name);
  }
  return detached;
}
