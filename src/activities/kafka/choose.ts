import { nextBatch } from '../../kafka/batch.ts';
import { isReplaced } from '../../kafka/members.ts';
import { orderRestarts, type Planned } from '../../kafka/order.ts';
import { recordOf } from '../../kafka/record.ts';
import type { Situation } from '../../kafka/restart.ts';
import { identityOf, type Policy } from '../../kafka/snapshot.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { Cluster } from '../../services/kafka/cluster.ts';
import type { Target } from '../../services/kafka/target.ts';
import type { Step } from '../step.ts';
import type { Chosen } from './batch.ts';
import { withCluster } from './with-cluster.ts';

/** Decided before each restart, because the active controller moves and replicas may be reassigned. */
export function chooseBroker(
  step: Step,
  {
    target,
    candidates,
    policy,
    maxParallel,
  }: { target: Target; candidates: Planned[]; policy: Policy; maxParallel: number },
): Promise<Outcome & { batch: Chosen[] }> {
  return withCluster(step, target, async (cluster) => {
    const situation = maxParallel > 1 ? await cluster.safetySnapshot([]) : await overview(cluster);
    return { batch: chooseIn(situation, candidates, policy, maxParallel) };
  });
}

export function chooseIn(
  situation: Situation,
  candidates: readonly Planned[],
  policy: Policy,
  maxParallel: number,
): Chosen[] {
  const batch = nextBatch(orderRestarts(candidates, situation, policy), situation, policy, maxParallel);
  return batch.map(({ name, uid }) => {
    const { pod, mounts } = situation.members.find((member) => member.name === name) ?? {};
    const nodeId = identityOf(situation.snapshot, name)?.nodeId ?? recordOf(pod)?.nodeId;
    return { name, uid, nodeId, intact: !isReplaced(pod, uid), mounts };
  });
}

async function overview(cluster: Cluster): Promise<Situation> {
  const members = await cluster.members();
  return { members, snapshot: await cluster.quickSnapshot(members), budgets: [], nowMs: Date.now() };
}
