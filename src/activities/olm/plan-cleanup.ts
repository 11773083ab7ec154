import { CustomResourceDefinition } from '../../clients/kube/apis/apiextensions-v1.ts';
import { ClusterServiceVersion, InstallPlan } from '../../clients/kube/apis/operators-v1alpha1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { refOf } from '../../clients/kube/status.ts';
import { convertedBy } from '../../olm/conversion.ts';
import { findInstalled, type Installed, type Ref, refTo } from '../../olm/installed.ts';
import { indexSourceName, MANAGED_BY, OPERATOR_GROUP } from '../../olm/names.ts';
import { type Component, distinct, orphansOn } from '../../olm/orphans.ts';
import {
  disposableGroup,
  installedDependencies,
  isAbout,
  likelyPackages,
  otherUserOf,
  ownedCrds,
  subscribersOf,
} from '../../olm/removal.ts';
import { type CleanupPlan, outlineCleanup } from '../../operations/cleanup.ts';
import { messageOf, PawlError } from '../../operations/failure.ts';
import { expectNamespace } from '../../services/namespace.ts';
import type { Step } from '../step.ts';
import { countObjects } from './crds.ts';
import { ORIGINALS, readGroups, readInventory } from './inventory.ts';
import { componentsOf, predictLeftovers } from './leftovers.ts';
import { findServers } from './prune.ts';
import { checkConversion } from './replacement.ts';
import { expectUnsuperseded, type Since } from './survey.ts';

/** What the steps of a cleanup delete. */
export interface Removal {
  readonly package: string;
  readonly subscription?: Ref;
  readonly csvs: readonly Ref[];
  readonly crds: readonly Ref[];
  readonly catalogs: readonly string[];
  /** An index that dependencies still draw on, and that must not go with its owner. */
  readonly keptIndex?: string;
  readonly group?: Ref;
  /** What OLM made for the package anywhere in the cluster. Most of it goes with the CSV. */
  readonly clusterObjects: readonly Component[];
  /** The CSVs that a reinstall has deleted, whose Deployments and roles may be left. */
  readonly orphansOf?: readonly string[];
  readonly keepsObjects?: boolean;
  readonly allowDataLoss?: readonly string[];
  readonly left: readonly string[];
}

/** True keeps all CRDs, a list those that it names. */
export interface Keep {
  readonly crds: true | readonly string[];
  readonly group: boolean;
  readonly catalogs: readonly string[];
  /** Set by a rollback, whose request asked for nobody's objects to be deleted. */
  readonly objects?: boolean;
  /** Those of `crds` that the failed install has changed. */
  readonly changed?: readonly string[];
}

const RUNNING_PLAN_PATIENCE_MS = 15_000;

export async function planCleanup(
  step: Step,
  {
    package: name,
    keep,
    allowDataLoss = [],
    since,
  }: { package: string; keep: Keep; allowDataLoss?: readonly string[]; since?: Since },
): Promise<{ plan: CleanupPlan; outline: string[]; removal: Removal }> {
  await expectUnsuperseded(step, since);
  await expectNamespace(step);
  const { groups } = await readGroups(step);
  const plans = await settledPlans(step, name);
  const inventory = await readInventory(step);
  const installed = findInstalled(inventory, name);
  const { subscription, csvs } = installed;
  const left = installedDependencies(inventory, installed).map(
    (csv) => `clusterserviceversion/${csv}: a dependency, which others may use`,
  );
  if (installed.fromElsewhere) left.push(`catalogsource/${subscription?.spec.source}: an ordinary catalog`);

  const index = inventory.catalogs.find(
    ({ metadata }) => metadata.name === indexSourceName(name) && metadata.labels[MANAGED_BY] === 'pawl',
  );
  const catalogs = [index, installed.catalog].flatMap((catalog) => {
    if (!catalog || keep.catalogs.includes(catalog.metadata.name)) return [];
    const subscribers = subscribersOf(inventory, catalog.metadata.name, name);
    if (subscribers.length > 0) left.push(`${refOf(catalog)}: the catalog of ${subscribers.join(', ')}`);
    return subscribers.length > 0 ? [] : [catalog];
  });
  // Without a CatalogSource, nothing else would remove the server of an install that got no further.
  const servers = installed.catalog ? [] : await findServers(step, name);
  // A reinstall that was cut short has left its operator running without a CSV. A rollback must not remove that one.
  const orphans = orphansOn(installed.catalog);
  const orphansOf = keep.objects ? [] : orphans.csvs;
  const owned = csvs.length > 0 || keep.objects ? ownedCrds(installed) : orphans.crds;
  const crds = await disposableCrds(step, { owned, csvs }, keep, left).catch((error: unknown) =>
    Promise.reject(hasStatus(error, 403) && !keep.objects ? denied(messageOf(error), keep) : error),
  );

  const objects = [subscription, ...crds, ...csvs, ...catalogs, ...servers].flatMap((object) => object ?? []);
  const group = objects.length > 0 && !keep.group ? disposableGroup(inventory, name, groups) : undefined;
  const counts = await Promise.all(
    crds.map(async (crd) => ({ name: crd.metadata.name, objects: (await countObjects(step, crd)) ?? -1 })),
  );
  await expectRights(step, { crds, group }, keep);
  const going = crds.map(({ metadata }) => metadata.name);
  const mistaken = keep.objects ? undefined : going.find((crd) => allowDataLoss.includes(crd));
  if (mistaken) {
    throw new PawlError(
      'UNSAFE',
      `the consent to data loss is for a CRD that stays, but ${mistaken} would be deleted with its objects`,
      {
        object: `customresourcedefinition/${mistaken}`,
        nextStep: 'Keep the CRDs, or give no such consent',
      },
    );
  }
  await checkConversion(step, csvs, { going, allowDataLoss, keepsObjects: keep.objects });
  const ours = groups.find(({ metadata }) => metadata.name === OPERATOR_GROUP);
  if (ours && !group && objects.length > 0) {
    const why = !keep.group ? 'another operator needs it' : keep.objects ? 'it was there before' : 'kept on request';
    left.push(`${refOf(ours)}: ${why}`);
  }

  const removal = {
    package: name,
    subscription: subscription && refTo(subscription),
    csvs: csvs.map(refTo),
    crds: crds.map(refTo),
    catalogs: catalogs.map(({ metadata }) => metadata.name),
    keptIndex: index && !catalogs.includes(index) ? index.metadata.name : undefined,
    group: group && refTo(group),
    clusterObjects:
      subscription || installed.catalog || csvs.length > 0
        ? distinct([...orphans.objects, ...(await componentsOf(step, name, csvs, plans))])
        : [],
    orphansOf,
    keepsObjects: keep.objects,
    allowDataLoss,
    left,
  };
  const deleted = [...objects, ...(group ? [group] : [])].map(refOf);
  // A real cleanup looks afterwards, and so need not predict.
  const ownerless = step.given.includes('dryRun')
    ? await predictLeftovers(step, removal.clusterObjects, [...deleted, ...left])
    : [];
  const warnings = counts
    .filter((crd) => crd.objects !== 0)
    .map((crd) =>
      crd.objects === 1
        ? `1 custom resource goes with the CRD ${crd.name}`
        : `${crd.objects < 0 ? 'an unknown number of' : crd.objects} custom resources, in all namespaces, go with the CRD ${crd.name}`,
    );
  const plan = {
    package: name,
    objects: deleted,
    crds: counts,
    left: [...left, ...ownerless],
    warnings: objects.length > 0 ? warnings : likelyPackages(inventory, name),
  };
  return { plan, outline: outlineCleanup(plan), removal };
}

