import { ALL_TOPICS } from '../../kafka/only-copy.ts';
import type { Planned } from '../../kafka/order.ts';
import { type Policy, some } from '../../kafka/snapshot.ts';
import type { Outcome } from '../../operation/protocol.ts';
import type { Step } from '../step.ts';
import { type Chosen, chooseIn } from './choose.ts';
import { Cluster } from './cluster.ts';
import { restoreLeaders } from './election.ts';
import { recordEvent } from './record.ts';
import { awaitRejoin } from './rejoin.ts';
import { removeOnce } from './remove.ts';
import type { Target } from './target.ts';

/** An older look is not good enough to tell which controller is the active one. */
const CHOOSE_WITHIN_MS = 1000;

export interface Restart {
  readonly target: Target;
  /** The UIDs come from history, so no attempt, however late, can delete a replacement. */
  readonly batch: readonly (Chosen & { readonly reasons: readonly string[] })[];
  /** The pods whose turn is still to come. */
  readonly later: readonly (Planned & { readonly nodeId?: number })[];
  readonly policy: Policy;
  readonly manner: {
    readonly settleMs: number;
    /** Zero for no limit. */
    readonly patienceMs: number;
    readonly gracePeriodSeconds?: number;
    readonly elect: boolean;
  };
}

/**
 * Restarts one pod, or as much of a batch of brokers as is safe together. `restarted` includes `byOthers`.
 * `next` is what `chooseBroker` would now choose for a serial roll, which saves that step.
 */
export function restartBroker(
  step: Step,
  restart: Restart,
): Promise<Outcome & { restarted: string[]; byOthers?: string[]; warnings: string[]; next?: Chosen[] }> {
  const { target, batch, later, policy, manner } = restart;
  // An earlier attempt may have deleted a pod, and only a look at the cluster can tell.
  step.mayStopBlind = false;
  return Cluster.with(step, target, async (cluster) => {
    const { gone, deleted, lost } = await removeOnce(step, cluster, restart);
    if (gone.length === 0) return { restarted: [], warnings: [] };
    step.commit();

    const pods = batch.filter(({ name }) => gone.includes(name));
    const ours = pods.filter(({ name, intact }) => deleted.includes(name) || (intact && step.isRetry));
    const warnings = (await Promise.all(ours.map((pod) => recordEvent(step, pod)))).flat();
    if (lost.length > 0)
      warnings.push(
        `records of ${lost.includes(ALL_TOPICS) ? 'any topic may have gone' : `${some(lost, 20)} went`} with ${deleted.join(', ')}, as the request allows`,
      );
    const rejoined = await awaitRejoin(step, cluster, pods, manner);
    const { back, members, snapshot } = rejoined;
    const nowMs = Date.now();
    warnings.push(
      ...gone.filter((name) => !back.includes(name)).map((name) => `${name} was scaled away during the roll`),
    );
    const left = [...later, ...batch.filter((pod) => !pods.includes(pod))];
    if (manner.elect) warnings.push(...(await restoreLeaders(step, cluster, rejoined, left)));
    const isFresh = back.length > 0 && Date.now() - nowMs < CHOOSE_WITHIN_MS;
    const next = isFresh ? chooseIn({ members, snapshot, budgets: [], nowMs }, left, policy, 1) : undefined;

    const which = gone.length < batch.length ? `only ${gone.join(', ')} ` : '';
    const outcome =
      back.length === 0
        ? 'no longer part of the cluster'
        : `${which}${ours.length > 0 ? 'replaced' : 'found already replaced'}, and back in sync`;
    return {
      outcome,
      restarted: gone,
      byOthers: gone.filter((name) => !ours.some((pod) => pod.name === name)),
      warnings,
      next,
    };
  });
}
