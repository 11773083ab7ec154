import { CustomResourceDefinition } from '../../clients/kube/apis/apiextensions-v1.ts';
import {
  CatalogSource,
  ClusterServiceVersion,
  InstallPlan,
  Subscription,
} from '../../clients/kube/apis/operators-v1alpha1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { isTerminating } from '../../clients/kube/status.ts';
import { convertedBy } from '../../olm/conversion.ts';
import { findInstalled, type Ref, refTo } from '../../olm/installed.ts';
import { CONFIG_ANNOTATION, ORPHANS_ANNOTATION } from '../../olm/names.ts';
import { distinct, type Orphans, orphansOn } from '../../olm/orphans.ts';
import { csvsOf } from '../../olm/plan-review.ts';
import { disposableGroup, isAbout, ownedCrds } from '../../olm/removal.ts';
import { expectUnchanged, resubscription } from '../../olm/supersession.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { deleteIfSame, deleteRemaining, lingering } from '../delete.ts';
import type { Look, Step } from '../step.ts';
import { readGroups, readInventory } from './inventory.ts';
import { componentsInPlans } from './leftovers.ts';
import { needFor, type Removal } from './plan-cleanup.ts';
import { removeOrphans, removeServers } from './prune.ts';
import { checkConversion, detachConversion, whenUpgradeable } from './replacement.ts';

/**
 * With `stashIn`, its config is kept on that CatalogSource for the next Subscription. It may hold secrets, so not in
 * history. The operators of the CSVs in `replacing` must allow their replacement first.
 */
export async function deleteSubscription(
  step: Step,
  args: { subscription: Ref; package: string; stashIn?: string; replacing?: readonly Ref[] },
): Promise<{ outcome: string }> {
  const { kube, namespace } = step;
  const csvs = await whenUpgradeable(step, args.replacing ?? []);
  const subscriptions = kube.resource(Subscription, namespace);
  const present = await subscriptions.get(args.subscription.name);
  if (args.stashIn && present?.metadata.uid === args.subscription.uid) await stash(step, args.stashIn, present, csvs);
  await untilGone(step, () => deleteRemaining(step, subscriptions, [args.subscription]));

  // A plan outlives the Subscription if neighbours own it too. One that is installing theirs is left to finish.
  const plans = kube.resource(InstallPlan, namespace);
  // For a late attempt, the plans may be those of the Subscription that has followed.
  const isFollowed = (await subscriptions.list()).items.some(({ spec }) => spec.name === args.package);
  for (const plan of isFollowed ? [] : (await plans.list()).items.filter((each) => isAbout(each, args.package))) {
    const isShared = plan.metadata.ownerReferences.some(({ uid }) => uid !== args.subscription.uid);
    const isOpen = !plan.spec.approved || (plan.status.phase === 'Installing' && csvsOf(plan).length === 1);
    if (isShared && isOpen) await deleteIfSame(step, plans, plan.metadata);
  }
  return { outcome: `deleted ${args.subscription.name}` };
}

/** After a hold: throws if the package has another Subscription than the one that was to be deleted. */
export async function checkSubscription(step: Step, args: Pick<Removal, 'package' | 'subscription'>): Promise<Outcome> {
  expectUnchanged(resubscription(args.package, args.subscription, await readInventory(step)));
  return {};
}

/** Keeps on the CatalogSource what would be lost with the Subscription and its plans. */
async function stash(
  step: Step,
  catalog: string,
  { spec }: Subscription,
  csvs: readonly ClusterServiceVersion[],
): Promise<void> {
  const { namespace } = step.operation;
  const sources = step.kube.resource(CatalogSource, namespace);
  const [source, plans] = await Promise.all([sources.get(catalog), step.kube.resource(InstallPlan, namespace).list()]);
  const earlier = orphansOn(source);
  const orphans: Orphans = {
    csvs: csvs.map(({ metadata }) => metadata.name),
    crds: ownedCrds({ csvs }),
    objects: distinct([...earlier.objects, ...componentsInPlans(csvs, plans.items)]),
  };
  const annotations = {
    [CONFIG_ANNOTATION]: spec.config ? JSON.stringify(spec.config) : null,
    [ORPHANS_ANNOTATION]: JSON.stringify(csvs.length > 0 ? orphans : earlier),
  };
  if (Object.entries(annotations).some(([key, value]) => (source?.metadata.annotations[key] ?? null) !== value))
    await sources.patch(catalog, { metadata: { annotations } });
}

