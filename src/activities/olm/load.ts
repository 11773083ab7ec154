import { readDirectory } from '../../clients/registry/directory.ts';
import { withImage } from '../../clients/registry/image.ts';
import type { Access } from '../../clients/registry/repository.ts';
import { type Bundle, type BundleSummary, expectBundleLabels, readBundle } from '../../olm/bundle.ts';
import { summarise } from '../../olm/catalog.ts';
import { classifyIndex, EMPTY_INDEX, type Index, isUnder } from '../../olm/index-image.ts';
import { PawlError } from '../../operations/failure.ts';
import { isDirectory } from '../../operations/run-bundle.ts';
import type { Step } from '../step.ts';
import { type AccessRefs, resolveAccess } from './access.ts';

/** By digest. Manifests stay out of history, so a later step pulls them again unless this worker still has them. */
const recentBundles = new Map<string, Bundle>();
const recentIndexes = new Map<string, Pick<Index, 'hasContent' | 'lacksOpm'>>();
const KEPT = 8;

export async function loadBundle(
  step: Step,
  { image, indexImage, access: refs }: { image: string; indexImage?: string; access: AccessRefs },
): Promise<{ bundle: BundleSummary; index?: Index; outcome: string }> {
  const access = await resolveAccess(step, refs);
  const [whole, index] = await Promise.all([
    fetchBundle(step, image, access),
    indexImage === undefined || indexImage === EMPTY_INDEX ? undefined : inspectIndex(indexImage, access),
  ]);
  const bundle = summarise(whole);
  if (!bundle.inline && !bundle.image) {
    throw new PawlError(
      'INVALID_BUNDLE',
      `${image} holds over 700 kB of manifests, which OLM can take only from an image`,
      {
        nextStep: 'Build and push the bundle, and name its image',
      },
    );
  }
  return { bundle, index, outcome: `${bundle.csv} from ${bundle.image || bundle.source}` };
}

/** The manifests of a bundle that `loadBundle` has read before. */
export async function reloadBundle(
  step: Step,
  { digest, image, source }: BundleSummary,
  refs: AccessRefs,
): Promise<Bundle> {
  const bundle =
    recentBundles.get(digest) ?? (await fetchBundle(step, image || source, await resolveAccess(step, refs)));
  if (bundle.digest === digest) return bundle;
  throw new PawlError('CONFLICT', `${source} has changed since the operation began`, {
    nextStep: 'Run the command again to install its new content',
  });
}

export async function fetchBundle(step: Step, source: string, access: Access): Promise<Bundle> {
  let bundle: Bundle;
  if (!isDirectory(source)) {
    bundle = await withImage(source, access, async ({ pinned, digest, labels, files }) => {
      expectBundleLabels(source, labels);
      return readBundle({ digest, image: pinned, source }, await files());
    });
  } else if (step.deps.lasting) {
    throw new PawlError('UNSUPPORTED', 'a worker reads no bundle directories', { nextStep: 'Name an image' });
  } else {
    const { files, digest } = await readDirectory(source, ['manifests', 'metadata']);
    bundle = readBundle({ digest, image: '', source }, files);
  }
  return remember(recentBundles, bundle.digest, bundle);
}

function inspectIndex(source: string, access: Access): Promise<Index> {
  return withImage(source, access, async ({ pinned, digest, labels, program, hasFile }) => {
    const { format, directory } = classifyIndex(labels);
    const isOpm = (path: string) => /(^|bin\/)opm$/.test(path);
    const found = recentIndexes.get(digest) ?? {
      hasContent: directory === undefined ? format === 'sqlite' : await hasFile((path) => isUnder(directory, path)),
      // Its layers may be large, so they are searched only if the image does not run opm itself.
      lacksOpm: format !== 'sqlite' && !isOpm(program) && !(await hasFile(isOpm)),
    };
    return { image: pinned, format, directory, ...remember(recentIndexes, digest, found) };
  });
}

function remember<T>(recent: Map<string, T>, digest: string, value: T): T {
  recent.set(digest, value);
  for (const oldest of recent.keys().take(Math.max(0, recent.size - KEPT))) recent.delete(oldest);
  return value;
}
