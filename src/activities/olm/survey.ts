// What an install or upgrade found before its first write, and whether that still stands.
import { Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import type { CatalogSpec, Pointer } from '../../olm/catalog.ts';
import type { Index } from '../../olm/index-image.ts';
import type { InstallStrategy } from '../../olm/install-strategy.ts';
import type { Ref } from '../../olm/installed.ts';
import { changeSince, expectedBy, expectUnchanged } from '../../olm/supersession.ts';
import type { Outcome } from '../../operations/protocol.ts';
import type { Step } from '../step.ts';
import { readInventory } from './inventory.ts';

/** What the steps will do, and what a rollback needs to know of the time before. */
export interface Survey {
  readonly catalog: CatalogSpec;
  readonly approach: InstallStrategy;
  readonly index?: Index;
  /** The installed operator says Upgradeable=False. */
  readonly isVetoed?: boolean;
  /** Those of the bundle's CRDs that are new, or differ from the cluster's. */
  readonly changedCrds?: readonly string[];
  /** The version to return to. */
  readonly previous?: { readonly csv: Ref; readonly images: readonly string[] };
  readonly before: {
    readonly csvs: readonly Ref[];
    /** Those of the bundle's CRDs that exist. */
    readonly crds: readonly string[];
    readonly group: boolean;
    readonly catalogs: readonly string[];
    readonly pointer?: Pointer;
    readonly subscription?: Ref & { readonly spec: SubscriptionChange };
  };
}

export type SubscriptionChange = Partial<
  Pick<Subscription['spec'], 'source' | 'sourceNamespace' | 'installPlanApproval'>
>;

/** What an operation found, and whether it has since pointed the catalog at its bundle. */
export interface Since {
  readonly survey: Pick<Survey, 'catalog' | 'approach' | 'before'>;
  readonly isServed: boolean;
}

/** A rollback serves a catalog of its own, and may itself have deleted the Subscription. */
export async function expectUnsuperseded(step: Step, since: Since | undefined, serving?: CatalogSpec): Promise<void> {
  if (!since) return;
  const expected = expectedBy(since.survey, since.isServed);
  const restoring = serving?.saved && { hasSubscription: false, digests: [...expected.digests, serving.bundle.digest] };
  expectUnchanged(changeSince({ ...expected, ...restoring }, await readInventory(step)));
}

/** After a hold: throws if someone has removed or replaced the package meanwhile. */
export async function checkPackage(
  step: Step,
  { since, serving, needsManual }: { since: Since; serving?: CatalogSpec; needsManual: boolean },
): Promise<Outcome> {
  await expectUnsuperseded(step, since, serving);
  const { subscription: name } = since.survey.approach;
  const present = needsManual ? await step.kube.resource(Subscription, step.namespace).get(name) : undefined;
  // OLM would then install the bundle with nobody reviewing its plan.
  if (present && present.spec.installPlanApproval !== 'Manual')
    expectUnchanged(`someone has made the Subscription ${name} Automatic since the operation began`);
  return {};
}
