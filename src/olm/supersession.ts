// An operation that was held or killed gave up its lock, so a later one may have changed what it was working on.
import type { CatalogSpec, Pointer } from './catalog.ts';
import type { InstallStrategy } from './install-strategy.ts';
import { findInstalled, type Inventory, type Ref } from './installed.ts';
import { DIGEST_ANNOTATION } from './names.ts';
import { Refusal } from './refusal.ts';

/** What an install or upgrade has seen or made of its package. */
export interface Expected {
  readonly package: string;
  readonly catalog: string;
  readonly hasCatalog: boolean;
  readonly hasSubscription: boolean;
  /** What the catalog may serve. Null stands for one that pawl has not written to. */
  readonly digests: readonly (string | null)[];
}

/** `isServed` says that the operation has pointed the catalog at its bundle. */
export function expectedBy(
  {
    catalog,
    approach,
    before,
  }: { catalog: CatalogSpec; approach: InstallStrategy; before: { catalogs: readonly string[]; pointer?: Pointer } },
  isServed: boolean,
): Expected {
  const { name, bundle } = catalog;
  return {
    package: bundle.package,
    catalog: name,
    hasCatalog: isServed || before.catalogs.includes(name),
    hasSubscription: approach.kind === 'upgrade',
    digests: [bundle.digest, ...(isServed ? [] : [before.pointer?.annotations[DIGEST_ANNOTATION] ?? null])],
  };
}

/** What someone else has done to the package since, if anything. */
export function changeSince(expected: Expected, inventory: Inventory): string | undefined {
  const source = inventory.catalogs.find(({ metadata }) => metadata.name === expected.catalog);
  const { subscription } = findInstalled(inventory, expected.package);
  if ((expected.hasCatalog && !source) || (expected.hasSubscription && !subscription))
    return `${expected.package} was removed after the operation began`;
  if (source && !expected.digests.includes(source.metadata.annotations[DIGEST_ANNOTATION] ?? null))
    return `another bundle of ${expected.package} was installed after the operation began`;
  return undefined;
}

/** For a cleanup that planned to delete `planned`. */
export function resubscription(
  packageName: string,
  planned: Ref | undefined,
  inventory: Inventory,
): string | undefined {
  const { subscription } = findInstalled(inventory, packageName);
  return subscription && subscription.metadata.uid !== planned?.uid
    ? `${packageName} was subscribed to again after the operation began`
    : undefined;
}

export function expectUnchanged(change: string | undefined): void {
  if (change) throw new Refusal('SUPERSEDED', change, { nextStep: 'Run the command again if it is still wanted' });
}
