import { CustomResourceDefinition } from '../../clients/kube/apis/apiextensions-v1.ts';
import { ClusterServiceVersion, InstallPlan } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { KubeError } from '../../clients/kube/rest.ts';
import { refOf } from '../../clients/kube/status.ts';
import { findInstalled, type Installed, type Ref, refTo } from '../../olm/installed.ts';
import { indexSourceName, MANAGED_BY } from '../../olm/names.ts';
import {
  disposableGroup,
  installedDependencies,
  isAbout,
  otherUserOf,
  ownedCrds,
  subscribersOf,
} from '../../olm/removal.ts';
import type { CleanupPlan } from '../../operation/cleanup.ts';
import { expectNamespace } from '../namespace.ts';
import type { Step } from '../step.ts';
import { ORIGINALS, readGroups, readInventory } from './inventory.ts';
import { findServers } from './prune.ts';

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
  /** What the package's plans created across the cluster. OLM removes some of it. */
  readonly clusterObjects: readonly { kind: string; name: string }[];
  readonly left: readonly string[];
}

/** True keeps all CRDs, a list those that it names. */
interface Keep {
  readonly crds: true | readonly string[];
  readonly group: boolean;
  readonly catalogs: readonly string[];
}

const RUNNING_PLAN_PATIENCE_MS = 15_000;

export async function planCleanup(
  step: Step,
  { package: name, keep }: { package: string; keep: Keep },
): Promise<{ plan: CleanupPlan; removal: Removal }> {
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
  const crds = await disposableCrds(step, installed, keep.crds, left);

  const objects = [subscription, ...crds, ...csvs, ...catalogs, ...servers].flatMap((object) => object ?? []);
  const group = objects.length > 0 && !keep.group ? disposableGroup(inventory, name, groups) : undefined;
  const counts = await Promise.all(
    crds.map(async (crd) => ({ name: crd.metadata.name, objects: await countObjects(step, crd) })),
  );
  const steps = plans
    .flatMap(({ status }) => status.plan)
    .filter(({ resolving }) => csvs.some(({ metadata }) => metadata.name === resolving));
  const clusterObjects = steps
    .filter(({ resource }) => resource.kind.startsWith('ClusterRole'))
    .map(({ resource }) => ({ kind: resource.kind, name: resource.name }));

  const removal = {
    package: name,
    subscription: subscription && refTo(subscription),
    csvs: csvs.map(refTo),
    crds: crds.map(refTo),
    catalogs: catalogs.map(({ metadata }) => metadata.name),
    keptIndex: index && !catalogs.includes(index) ? index.metadata.name : undefined,
    group: group && refTo(group),
    clusterObjects,
    left,
  };
  const warnings = counts
    .filter((crd) => crd.objects !== 0)
    .map((crd) =>
      crd.objects === 1
        ? `1 custom resource goes with the CRD ${crd.name}`
        : `${crd.objects < 0 ? 'an unknown number of' : crd.objects} custom resources, in all namespaces, go with the CRD ${crd.name}`,
    );
  return {
    plan: { package: name, objects: [...objects, ...(group ? [group] : [])].map(refOf), crds: counts, left, warnings },
    removal,
  };
}

/** A plan that is still running would create the CSV or a CRD again behind our back. */
function settledPlans(step: Step, name: string): Promise<InstallPlan[]> {
  return step.waitFor<InstallPlan[]>(async () => {
    const plans = (await step.kube.resource(InstallPlan, step.operation.namespace).list()).items.filter((plan) =>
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
  { kube }: Step,
  installed: Installed,
  keep: Keep['crds'],
  left: string[],
): Promise<CustomResourceDefinition[]> {
  const owned = ownedCrds(installed);
  if (keep === true) left.push(...owned.map((name) => `customresourcedefinition/${name}: kept on request`));
  const names = owned.filter((name) => keep !== true && !keep.includes(name));
  if (names.length === 0) return [];

  const { items: everywhere } = await kube.resource(ClusterServiceVersion).list(ORIGINALS);
  const crds = await Promise.all(names.map((name) => kube.resource(CustomResourceDefinition).get(name)));
  return crds.flatMap((crd) => {
    const user = crd && otherUserOf(crd.metadata.name, everywhere, installed.csvs);
    if (crd && user)
      left.push(`${refOf(crd)}: ${user.metadata.name} in namespace ${user.metadata.namespace} uses it too`);
    return crd && !user ? [crd] : [];
  });
}

async function countObjects({ kube }: Step, crd: CustomResourceDefinition): Promise<number> {
  try {
    return (await kube.customResources(crd).sample(1)).total;
  } catch (error) {
    if (error instanceof KubeError && error.status !== 0) return -1;
    throw error;
  }
}
