import { pullImage } from '../../clients/registry/pull.ts';
import type { Access } from '../../clients/registry/repository.ts';
import { type BundleSummary, expectBundleLabels, readBundle } from '../../olm/bundle.ts';
import { type Catalog, renderCatalog } from '../../olm/catalog.ts';
import type { Step } from '../step.ts';

export interface BundleSource extends Access {
  readonly image: string;
}

/** Manifests stay out of history, so a later step pulls them again by digest unless this worker still has them. */
const recent = new Map<string, Catalog>();
const KEPT_CATALOGS = 8;

export async function pullCatalog({ image, ...access }: BundleSource): Promise<Catalog> {
  const known = recent.get(image);
  if (known) return known;
  const { pinned, files } = await pullImage(image, access, (labels) => expectBundleLabels(image, labels));
  const catalog = renderCatalog(readBundle(pinned, files));
  recent.set(pinned, catalog);
  for (const oldest of recent.keys().take(Math.max(0, recent.size - KEPT_CATALOGS))) recent.delete(oldest);
  return catalog;
}

export async function loadBundle(
  _step: Step,
  source: BundleSource,
): Promise<{ bundle: BundleSummary; outcome: string }> {
  const { bundle } = await pullCatalog(source);
  return { bundle, outcome: `${bundle.csv} from ${bundle.image}` };
}
