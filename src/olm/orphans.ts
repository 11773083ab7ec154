// A reinstall deletes the CSVs and plans that tell what belongs to a package, so it first notes that on the CatalogSource.
import * as z from 'zod';
import type { CatalogSource } from '../clients/kube/apis/operators-v1alpha1.ts';
import { ORPHANS_ANNOTATION } from './names.ts';
import { decode } from './properties.ts';

/** By default it is a kind of RBAC, and in the operation's namespace if the kind has one. */
const Component = z.object({
  kind: z.string(),
  name: z.string(),
  apiVersion: z.string().optional(),
  namespace: z.string().optional(),
});

/** This is a stored format. `csvs` and `crds` are those of the last reinstall, and `objects` those of all. */
const Orphans = z.object({ csvs: z.array(z.string()), crds: z.array(z.string()), objects: z.array(Component) });

/** An object that OLM has made for a package. */
export type Component = z.output<typeof Component>;
export type Orphans = z.output<typeof Orphans>;

export function orphansOn(source: CatalogSource | undefined): Orphans {
  return decode(Orphans, source?.metadata.annotations[ORPHANS_ANNOTATION]) ?? { csvs: [], crds: [], objects: [] };
}

export function keyOf({ kind, name }: Component): string {
  return `${kind}/${name}`;
}

export function distinct(components: readonly Component[]): Component[] {
  return [...new Map(components.map((each) => [keyOf(each), each])).values()];
}
