import { randomUUID } from 'node:crypto';
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { isReplaced } from '../../kafka/members.ts';
import type { Planned } from '../../kafka/order.ts';
import type { Step } from '../step.ts';

const CLAIM = 'pawl.dev/claim';

/**
 * Writes a fresh value on the planned pod. Every delete names the resourceVersion of its own claim, so this fences
 * deletes that are frozen or still in flight. Returns undefined if the pod is already on its way out.
 */
export function claim(step: Step, planned: Planned): Promise<Pod | undefined> {
  return annotate(step, planned, `${step.operation.id} ${randomUUID()}`);
}

/** Fences every delete, ours included, and leaves no annotation. False if the pod is already on its way out. */
export async function disclaim(step: Step, planned: Planned): Promise<boolean> {
  const pod = await step.kube.resource(Pod, step.namespace).get(planned.name);
  if (!pod || isReplaced(pod, planned.uid)) return false;
  const holder = pod.metadata.annotations[CLAIM];
  // With no claim, or another operation's, the pod has changed since any claim of ours.
  if (!holder?.startsWith(`${step.operation.id} `)) return true;
  return (await annotate(step, planned, null)) !== undefined;
}

async function annotate(step: Step, { name, uid }: Planned, value: string | null): Promise<Pod | undefined> {
  const pods = step.kube.resource(Pod, step.namespace);
  if (isReplaced(await pods.get(name), uid)) return undefined;
  try {
    // The UID cannot be changed, so naming it keeps the patch off a replacement.
    const pod = await pods.patch(name, { metadata: { uid, annotations: { [CLAIM]: value } } });
    return isReplaced(pod, uid) ? undefined : pod;
  } catch (error) {
    if (hasStatus(error, 404, 409, 422) && isReplaced(await pods.get(name), uid)) return undefined;
    throw error;
  }
}
