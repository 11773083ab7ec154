import type { Policy } from '../../kafka/snapshot.ts';
import type { Outcome } from '../../operation/protocol.ts';
import type { Step } from '../step.ts';
import type { Chosen } from './choose.ts';
import { Cluster } from './cluster.ts';
import { restoreLeaders } from './election.ts';
import { recordEvent } from './record.ts';
import { awaitRejoin } from './rejoin.ts';
import { removeOnce } from './remove.ts';
import type { Target } from './target.ts';

export interface Restart {
  readonly target: Target;
  /** The UIDs come from history, so no attempt, however late, can delete a replacement. */
  readonly batch: readonly (Chosen & { readonly reasons: readonly string[] })[];
  /** The pods whose turn is still to come. */
  readonly later: { readonly names: readonly string[]; readonly ids: readonly number[] };
  readonly policy: Policy;
  readonly manner: {
    readonly settleMs: number;
    /** Zero for no limit. */
    readonly patienceMs: number;
    readonly gracePeriodSeconds?: number;
    readonly elect: boolean;
  };
}

/** Restarts one pod, or as much of a batch of brokers as is safe together. `restarted` includes `byOthers`. */
export function restartBroker(
  step: Step,
  restart: Restart,
): Promise<Outcome & { restarted: string[]; byOthers?: string[]; warnings: string[] }> {
  const { target, batch, later, manner } = restart;
  // An earlier attempt may have deleted a pod, and only a look at the cluster can tell.
  step.mayStopBlind = false;
  return Cluster.with(step, target, async (cluster) => {
    const { gone, deleted } = await removeOnce(step, cluster, restart);
    if (gone.length === 0) return { restarted: [], warnings: [] };
    step.commit();

    const pods = batch.filter(({ name }) => gone.includes(name));
    const ours = pods.filter(({ name, intact }) => deleted.includes(name) || (intact && step.isRetry));
    const warnings = (await Promise.all(ours.map((pod) => recordEvent(step, pod)))).flat();
    const back = await awaitRejoin(step, cluster, pods, manner);
    warnings.push(
      ...gone.filter((name) => !back.includes(name)).map((name) => `${name} was scaled away during the roll`),
    );
    const postponed = batch.filter((pod) => !pods.includes(pod)).flatMap(({ nodeId }) => nodeId ?? []);
    if (manner.elect) warnings.push(...(await restoreLeaders(step, cluster, back, [...later.ids, ...postponed])));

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
    };
  });
}
