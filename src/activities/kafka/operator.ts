// Takes a cluster from Strimzi's operator and hands it back.
import { strimziKinds } from '../../clients/kube/apis/strimzi.ts';
import { hasStatus, KubeError } from '../../clients/kube/rest.ts';
import { handBackPatch, isPaused, PAUSE, PAUSED_BY, type PauseState, pauseState } from '../../kafka/strimzi-pause.ts';
import type { Blocker } from '../../operations/blocker.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { readKafka, readFreeze } from '../../services/kafka/strimzi.ts';
import type { StrimziRef } from '../../services/kafka/target.ts';
import type { Step } from '../step.ts';

export async function pauseOperator(step: Step, ref: StrimziRef): Promise<{ outcome: string }> {
  step.onOrphaned = () => releasePause(step, ref);
  await step.waitFor(async () => {
    const blocker = await holdPause(step, ref);
    return blocker ? { blocker } : { done: undefined };
  });
  return { outcome: `Strimzi leaves ${ref.name} alone` };
}

export async function resumeOperator(step: Step, ref: StrimziRef): Promise<Outcome> {
  step.onOrphaned = () => releasePause(step, ref);
  const { wasOurs, stays } = await releasePause(step, ref).catch((error: unknown) => {
    if (!(error instanceof KubeError)) throw error;
    const byHand = `kubectl annotate -n ${step.namespace} kafka ${ref.name} ${PAUSE}- ${PAUSED_BY}-`;
    throw new KubeError(error.status, `Strimzi stays paused (end that with "${byHand}"): ${error.message}`);
  });
  if (stays) return { outcome: `${ref.name} stays paused, by someone else` };
  return wasOurs || step.isRetry ? { outcome: `the pause of ${ref.name} is over` } : {};
}

/** For a roll with nothing to restart. Ending a pause that an earlier operation left behind disturbs nothing, so it needs no window. */
export async function endLeftoverPause(step: Step, ref: StrimziRef): Promise<Outcome> {
  for (;;) {
    const { state, resourceVersion } = await readPause(step, ref);
    if (state.kind !== 'leftover') return resumeOperator(step, ref);
    await step.confirm();
    if (await annotate(step, ref, resourceVersion, { [PAUSE]: null, [PAUSED_BY]: null }))
      return { outcome: `the pause of ${ref.name} is over` };
  }
}

/** Undefined only if the pause is ours and acknowledged just now. Otherwise it takes the next step towards that. */
export async function holdPause(step: Step, ref: StrimziRef): Promise<Blocker | undefined> {
  for (;;) {
    const { state, resourceVersion } = await readPause(step, ref);
    if (state.kind === 'held') return undefined;
    if (state.kind === 'blocked') return state.blocker;
    await step.confirm();
    await annotate(step, ref, resourceVersion, { [PAUSE]: 'true', [PAUSED_BY]: ownerOf(step) });
  }
}

/** Returns whether there was anything of ours to remove, and whether someone else's pause stays. */
export async function releasePause(step: Step, ref: StrimziRef): Promise<{ wasOurs: boolean; stays: boolean }> {
  for (;;) {
    const kafka = await step.kube.resource(strimziKinds(ref.apiVersion).Kafka, step.namespace).get(ref.name);
    const patch = kafka && handBackPatch(kafka, ownerOf(step));
    const stays = kafka !== undefined && isPaused(kafka) && !(patch && PAUSE in patch);
    if (!kafka || !patch) return { wasOurs: false, stays };
    if (await annotate(step, ref, kafka.metadata.resourceVersion, patch)) return { wasOurs: true, stays };
  }
}

export async function readPause(step: Step, ref: StrimziRef): Promise<{ state: PauseState; resourceVersion: string }> {
  const rebalances = step.kube.resource(strimziKinds(ref.apiVersion).KafkaRebalance, step.namespace);
  const [kafka, freeze, { items }] = await Promise.all([
    readKafka(step, ref),
    readFreeze(step),
    rebalances
      .list({ labelSelector: `strimzi.io/cluster=${ref.name}` })
      .catch((error: unknown) => (hasStatus(error, 404) ? { items: [] } : Promise.reject(error))),
  ]);
  return {
    state: pauseState(kafka, items, ownerOf(step), ref.mending ?? false, freeze),
    resourceVersion: kafka.metadata.resourceVersion,
  };
}

/** False if the resource has changed since it was judged. */
async function annotate(
  step: Step,
  ref: StrimziRef,
  resourceVersion: string,
  annotations: Record<string, string | null>,
): Promise<boolean> {
  try {
    await step.kube
      .resource(strimziKinds(ref.apiVersion).Kafka, step.namespace)
      .patch(ref.name, { metadata: { resourceVersion, annotations } });
    return true;
  } catch (error) {
    if (hasStatus(error, 409)) return false;
    throw error;
  }
}

/** As the lock's holder. */
function ownerOf({ deps, operation }: Step): string {
  return `${deps.installation}/${operation.id}`;
}
