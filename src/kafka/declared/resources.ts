// The custom resources of a cluster, read as its documents.
import type { PoolResource } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { declarationOf, formatDeclaration } from './declaration.ts';
import { BadDeclaration, withoutNulls } from './documents.ts';
import { hashOf } from './hash.ts';
import { volumesOf } from './ledger.ts';
import { DELETE_CLAIM, LABELS } from './names.ts';
import { PoolDocument } from './schema.ts';

/** The annotations by which people steer a Kafka resource. */
const [ADOPT, RETRY] = ['pawl.dev/adopt', 'pawl.dev/retry'];
const PAUSES = ['pawl.dev/pause-reconciliation', 'strimzi.io/pause-reconciliation'];

/** The tools that deliver resources mark them as their own. On a PodSet, such a mark could have it pruned. */
const DELIVERY_MARKS =
  /^([\w.-]+\.)?(argoproj\.io|fluxcd\.io|helm\.sh|velero\.io|(kubectl|applyset)\.kubernetes\.io)\/|^app\.kubernetes\.io\/(instance|managed-by)$/;

export type Desired = { readonly digest: string } & (
  | { readonly documents: string }
  | { readonly problem: string; readonly lacksPools: boolean }
);

export function isPaused(kafka: KubeObject): boolean {
  return PAUSES.some((key) => isTrue(kafka, key));
}

export function adopts(kafka: KubeObject): boolean {
  return isTrue(kafka, ADOPT);
}

/** The digest changes whenever another apply is wanted. */
export function desiredOf(kafka: KubeObject, pools: readonly KubeObject[]): Desired {
  const written = [kafka, ...pools].map((resource) => ({ document: documentOf(resource), placeOf: () => '' }));
  try {
    const documents = formatDeclaration(declarationOf(written));
    return { documents, digest: hashOf([documents, adopts(kafka), retryOf(kafka)]) };
  } catch (error) {
    if (!(error instanceof BadDeclaration)) throw error;
    return { problem: error.message, lacksPools: error.lacksPools, digest: hashOf(error.message) };
  }
}

export function retryOf(kafka: KubeObject): string | undefined {
  return kafka.metadata.annotations[RETRY];
}

/** Whether a pool now says to keep a claim that is marked deletable. The rest of the resources need not be valid. */
export function isReprieved({ metadata }: KubeObject, cluster: string, pools: readonly PoolResource[]): boolean {
  const isKeptBy = ({ spec, metadata: { name: pool } }: PoolResource) => {
    const storage = PoolDocument.shape.spec.shape.storage.safeParse(
      withoutNulls((spec as { storage?: unknown } | undefined)?.storage),
    ).data;
    return (storage ? volumesOf({ spec: { storage } }).volumes : []).some(
      (volume) =>
        volume.type === 'persistent-claim' &&
        !volume.deleteClaim &&
        metadata.name === `${volume.name}-${cluster}-${pool}-${metadata.labels[LABELS.node]}`,
    );
  };
  return metadata.annotations[DELETE_CLAIM] === 'true' && pools.some(isKeptBy);
}

function documentOf(resource: KubeObject): unknown {
  const { apiVersion, kind, metadata, spec } = resource as KubeObject & { spec?: unknown };
  const declared = (marks: Record<string, string>) =>
    Object.fromEntries(
      Object.entries(marks).filter(([key]) => ![ADOPT, RETRY, ...PAUSES].includes(key) && !DELIVERY_MARKS.test(key)),
    );
  const { name, namespace, labels, annotations } = metadata;
  return withoutNulls({
    apiVersion,
    kind,
    metadata: { name, namespace, labels: declared(labels), annotations: declared(annotations) },
    spec,
  });
}

function isTrue({ metadata }: KubeObject, annotation: string): boolean {
  return metadata.annotations[annotation]?.toLowerCase() === 'true';
}
