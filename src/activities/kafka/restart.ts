import { formatList } from '../../kafka/format-list.ts';
import { ALL_TOPICS } from '../../kafka/only-copy.ts';
import type { Outcome } from '../../operations/protocol.ts';
import type { Step } from '../step.ts';
import type { Chosen, Restart } from './batch.ts';
import { chooseIn } from './choose.ts';
import { restoreLeaders } from './election.ts';
import { recordEvent } from './record.ts';
import { awaitRejoin } from './rejoin.ts';
import { removeOnce } from './remove.ts';
import { withCluster } from './with-cluster.ts';

/** An older look is not good enough to tell which controller is the active one. */
const CHOOSE_WITHIN_MS = 1000;

/**
 * Restarts one pod, or as much of a batch of brokers as is safe together. `restarted` includes `byOthers`.
 * `hint` is what `chooseBroker` would now choose for a serial roll, which saves that step.
 */
export function restartBroker(
  step: Step,
  restart: Restart,
): Promise<Outcome & { restarted: string[]; byOthers?: string[]; warnings: string[]; hint?: Chosen[] }> {
  const { target, batch, later, policy, options } = restart;
  // An earlier attempt may have deleted a pod, and only a look at the cluster can tell.
  step.mayStopBlind = false;
  return withCluster(step, target, async (cluster) => {
    const { gone, deleted, lost } = await removeOnce(step, cluster, restart);
    if (gone.length === 0) return { restarted: [], warnings: [] };
    step.commit();

    const pods = batch.filter(({ name }) => gone.includes(name));
    const ours = pods.filter(({ name, intact }) => deleted.includes(name) || (intact && step.isRetry));
    const warnings = (await Promise.all(ours.map((pod) => recordEvent(step, pod)))).flat();
    if (lost.length > 0)
      warnings.push(
        `records of ${lost.includes(ALL_TOPICS) ? 'any topic may have gone' : `${formatList(lost, 20)} went`} with ${deleted.join(', ')}, as the request allows`,
      );
    const rejoined = await awaitRejoin(step, cluster, pods, options);
    const { back, members, snapshot } = rejoined;
    const nowMs = Date.now();
    warnings.push(
      ...gone.filter((name) => !back.includes(name)).map((name) => `${name} was scaled away during the roll`),
    );
    const left = [...later, ...batch.filter((pod) => !pods.includes(pod))];
    if (options.elect) warnings.push(...(await restoreLeaders(step, cluster, rejoined, left)));
    const isFresh = back.length > 0 && Date.now() - nowMs < CHOOSE_WITHIN_MS;
    const hint = isFresh ? chooseIn({ members, snapshot, budgets: [], nowMs }, left, policy, 1) : undefined;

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
      hint,
    };
  });
}
