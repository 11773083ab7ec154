// Deleting what was planned for, and waiting until it is gone.
import type { KubeObject } from '../clients/kube/meta.ts';
import type { Resource } from '../clients/kube/resource.ts';
import { hasStatus } from '../clients/kube/rest.ts';
import { isTerminating, refOf } from '../clients/kube/status.ts';
import type { Blocker } from '../operations/blocker.ts';
import type { Step } from './step.ts';

type Ref = Pick<KubeObject['metadata'], 'name' | 'uid'>;

const CRD_FINALIZER = 'customresourcecleanup.apiextensions.k8s.io';

/** Deletes the object with this UID. A later one of the same name is someone else's. */
export async function deleteIfSame(
  step: Step,
  resource: Pick<Resource<KubeObject, unknown>, 'delete'>,
  { name, uid }: Ref,
  orphanDependents = false,
): Promise<void> {
  await step.confirm();
  try {
    await resource.delete(name, { preconditions: { uid }, orphanDependents });
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
  }
}

/** One look of a wait: deletes those of `refs` that are still there, and returns all that are not gone yet. */
export async function deleteRemaining<T extends KubeObject>(
  step: Step,
  resource: Pick<Resource<T, unknown>, 'get' | 'delete'>,
  refs: readonly Ref[],
  orphanDependents = false,
): Promise<T[]> {
  const remaining: T[] = [];
  for (const ref of refs) {
    const object = await resource.get(ref.name);
    if (object?.metadata.uid !== ref.uid) continue;
    if (!isTerminating(object)) await deleteIfSame(step, resource, ref, orphanDependents);
    remaining.push(object);
  }
  return remaining;
}

/** What keeps a deleted object from going. */
export function lingering(object: KubeObject): Blocker {
  const { finalizers, namespace } = object.metadata;
  // Removing this one by hand would leave the objects in storage for good.
  if (finalizers.includes(CRD_FINALIZER)) {
    const message = `${refOf(object)} waits for its objects to go, which may have finalizers`;
    return { reason: 'Deleting', message, object: refOf(object) };
  }
  const where = namespace ? ` in namespace ${namespace}` : '';
  return isTerminating(object) && finalizers.length > 0
    ? {
        reason: 'Finalizer',
        message: `${refOf(object)}${where} is held by the finalizer ${finalizers.join(', ')}`,
        object: refOf(object),
      }
    : { reason: 'Deleting', message: `${refOf(object)} is being deleted`, object: refOf(object) };
}
