import { CustomResourceDefinition } from '../../clients/kube/apis/apiextensions-v1.ts';
import {
  CatalogSource,
  ClusterServiceVersion,
  InstallPlan,
  Subscription,
} from '../../clients/kube/apis/operators-v1alpha1.ts';
import { ClusterRole, ClusterRoleBinding } from '../../clients/kube/apis/rbac-v1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { isTerminating, refOf } from '../../clients/kube/status.ts';
import { findInstalled, type Ref, refTo } from '../../olm/installed.ts';
import { CONFIG_ANNOTATION } from '../../olm/names.ts';
import { csvsOf } from '../../olm/plan-review.ts';
import { disposableGroup, isAbout } from '../../olm/removal.ts';
import type { Outcome } from '../../operation/protocol.ts';
import type { Look, Step } from '../step.ts';
import { readGroups, readInventory } from './inventory.ts';
import type { Removal } from './plan-cleanup.ts';
import { removeServers } from './prune.ts';
import { deleteIfSame, deleteRemaining, lingering } from '../delete.ts';

/** With `stashIn`, its config is kept on that CatalogSource for the next Subscription. It may hold secrets, so not in history. */
export async function deleteSubscription(
  step: Step,
  args: { subscription: Ref; package: string; stashIn?: string },
): Promise<{ outcome: string }> {
  const {
    kube,
    operation: { namespace },
  } = step;
  const subscriptions = kube.resource(Subscription, namespace);
  const present = await subscriptions.get(args.subscription.name);
  if (args.stashIn && present?.metadata.uid === args.subscription.uid && present.spec.config) {
    await kube
      .resource(CatalogSource, namespace)
      .patch(args.stashIn, { metadata: { annotations: { [CONFIG_ANNOTATION]: JSON.stringify(present.spec.config) } } });
  }
  await untilGone(step, () => deleteRemaining(step, subscriptions, [args.subscription]));

  // A plan outlives the Subscription if neighbours own it too. One that is installing theirs is left to finish.
  const plans = kube.resource(InstallPlan, namespace);
  // After a hold, the plans may be those of the Subscription that has followed.
  const isFollowed = (await subscriptions.list()).items.some(({ spec }) => spec.name === args.package);
  for (const plan of isFollowed ? [] : (await plans.list()).items.filter((each) => isAbout(each, args.package))) {
    const isShared = plan.metadata.ownerReferences.some(({ uid }) => uid !== args.subscription.uid);
    const isOpen = !plan.spec.approved || (plan.status.phase === 'Installing' && csvsOf(plan).length === 1);
    if (isShared && isOpen) await deleteIfSame(step, plans, plan.metadata);
  }
  return { outcome: `deleted ${args.subscription.name}` };
}

export async function deleteCRDs(step: Step, { crds }: { crds: readonly Ref[] }): Promise<{ outcome: string }> {
  await untilGone(step, async () => {
    const remaining = await deleteRemaining(step, step.kube.resource(CustomResourceDefinition), crds);
    for (const crd of remaining.filter(isTerminating)) {
      // Its own finalizer only says that it still has objects.
      const { items } = await step.kube
        .customResources(crd)
        .sample(20)
        .catch(() => ({ items: [] }));
      const held = items.find((object) => isTerminating(object) && object.metadata.finalizers.length > 0);
      if (held) return [held];
    }
    return remaining;
  });
  return { outcome: `deleted ${crds.map(({ name }) => name).join(', ')}` };
}

/** Also those of the package that appeared after the plan. */
export async function deleteCSVs(step: Step, args: { package: string; csvs: readonly Ref[] }): Promise<Outcome> {
  const csvs = step.kube.resource(ClusterServiceVersion, step.operation.namespace);
  await untilGone(step, async () => {
    const late = findInstalled(await readInventory(step), args.package)
      .csvs.map(refTo)
      .filter(({ uid }) => !args.csvs.some((csv) => csv.uid === uid));
    return deleteRemaining(step, csvs, [...args.csvs, ...late]);
  });
  return args.csvs.length > 0 ? { outcome: `deleted ${args.csvs.map(({ name }) => name).join(', ')}` } : {};
}

/** Deleting a CSV in the usual way would take the running operator with it. The newest goes first, so that none is left to replace. */
export async function orphanCSVs(step: Step, { csvs }: { csvs: readonly Ref[] }): Promise<{ outcome: string }> {
  const resource = step.kube.resource(ClusterServiceVersion, step.operation.namespace);
  await untilGone(step, () => deleteRemaining(step, resource, csvs.toReversed(), true));
  return { outcome: `deleted ${csvs.map(({ name }) => name).join(', ')}` };
}

export async function deleteCatalogs(
  step: Step,
  args: Pick<Removal, 'package' | 'catalogs' | 'keptIndex'>,
): Promise<Outcome> {
  const sources = step.kube.resource(CatalogSource, step.operation.namespace);
  const kept = args.keptIndex === undefined ? undefined : await sources.get(args.keptIndex);
  if (kept?.metadata.ownerReferences.length)
    await sources.patch(kept.metadata.name, { metadata: { ownerReferences: null } });

  // A server that has an owner goes with that, or is in use.
  await removeServers(step, args.package, ({ metadata }) => metadata.ownerReferences.length === 0);
  const present = await Promise.all(args.catalogs.map((name) => sources.get(name)));
  await untilGone(step, () =>
    deleteRemaining(
      step,
      sources,
      present.flatMap((source) => (source ? [refTo(source)] : [])),
    ),
  );
  return args.catalogs.length > 0 ? { outcome: `deleted ${args.catalogs.join(', ')}` } : {};
}

export async function deleteOperatorGroup(
  step: Step,
  args: { package: string; group: Ref },
): Promise<{ outcome: string }> {
  const { kind, groups } = await readGroups(step);
  if (!groups.some(({ metadata }) => metadata.uid === args.group.uid)) return { outcome: `deleted ${args.group.name}` };
  if (!disposableGroup(await readInventory(step), args.package, groups))
    return { outcome: `kept ${args.group.name}, which another operator now needs` };
  await deleteIfSame(step, step.kube.resource(kind, step.operation.namespace), args.group);
  return { outcome: `deleted ${args.group.name}` };
}

/** OLM removes the roles that it made from the CSV, but not those that the bundle itself holds. */
export async function findLeftovers(
  { kube }: Step,
  { clusterObjects }: Pick<Removal, 'clusterObjects'>,
): Promise<Outcome & { left: string[] }> {
  const found = await Promise.all(
    clusterObjects.map(({ kind, name }) =>
      kube
        .resource(kind === 'ClusterRole' ? ClusterRole : ClusterRoleBinding)
        .get(name)
        .catch(() => undefined),
    ),
  );
  return {
    left: [...new Set(found.flatMap((object) => (object ? [`${refOf(object)}: shared across the cluster`] : [])))],
  };
}

function untilGone(step: Step, remaining: () => Promise<readonly KubeObject[]>): Promise<void> {
  return step.waitFor(async (): Promise<Look<void>> => {
    let [first] = await remaining();
    // Most objects are gone by the time that the delete returns.
    if (first && !isTerminating(first)) [first] = await remaining();
    return first ? { blocker: lingering(first) } : { done: undefined };
  });
}
