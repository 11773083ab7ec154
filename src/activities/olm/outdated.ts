// Whether an operation that a command is about to join would still carry out that command.
import { readDirectory } from '../../clients/registry/directory.ts';
import { withImage } from '../../clients/registry/image.ts';
import { findInstalled, isFrom } from '../../olm/installed.ts';
import { changeSince, expectedBy, resubscription } from '../../olm/supersession.ts';
import { isDirectory } from '../../operations/run-bundle.ts';
import type { Place } from '../cluster-identity.ts';
import type { StepArgs, StepName, StepResult } from '../index.ts';
import { resolveAccess } from './access.ts';
import { readInventory } from './inventory.ts';

/** What an operation's history says of it. Of a step that ran several times, it has the last run. */
export interface Course {
  readonly state: 'open' | 'succeeded' | 'failed';
  readonly begun: { readonly [Name in StepName]?: StepArgs<Name> };
  readonly done: { readonly [Name in StepName]?: StepResult<Name> };
}

export async function whyInstallIsOutdated(place: Place, { state, begun, done }: Course): Promise<string | undefined> {
  if (!begun.loadBundle || !done.loadBundle) return undefined;
  const { image, indexImage, access: refs } = begun.loadBundle;
  const { bundle, index } = done.loadBundle;
  const access = await resolveAccess(place, refs);
  // A reference by digest cannot move, and so needs no registry.
  const digestOf = async (source: string) =>
    isDirectory(source)
      ? (await readDirectory(source, ['manifests', 'metadata'])).digest
      : (source.split('@')[1] ?? withImage(source, access, async ({ digest }) => digest));
  if ((await digestOf(image)) !== bundle.digest) return `${image} has changed since the operation began`;
  if (indexImage && index && !index.image.endsWith(await digestOf(indexImage)))
    return `${indexImage} has changed since the operation began`;

  // A rollback removes what the operation made, and a failure is still the truth about it.
  if (state === 'failed' || begun.planCleanup || begun.surveyRollback || !begun.createCatalog || !done.preflight)
    return undefined;
  const inventory = await readInventory(place);
  if (state === 'open') {
    const change = changeSince(expectedBy(done.preflight.survey, done.createCatalog !== undefined), inventory);
    if (change || !done.getInstalledCSV) return change;
  }
  const isInstalled = findInstalled(inventory, bundle.package).csvs.some((csv) => isFrom(csv, bundle));
  return isInstalled ? undefined : `${bundle.csv} was removed or replaced after the operation installed it`;
}

export async function whyCleanupIsOutdated(place: Place, { state, done }: Course): Promise<string | undefined> {
  const removal = done.planCleanup?.removal;
  return removal && state !== 'failed'
    ? resubscription(removal.package, removal.subscription, await readInventory(place))
    : undefined;
}
