import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { isReplaced } from '../../kafka/members.ts';
import { restartBlocker } from '../../kafka/restart.ts';
import type { Consent } from '../../kafka/snapshot.ts';
import { type Look, type Step, Stop } from '../step.ts';
import { claim, disclaim } from './claim.ts';
import { Cluster, type Target } from './cluster.ts';
import type { PodIdentity } from './plan.ts';
import { awaitRejoin, restoreLeaders } from './rejoin.ts';

const MAX_EVIDENCE_AGE_MS = 2000;

interface Restart {
  readonly target: Target;
  /** The UID comes from history, so no attempt, however late, can delete the replacement. */
  readonly pod: PodIdentity;
  /** The pods whose turn is still to come. */
  readonly later: string[];
  readonly consent: Consent;
  readonly settleMs: number;
}

class StaleEvidence extends Error {}

export function restartBroker(step: Step, restart: Restart): Promise<{ outcome: string; warnings: string[] }> {
  const { target, pod, later, settleMs } = restart;
  // An earlier attempt may have deleted the pod, and only a look at the cluster can tell.
  step.mayStopBlind = false;
  return Cluster.with(step, target, async (cluster) => {
    const deleted = await removeOnce(step, cluster, restart);
    step.commit();
    if (!(await awaitRejoin(step, cluster, pod, settleMs))) {
      return { outcome: 'no longer part of the cluster', warnings: [`${pod.name} was scaled away during the roll`] };
    }
    const warnings = await restoreLeaders(step, cluster, pod.name, later);
    return { outcome: `${deleted ? 'replaced' : 'found already replaced'}, and back in sync`, warnings };
  });
}

/** Returns once the planned pod is on its way out, and whether this attempt deleted it. */
async function removeOnce(step: Step, cluster: Cluster, restart: Restart): Promise<boolean> {
  const { name, uid } = restart.pod;
  const object = `pod/${name}`;
  let claimed: Pod | undefined;

  const look = async (): Promise<Look<boolean>> => {
    claimed ??= await claim(step, restart.pod);
    if (!claimed) return { done: false };
    const { resourceVersion } = claimed.metadata;

    const evidence = await cluster.examine();
    const member = evidence.members.find((other) => other.name === name);
    if (!member || isReplaced(member.pod, uid)) return { done: false };
    const blocker = restartBlocker(member, evidence, restart.consent, Date.now());
    if (blocker) return { blocker };

    await step.confirm();
    const beforeSend = () => {
      if (evidence.ageMs() >= MAX_EVIDENCE_AGE_MS) throw new StaleEvidence();
    };
    try {
      const pods = step.kube.resource(Pod, step.operation.namespace);
      const deleted = await pods.delete(name, { preconditions: { uid, resourceVersion }, beforeSend });
      if (deleted) step.log.info({ pod: name, uid }, 'deleted the pod');
      return { done: deleted };
    } catch (error) {
      if (error instanceof StaleEvidence) {
        return {
          blocker: { reason: 'EvidenceStale', message: 'the safety check took over 2 s, so it is repeated', object },
        };
      }
      // A conflict does not mean that the pod was replaced: any change to it causes one.
      if (!hasStatus(error, 409)) throw error;
      claimed = undefined;
      return {
        blocker: {
          reason: 'PodChanged',
          message: `${name} changed during the safety check, so it is repeated`,
          object,
        },
      };
    }
  };

  try {
    return await step.waitFor(look);
  } catch (error) {
    // A delete from a frozen attempt may have landed after all. The pod must then be waited for.
    if (!(error instanceof Stop) || (await disclaim(step, restart.pod))) throw error;
    return false;
  }
}
