// Whether an operation that a command is about to join would still carry out that command.
import { readDirectory } from '../../clients/registry/directory.ts';
import { withImage } from '../../clients/registry/image.ts';
import type { BundleSummary } from '../../olm/bundle.ts';
import type { Index } from '../../olm/index-image.ts';
import { findInstalled, isFrom } from '../../olm/installed.ts';
import { changeSince, expectedBy, resubscription } from '../../olm/supersession.ts';
import { isDirectory, type RunBundleRequest } from '../../operations/run-bundle.ts';
import type { Place } from '../cluster-identity.ts';
import type { Course } from '../load.ts';
import { resolveAccess } from './access.ts';
import { readInventory } from './inventory.ts';
import type { Removal } from './plan-cleanup.ts';
import type { Survey } from './survey.ts';

interface Done {
  readonly loadBundle?: { readonly bundle: BundleSummary; readonly index?: Index };
  readonly preflight?: { readonly survey: Survey };
  readonly planCleanup?: { readonly removal: Removal };
}

export async function whyInstallIsOutdated(
  place: Place,
  course: Course<RunBundleRequest>,
): Promise<string | undefined> {
  const { state, request, begun } = course;
  const done: Done = course.done;
  if (!done.loadBundle) return undefined;
  const { image, indexImage } = request;
  const { bundle, index } = done.loadBundle;
  const access = await resolveAccess(place, request);
  // A reference by digest cannot move, and so needs no registry.
  const digestOf = async (source: string) =>
    isDirectory(source)
      ? (await readDirectory(source, ['manifests', 'metadata'])).digest
      : (source.split('@')[1] ?? withImage(source, access, async ({ digest }) => digest));
  if ((await digestOf(image)) !== bundle.digest) return `${image} has changed since the operation began`;
  if (indexImage && index && !index.image.endsWith(await digestOf(indexImage)))
    return `${indexImage} has changed since the operation began`;

  // A rollback removes what the operation made, and a failure is still the truth about it.
  if (
    state === 'failed' ||
    begun.has('planCleanup') ||
    begun.has('surveyRollback') ||
    !begun.has('createCatalog') ||
    !done.preflight
  )
    return undefined;
  const inventory = await readInventory(place);
  if (state === 'open') {
    const change = changeSince(expectedBy(done.preflight.survey, 'createCatalog' in done), inventory);
    if (change || !('getInstalledCSV' in done)) return change;
  }
  const isInstalled = findInstalled(inventory, bundle.package).csvs.some((csv) => isFrom(csv, bundle));
  return isInstalled ? undefined : `${bundle.csv} was removed or replaced after the operation installed it`;
}

export async function whyCleanupIsOutdated(place: Place, { state, done }: Course): Promise<string | undefined> {
  const removal = (done as Done).planCleanup?.removal;
  return removal && state !== 'failed'
    ? resubscription(removal.package, removal.subscription, await readInventory(place))
    : undefined;
}
