// Whether a bundle's CRD may take the place of the one in the cluster.
import { isDeepStrictEqual } from 'node:util';
import type { CustomResourceDefinition as Crd, Schema } from '../clients/kube/apis/apiextensions-v1.ts';
import type { KubeObject } from '../clients/kube/meta.ts';
import { refOf } from '../clients/kube/status.ts';
import { ANYTHING, type Mismatch, mismatchesIn, narrowedAt } from './crd-schema.ts';
import { Refusal } from './refusal.ts';

/** `live` is in the cluster, and `next` comes with the CSV `csv`. */
export interface CrdChange {
  readonly csv: string;
  readonly live: Crd;
  readonly next: Crd;
}

/** Objects that are read at `version` will meet `next`, which may not keep the field at `path`. */
export interface Narrowing {
  readonly version: string;
  readonly live: Schema;
  readonly next: Schema;
  readonly path: string;
  /** The version that `next` belongs to, if they meet it only as they are stored in that one. */
  readonly storedAs?: string;
}

export function hasWebhook({ spec }: Crd): boolean {
  return spec.conversion.strategy === 'Webhook';
}

export function servedVersions({ spec }: Crd): string[] {
  return spec.versions.filter(({ served }) => served).map(({ name }) => name);
}

export function consentFor({ metadata }: { metadata: { name: string } }): string {
  return `accept the loss with --allow-data-loss ${metadata.name}`;
}

/** OLM finds these only after the approval, when it has created the new CSV. No consent gets past them. */
export function expectApplicable({ csv, live, next }: CrdChange): void {
  const { name } = live.metadata;
  const dropped = live.status.storedVersions.find((stored) => !next.spec.versions.some((each) => each.name === stored));
  if (dropped) {
    throw new Refusal('UNSAFE', `${csv} drops the version ${dropped} of ${name}, in which objects may be stored`, {
      object: refOf(live),
      nextStep: `Keep that version in the bundle, or store every object anew and take ${dropped} out of the CRD's status.storedVersions`,
    });
  }
  if (live.spec.scope !== next.spec.scope || live.spec.names.kind !== next.spec.names.kind) {
    throw new Refusal('UNSAFE', `${csv} changes the scope or kind of ${name}, which Kubernetes does not allow`, {
      object: refOf(live),
      nextStep: 'Correct the bundle, or delete the CRD with its objects first',
    });
  }
}

/** Where the change can harm an object. Empty if it can harm none, so that none need be read. */
export function narrowingsOf({ live, next }: CrdChange): Narrowing[] {
  const storage = next.spec.versions.find((version) => version.storage)?.name;
  const liveStorage = live.spec.versions.find((version) => version.storage)?.name;
  const [readable] = servedVersions(live).toSorted((a, b) => Number(b === liveStorage) - Number(a === liveStorage));
  const meetings: { version: string; storedAs?: string }[] = servedVersions(live)
    .filter((version) => next.spec.versions.some(({ name }) => name === version))
    .map((version) => ({ version }));
  if (!hasWebhook(next) && readable && storage !== readable && storage !== liveStorage)
    meetings.push({ version: readable, storedAs: storage });
  // Objects that are stored in a version that is not served are still pruned by its schema.
  for (const storedAs of live.status.storedVersions.filter((each) => !servedVersions(live).includes(each)))
    if (readable && narrowedAt(schemaOf(live, storedAs), schemaOf(next, storedAs)))
      meetings.push({ version: readable, storedAs });
  return meetings.flatMap(({ version, storedAs }) => {
    const schemas = { live: schemaOf(live, version), next: schemaOf(next, storedAs ?? version) };
    const path = narrowedAt(schemas.live, schemas.next);
    return path === undefined ? [] : [{ version, storedAs, path, ...schemas }];
  });
}

/**
 * Throws if the object would lose a field or become invalid, and returns a warning if only its status loses one.
 * With `isAllowed`, it throws only for what OLM would refuse as well.
 */
export function expectIntact(
  { csv, next }: CrdChange,
  narrowing: Narrowing,
  object: KubeObject,
  isAllowed: boolean,
): string | undefined {
  const { namespace } = object.metadata;
  const { version, storedAs } = narrowing;
  const subject = `${refOf(object)}${namespace ? ` in namespace ${namespace}` : ''}`;
  const schema = `the schema of ${next.metadata.name} at ${storedAs ?? version} in ${csv}`;
  const describe = ({ kind, path, why }: Mismatch) =>
    kind === 'pruned'
      ? `${subject} would lose ${path.slice(1)}, which ${schema} lacks`
      : `${subject} would not pass ${schema}: ${path.slice(1) || 'it'} ${why}`;
  let warning: string | undefined;
  for (const mismatch of mismatchesIn(object, narrowing.live, narrowing.next)) {
    const isRefusedByOlm = mismatch.kind === 'invalid' && !hasWebhook(next) && !storedAs;
    // An operator writes its objects' status anew, and drops fields of it from release to release.
    const isStatus = mismatch.kind === 'pruned' && /^\.status[.[]/.test(mismatch.path);
    if (isRefusedByOlm || !(isAllowed || isStatus)) {
      throw new Refusal('UNSAFE', describe(mismatch), {
        object: refOf(next),
        nextStep: `Change such objects or the bundle first${isRefusedByOlm ? '' : `, or ${consentFor(next)}`}`,
      });
    }
    warning ??= describe(mismatch);
  }
  return warning;
}

/** Whether applying `next` would change nothing but the conversion, which OLM sets anyway. */
export function isUnchanged({ live, next }: CrdChange): boolean {
  const essence = ({ spec: { versions, names, scope, preserveUnknownFields } }: Crd) =>
    withoutEmpties([versions, { scope, preserveUnknownFields, ...names, listKind: undefined, singular: undefined }]);
  return isDeepStrictEqual(essence(live), essence(next));
}

/** Whether both CRDs serve the same versions, and keep and accept the same objects in each. */
export function isEquivalent(change: CrdChange): boolean {
  const { live, next } = change;
  return (
    servedVersions(live).toSorted().join() === servedVersions(next).toSorted().join() &&
    narrowingsOf(change).length + narrowingsOf({ ...change, live: next, next: live }).length === 0
  );
}

/** Whether an object could lose anything between two of the CRD's versions if nothing converted it. */
export function needsConversion(crd: Crd): boolean {
  const schemas = crd.spec.versions.map(({ name }) => schemaOf(crd, name));
  return schemas.some((one) => schemas.some((other) => narrowedAt(one, other)));
}

function schemaOf({ spec }: Crd, version: string): Schema {
  if (spec.preserveUnknownFields) return ANYTHING;
  return spec.versions.find(({ name }) => name === version)?.schema?.openAPIV3Schema ?? ANYTHING;
}

/** The API server leaves out a field that is null, false or empty text, and an empty list. */
export function withoutEmpties(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutEmpties);
  if (typeof value !== 'object' || value === null) return value;
  const isEmpty = (inner: unknown) => inner == null || inner === false || inner === '' || isDeepStrictEqual(inner, []);
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, inner]) =>
      key !== 'default' && isEmpty(inner) ? [] : [[key, withoutEmpties(inner)]],
    ),
  );
}
