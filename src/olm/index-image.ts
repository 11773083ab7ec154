import type { CatalogSourceDraft } from '../clients/kube/apis/operators-v1alpha1.ts';
import type { Serving } from './catalog.ts';
import { indexSourceName, ownLabels } from './names.ts';

/** operator-sdk's default, which holds no packages. */
export const EMPTY_INDEX = 'quay.io/operator-framework/opm:latest';

export interface Index {
  /** By digest. */
  readonly image: string;
  /** `opm`: an image with neither label, which can only be meant to serve. */
  readonly format: 'fbc' | 'sqlite' | 'opm';
  readonly hasContent: boolean;
  /** Where a file-based catalog has its files. */
  readonly directory?: string;
  /** The image holds only files, and so cannot serve them itself. */
  readonly lacksOpm?: boolean;
}

/** With `fbc`, whether there is content shows only in `directory`: the bare opm image has the label too. */
export function classifyIndex(labels: Readonly<Record<string, string>>): {
  format: Index['format'];
  directory?: string;
} {
  const directory = labels['operators.operatorframework.io.index.configs.v1'];
  if (directory) return { format: 'fbc', directory };
  return { format: labels['operators.operatorframework.io.index.database.v1'] ? 'sqlite' : 'opm' };
}

/** opm skips hidden files. */
export function isUnder(directory: string, path: string): boolean {
  const segments = (text: string) => text.split('/').filter((segment) => segment !== '' && segment !== '.');
  const [wanted, found] = [segments(directory), segments(path)];
  return (
    found.length > wanted.length && wanted.every((each, at) => found[at] === each) && !found.at(-1)?.startsWith('.')
  );
}

export function indexWarnings(index: Index | undefined): string[] {
  if (index?.lacksOpm && !index.hasContent) return ['the index image holds neither a catalog nor opm, and is not used'];
  return index?.format === 'sqlite'
    ? [
        'the index image is a SQLite catalog, a deprecated format that newer opm cannot read: migrate it with "opm migrate"',
      ]
    : [];
}

/** OLM runs the index itself. It is never merged with our catalog, so its size does not matter. */
export function indexSource(
  packageName: string,
  index: Index,
  { pullSecret, restricted }: Serving,
): CatalogSourceDraft {
  return {
    metadata: { name: indexSourceName(packageName), labels: ownLabels(packageName) },
    spec: {
      displayName: `dependencies of ${packageName}`,
      publisher: 'pawl',
      sourceType: 'grpc',
      image: index.image,
      secrets: pullSecret ? [pullSecret] : [],
      // SQLite images write beside their database, which most can do only as root.
      grpcPodConfig: {
        securityContextConfig: (restricted ?? index.format === 'fbc') ? 'restricted' : 'legacy',
        // OLM then copies the files out of the image, and serves them with its own opm.
        extractContent: index.lacksOpm && index.directory ? { catalogDir: index.directory } : undefined,
      },
    },
  };
}
