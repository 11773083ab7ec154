// The disruptive moment of a roll: claim, judge, confirm, delete.
import { isDeepStrictEqual } from 'node:util';
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { safePart } from '../../kafka/batch.ts';
import { isReplaced } from '../../kafka/members.ts';
import { lossOf } from '../../kafka/only-copy.ts';
import { needsReplacing } from '../../kafka/restart.ts';
import type { Blocker } from '../../operations/blocker.ts';
import { closeBudget } from '../../services/kafka/budget.ts';
import type { Cluster, Evidence } from '../../services/kafka/cluster.ts';
import { type Look, type Step, Stop } from '../step.ts';
import type { Restart } from './batch.ts';
import { claim, disclaim } from './claim.ts';
import { holdPause, releasePause } from './operator.ts';

const MAX_EVIDENCE_AGE_MS = 2000;
/** While it is paused, Strimzi mends nothing and node drains stall. */
const HAND_BACK_AFTER_MS = 60_000;

class StaleEvidence extends Error {}

/**
 * Returns the pods of the batch that are on their way out, which of them this attempt deleted, and the topics that
 * lost records by that. The other pods are fenced and left for a later step. With none gone, the choice was overtaken by
 * events and must be made again.
 */
export async function removeOnce(
  step: Step,
  cluster: Cluster,
  restart: Restart,
): Promise<{ gone: string[]; deleted: string[]; lost: readonly string[] }> {
  const { batch, policy } = restart;
  const { strimzi, podSets } = cluster.target;
  const claims = new Map<string, Pod | undefined>();
  const deleted: string[] = [];
  let lost: readonly string[] = [];
  let scaledAway: string[] = [];
  let unsafeSinceMs: number | undefined;

  const look = async (): Promise<Look<undefined>> => {
    for (const pod of batch) if (!claims.has(pod.name)) claims.set(pod.name, await claim(step, pod));
    if ([...claims.values()].includes(undefined)) return { done: undefined };

    const evidence = await cluster.safetySnapshot(batch.map(({ name }) => name));
    scaledAway = batch
      .map(({ name }) => name)
      .filter((name) => !evidence.members.some((member) => member.name === name));
    const members = batch.flatMap(
      ({ name, uid }) => evidence.members.find((member) => member.name === name && !isReplaced(member.pod, uid)) ?? [],
    );
    const isChanged = members.some(({ mounts }, index) => !isDeepStrictEqual(mounts, batch[index]?.mounts));
    if (members.length < batch.length || isChanged) return { done: undefined };

    const verdict = safePart(members, evidence, policy);
    if ('blocker' in verdict) {
      const isUrgent = (names: readonly string[]) =>
        evidence.members.some((each) => names.includes(each.name) && needsReplacing(each, evidence, policy));
      if (isUrgent(restart.later.map(({ name }) => name)) && !isUrgent(batch.map(({ name }) => name)))
        return { done: undefined };
      unsafeSinceMs ??= performance.now();
      if (strimzi && performance.now() - unsafeSinceMs > HAND_BACK_AFTER_MS) await releasePause(step, strimzi);
      return verdict;
    }
    unsafeSinceMs = undefined;
    const unpaused = strimzi && (await holdPause(step, strimzi));
    if (unpaused) return { blocker: unpaused };

    lost = lossOf(verdict.safe, evidence, {})?.topics ?? [];
    await step.confirm();
    // All have ended before an error is passed on, so that no delete is still in flight from this attempt.
    const results = await Promise.allSettled(
      verdict.safe.map(async ({ name }) => {
        const blocker = await deleteClaimed(step, claims.get(name), evidence, restart.options.gracePeriodSeconds);
        if (!blocker) deleted.push(name);
        else if (blocker.reason === 'PodChanged') claims.delete(name);
        return blocker;
      }),
    );
    const [blocker] = results.map((result) => {
      if (result.status === 'rejected') throw result.reason;
      return result.value;
    });
    return blocker && deleted.length === 0 ? { blocker } : { done: undefined };
  };

  // The leader keeps it closed while the lock is held, but may not have seen the lock yet.
  if (podSets !== undefined) await closeBudget(step, podSets);
  let stop: Stop | undefined;
  try {
    await step.waitFor(look);
  } catch (error) {
    if (!(error instanceof Stop)) throw error;
    stop = error;
  }
  // A delete from a frozen attempt may have landed after all. That pod must then be waited for.
  const gone: string[] = [];
  for (const pod of batch)
    if (deleted.includes(pod.name) || !(await disclaim(step, pod)) || scaledAway.includes(pod.name))
      gone.push(pod.name);
  if (stop && gone.length === 0) throw stop;
  return { gone, deleted, lost: deleted.length > 0 ? lost : [] };
}

async function deleteClaimed(
  step: Step,
  claimed: Pod | undefined,
  evidence: Evidence,
  gracePeriodSeconds?: number,
): Promise<Blocker | undefined> {
  if (!claimed) throw new Error('a pod must be claimed before it is deleted');
  const { name, uid, resourceVersion } = claimed.metadata;
  const object = `pod/${name}`;
  const changed: Blocker = {
    reason: 'PodChanged',
    message: `${name} changed during the safety check, so it is repeated`,
    object,
  };
  const beforeSend = () => {
    if (evidence.ageMs() >= MAX_EVIDENCE_AGE_MS) throw new StaleEvidence();
  };
  try {
    const pods = step.kube.resource(Pod, step.namespace);
    if (!(await pods.delete(name, { preconditions: { uid, resourceVersion }, gracePeriodSeconds, beforeSend })))
      return changed;
    step.log.info({ pod: name, uid }, 'deleted the pod');
    return undefined;
  } catch (error) {
    if (error instanceof StaleEvidence)
      return { reason: 'EvidenceStale', message: 'the safety check took over 2 s, so it is repeated', object };
    // A conflict does not mean that the pod was replaced: any change to it causes one.
    if (hasStatus(error, 409)) return changed;
    throw error;
  }
}