type Going = Pick<Removal, 'package' | 'csvs' | 'crds' | 'orphansOf' | 'keepsObjects' | 'allowDataLoss'>;

/** Returns in `kept` those that have come to be needed since the plan, each with the reason. */
export async function deleteCRDs(step: Step, args: Going): Promise<{ outcome: string; kept: Record<string, string> }> {
  const resource = step.kube.resource(CustomResourceDefinition);
  const kept: Record<string, string> = {};
  await untilGone(step, async () => {
    const remaining: CustomResourceDefinition[] = [];
    for (const ref of args.crds.filter(({ name }) => !(name in kept))) {
      const crd = await resource.get(ref.name);
      if (crd?.metadata.uid !== ref.uid) continue;
      const need = isTerminating(crd) ? undefined : await needFor(step, crd, await ownCsvs(step, args), args);
      if (need) kept[ref.name] = need;
      else remaining.push(...(await deleteRemaining(step, resource, [ref])));
    }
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
  const fates = args.crds.map(({ name }) => (name in kept ? `kept ${name}, as ${kept[name]}` : `deleted ${name}`));
  return { outcome: fates.join(', '), kept };
}

/** Also those of the package that appeared after the plan. */
export async function deleteCSVs(step: Step, args: Going): Promise<Outcome> {
  const resource = step.kube.resource(ClusterServiceVersion, step.namespace);
  await untilGone(step, async () => {
    const csvs = await ownCsvs(step, args);
    const standing = csvs.filter((csv) => !isTerminating(csv));
    await detachConversion(step, standing, await checkConversion(step, standing, args));
    return deleteRemaining(step, resource, csvs.map(refTo));
  });
  await removeOrphans(step, args.orphansOf ?? []);
  return args.csvs.length > 0 ? { outcome: `deleted ${args.csvs.map(({ name }) => name).join(', ')}` } : {};
}

/** The CSVs that a cleanup removes, once it has deleted the Subscription. Throws if someone has subscribed again. */
async function ownCsvs(step: Step, { package: name, csvs }: Going): Promise<ClusterServiceVersion[]> {
  const inventory = await readInventory(step);
  expectUnchanged(resubscription(name, undefined, inventory));
  const late = findInstalled(inventory, name).csvs;
  return inventory.csvs.filter((csv) => late.includes(csv) || csvs.some(({ uid }) => uid === csv.metadata.uid));
}

/** Deleting a CSV in the usual way would take the running operator with it. The newest goes first, so that none is left to replace. */
export async function orphanCSVs(step: Step, { csvs }: { csvs: readonly Ref[] }): Promise<{ outcome: string }> {
  const resource = step.kube.resource(ClusterServiceVersion, step.namespace);
  const present = await whenUpgradeable(step, csvs);
  // All are detached before the first goes, as OLM may delete a replaced one by itself.
  await detachConversion(step, present, present.flatMap(convertedBy));
  await untilGone(step, () => deleteRemaining(step, resource, csvs.toReversed(), true));
  return { outcome: `deleted ${csvs.map(({ name }) => name).join(', ')}` };
}

export async function deleteCatalogs(
  step: Step,
  args: Pick<Removal, 'package' | 'catalogs' | 'keptIndex'>,
): Promise<Outcome> {
  const sources = step.kube.resource(CatalogSource, step.namespace);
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
): Promise<{ outcome: string; isKept?: boolean }> {
  const { kind, groups } = await readGroups(step);
  if (!groups.some(({ metadata }) => metadata.uid === args.group.uid)) return { outcome: `deleted ${args.group.name}` };
  if (!disposableGroup(await readInventory(step), args.package, groups))
    return { outcome: `kept ${args.group.name}, which another operator now needs`, isKept: true };
  await deleteIfSame(step, step.kube.resource(kind, step.namespace), args.group);
  return { outcome: `deleted ${args.group.name}` };
}

function untilGone(step: Step, remaining: () => Promise<readonly KubeObject[]>): Promise<void> {
  return step.waitFor(async (): Promise<Look<void>> => {
    let [first] = await remaining();
    // Most objects are gone by the time that the delete returns.
    if (first && !isTerminating(first)) [first] = await remaining();
    return first ? { blocker: lingering(first) } : { done: undefined };
  });
}
