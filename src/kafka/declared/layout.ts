import type { Ledger, Node } from './ledger.ts';
import type { Declaration } from './schema.ts';

/** What Kubernetes and the cloud have given to each Service, by its name. */
export type Assigned = ReadonlyMap<string, { readonly hosts: readonly string[]; readonly nodePort?: number }>;

/** The content of the ConfigMaps that these fields refer to. */
export type Files = Readonly<Partial<Record<'logging' | 'metricsConfig', string>>>;

/** Everything that a cluster's objects follow from. */
export interface Layout {
  readonly declaration: Declaration;
  readonly namespace: string;
  readonly nodes: readonly Node[];
  /** As in the ledger. */
  readonly user?: number;
  readonly exempt?: readonly string[];
  readonly quorum?: Ledger['quorum'];
  readonly assigned?: Assigned;
  readonly files?: Files;
}
