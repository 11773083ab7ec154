// Has Kubernetes judge the writes of an apply without storing them.
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { REVISION } from '../../clients/kube/meta.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { growth, type Write } from '../../kafka/declared/difference.ts';
import type { PodSetDraft } from '../../kafka/declared/objects.ts';
import { PawlError } from '../../operations/failure.ts';
import { resourceOf } from '../../services/kafka/inventory.ts';
import type { Step } from '../step.ts';

/** A pod that Kubernetes refuses must be known before the one that it replaces is deleted. */
export async function rehearse(
  step: Step,
  pods: readonly Pod[],
  sets: readonly PodSetDraft[],
  writes: readonly Write[],
): Promise<void> {
  const tryOut = async (what: string, trial: Promise<void>, isReplacement = false) => {
    try {
      await trial;
    } catch (error) {
      const { message } = error as Error;
      // A replacement takes its predecessor's share. Kubernetes gives neither of these refusals a code of its own.
      if (isReplacement && message.includes('exceeded quota')) return;
      if (!hasStatus(error, 400, 403, 422) || / cannot (create|patch) resource /.test(message)) throw error;
      throw new PawlError('UNSUPPORTED', `Kubernetes refuses ${what}: ${message}`, {
        nextStep: 'Correct the documents. Nothing was written',
      });
    }
  };
  for (const { metadata, spec } of sets) {
    const manifest = spec.pods.find(
      ({ metadata: { name, annotations } }) =>
        pods.find((pod) => pod.metadata.name === name)?.metadata.annotations[REVISION] !== annotations[REVISION],
    );
    if (!manifest) continue;
    const trial = { ...manifest, metadata: { ...manifest.metadata, name: `${manifest.metadata.name}-trial` } };
    const isReplacement = pods.some((pod) => pod.metadata.name === manifest.metadata.name);
    await tryOut(
      `the pods of ${metadata.name}`,
      step.kube.resource(Pod, step.namespace).rehearse(trial),
      isReplacement,
    );
  }

  // The objects of a pool's nodes differ only in their ids, so one speaks for all.
  const samples = new Map(writes.map((write) => [`${write.action} ${write.object.replace(/-\d+$/, '')}`, write]));
  const hasCrd = writes.some(({ draft }) => draft.kind === 'PodSet') && (await step.kube.discover(PodSet));
  for (const { draft, live, object, replaces } of samples.values()) {
    const resource = resourceOf(step, draft.kind);
    if (draft.kind === 'PersistentVolumeClaim' && live) {
      if (!replaces && growth(draft, live) > 0)
        await tryOut(
          `to grow ${object}`,
          resource.rehearse({ spec: { resources: draft.spec.resources } }, draft.metadata.name),
        );
    } else if (draft.kind !== 'PodSet' || hasCrd) await tryOut(object, resource.rehearseApply(draft));
  }
}
