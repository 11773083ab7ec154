// Closes a declared cluster's disruption budget. Only the leader opens it.
import { PodDisruptionBudget } from '../../clients/kube/apis/policy-v1.ts';
import { followsKafka, isClosed } from '../../kafka/declared/budget.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import type { Namespaced } from '../namespace.ts';
import { readPodSets, readPods } from './podsets.ts';

/** To be called before a pod is deleted or created: no eviction may meet a restart, or a pod that is ready but behind. */
export async function closeBudget(place: Namespaced, cluster: string): Promise<void> {
  const budgets = place.kube.resource(PodDisruptionBudget, place.namespace);
  const [budget, sets, pods] = await Promise.all([
    budgets.get(namesOf(cluster).budget),
    readPodSets(place, cluster),
    readPods(place, cluster),
  ]);
  const size = Math.max(sets.flatMap(({ spec }) => spec.pods).length, pods.length);
  if (!budget || !followsKafka(budget) || isClosed(budget, size)) return;
  await budgets.patch(budget.metadata.name, { spec: { minAvailable: size, unhealthyPodEvictionPolicy: null } });
}