/** A plan that is still running would create the CSV or a CRD again behind our back. */
function settledPlans(step: Step, name: string): Promise<InstallPlan[]> {
  return step.waitFor<InstallPlan[]>(async () => {
    const plans = (await step.kube.resource(InstallPlan, step.namespace).list()).items.filter((plan) =>
      isAbout(plan, name),
    );
    const running = plans.find(({ spec, status }) => spec.approved && !['Complete', 'Failed'].includes(status.phase));
    if (!running || step.spentMs > RUNNING_PLAN_PATIENCE_MS) return { done: plans };
    return {
      blocker: {
        reason: 'InstallPlanRunning',
        message: 'OLM is still applying the InstallPlan',
        object: refOf(running),
      },
    };
  });
}

/** Adds to `left` those that must stay. */
async function disposableCrds(
  step: Step,
  { owned, csvs }: { owned: readonly string[]; csvs: Installed['csvs'] },
  keep: Keep,
  left: string[],
): Promise<CustomResourceDefinition[]> {
  const disposable: CustomResourceDefinition[] = [];
  for (const name of owned) {
    const stay = (why: string) => left.push(`customresourcedefinition/${name}: ${why}`);
    if (keep.crds === true) stay('kept on request');
    else if (keep.crds.includes(name))
      stay(`it was there before${keep.changed?.includes(name) ? ', and stays as the bundle made it' : ''}`);
    else {
      const crd = await step.kube.resource(CustomResourceDefinition).get(name);
      const need = crd && (await needFor(step, crd, csvs, { keepsObjects: keep.objects }));
      if (need) stay(need);
      else if (crd) disposable.push(crd);
    }
  }
  return disposable;
}

/** Why the CRD must stay when the CSVs in `own` go, if it must. */
export async function needFor(
  step: Step,
  crd: CustomResourceDefinition,
  own: readonly ClusterServiceVersion[],
  { keepsObjects }: Pick<Removal, 'keepsObjects'>,
): Promise<string | undefined> {
  const { items: everywhere } = await step.kube.resource(ClusterServiceVersion).list(ORIGINALS);
  const user = otherUserOf(crd.metadata.name, everywhere, own);
  if (user) return `${user.metadata.name} in namespace ${user.metadata.namespace} uses it too`;
  const objects = keepsObjects ? await countObjects(step, crd) : 0;
  if (objects === 0) return undefined;
  const isConverted = own.flatMap(convertedBy).includes(crd.metadata.name);
  const why = objects === undefined ? 'it may have objects, which pawl cannot list' : 'it has objects';
  return isConverted ? `${why}, and requests that need its conversion webhook fail until the operator is back` : why;
}

/** A cleanup that is refused halfway would leave an operator without its Subscription. */
async function expectRights(
  { kube, operation }: Step,
  { crds, group }: { crds: readonly KubeObject[]; group?: KubeObject },
  keep: Keep,
): Promise<void> {
  for (const object of keep.objects ? [] : [...crds, ...(group ? [group] : [])]) {
    const { group: apiGroup, plural, scope } = kube.scheme.kindOf(object);
    const namespace = scope === 'Cluster' ? '' : operation.namespace;
    if (
      !(await kube.reviews.may({
        namespace,
        verb: 'delete',
        group: apiGroup,
        resource: plural,
        name: object.metadata.name,
      }))
    )
      throw denied(`pawl may not delete ${refOf(object)}`, keep);
  }
}

function denied(message: string, keep: Keep): PawlError {
  const keeping =
    keep.crds === true || keep.group
      ? 'keep both the CRDs and the OperatorGroup'
      : 'keep the CRDs and the OperatorGroup with --delete-all=false';
  return new PawlError('FORBIDDEN', message, { nextStep: `Ask for that right, or ${keeping}` });
}
