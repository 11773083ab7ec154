import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { refOf } from '../../clients/kube/status.ts';
import { DELETE_CLAIM, LABELS, namesOf } from '../../kafka/declared/names.ts';
import { some } from '../../kafka/snapshot.ts';
import type { DeleteKafkaPlan } from '../../operation/delete-kafka.ts';
import { PawlError } from '../../operation/failure.ts';
import type { Outcome } from '../../operation/protocol.ts';
import { deleteRemaining, lingering } from '../delete.ts';
import { readPodSets, readPods } from '../kafka/podsets.ts';
import { findKafka } from '../kafka/strimzi.ts';
import { expectNamespace } from '../namespace.ts';
import type { Look, Step } from '../step.ts';
import { readInventory, resourceOf } from './inventory.ts';

export interface Doomed {
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
}

export async function planDelete(
  step: Step,
  { name, deleteData }: { name: string; deleteData: boolean },
): Promise<{ plan: DeleteKafkaPlan; doomed: Doomed[]; outcome: string }> {
  await expectNamespace(step);
  const present = await readInventory(step, name);
  const strimzi = present.length === 0 ? await findKafka(step, name) : undefined;
  if (strimzi)
    throw new PawlError('CONFLICT', `Strimzi owns the cluster ${name}`, {
      object: refOf(strimzi),
      nextStep: 'Delete its Kafka resource with kubectl',
    });

  const { ledger, caKey, caCertificate } = namesOf(name);
  const claims = deleteData
    ? []
    : present.filter(
        ({ kind, metadata }) => kind === 'PersistentVolumeClaim' && metadata.annotations[DELETE_CLAIM] !== 'true',
      );
  // Data is of use only with the cluster's ids, and clients go on trusting its CA.
  const companions = [`configmap/${ledger}`, `secret/${caKey}`, `secret/${caCertificate}`];
  const kept = claims.length > 0 ? [...claims, ...present.filter((object) => companions.includes(refOf(object)))] : [];
  // The ledger goes last, so that a delete that is cut short leaves no claim without it.
  const going = present
    .filter((object) => !kept.includes(object))
    .toSorted((a, b) => Number(a.metadata.name === ledger) - Number(b.metadata.name === ledger));
  const forgetful = going.some(
    (object) =>
      object.kind === 'Pod' &&
      (object as Pod).spec.volumes.some((volume) => volume.emptyDir && volume.name.startsWith('data')),
  );
  const others =
    present.length > 0
      ? []
      : [...new Set((await readPodSets(step)).flatMap(({ metadata }) => metadata.labels[LABELS.cluster] ?? []))];
  const warnings = [
    ...(forgetful && !deleteData ? ['data in ephemeral storage goes with its pods'] : []),
    ...(others.length > 0 ? [`there is no cluster ${name}; this namespace has ${some(others, 10)}`] : []),
  ];
  return {
    plan: { name, objects: going.map(refOf), kept: kept.map(refOf), warnings },
    doomed: going
      .filter(({ kind }) => kind !== 'Pod')
      .map(({ kind, metadata: { name, uid } }) => ({ kind, name, uid })),
    outcome: `delete ${going.length} objects and keep ${kept.length}`,
  };
}

/** Brokers go first, as they shut down cleanly only while the controllers still answer. */
export async function stopNodes(step: Step, { cluster }: { cluster: string }): Promise<Outcome> {
  for (const controller of ['false', 'true']) {
    const isDue = (labels: Readonly<Record<string, string>> = {}) =>
      (labels[LABELS.controller] ?? 'false') === controller;
    await step.waitFor(async () => {
      const sets = (await readPodSets(step, cluster)).filter(({ spec }) => isDue(spec.pods[0]?.metadata.labels));
      // The garbage collector would find the pods, but not until it has learnt of the CRD.
      const pods =
        sets.length > 0 ? [] : (await readPods(step, cluster)).filter(({ metadata }) => isDue(metadata.labels));
      const remaining = await deleteAll(
        step,
        [...sets, ...pods].map(({ kind, metadata }) => ({ ...metadata, kind })),
      );
      if (remaining.length === 0) return sets.length > 0 ? { blocker: SHUTTING_DOWN } : { done: undefined };
      return {
        blocker:
          remaining.map(lingering).find(({ reason }) => reason === 'Finalizer') ??
          (step.spentMs < 90_000 ? SHUTTING_DOWN : lingering(remaining[0] as KubeObject)),
      };
    });
  }
  return { outcome: 'no pod is left' };
}

export async function deleteObjects(step: Step, { doomed }: { doomed: Doomed[] }): Promise<Outcome> {
  await step.waitFor(async (): Promise<Look<undefined>> => {
    const remaining = await deleteAll(step, doomed);
    return remaining[0] ? { blocker: lingering(remaining[0]) } : { done: undefined };
  });
  return { outcome: 'they are gone' };
}

const SHUTTING_DOWN = { reason: 'Deleting', message: 'the nodes are shutting down' };

async function deleteAll(step: Step, doomed: readonly Doomed[]): Promise<KubeObject[]> {
  const remaining = [];
  for (const each of doomed) remaining.push(...(await deleteRemaining(step, resourceOf(step, each.kind), [each])));
  return remaining;
}
