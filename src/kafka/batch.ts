// Which pods restart together. Racks only say where to look: a batch is proven against the real assignments.
import type { Blocker } from '../operations/blocker.ts';
import { hostedBy, replicasNeeded } from './assignments.ts';
import { tooSmallBudget } from './budgets.ts';
import { isReplaced, type Member } from './members.ts';
import type { Planned } from './order.ts';
import { restartBlocker, type Situation } from './restart.ts';
import { identityOf, nodeOf, type Policy, troubleOf } from './snapshot.ts';

/** The first of `ordered`, and the brokers that could go with it once every replica is in sync. */
export function nextBatch<T extends Planned>(
  ordered: readonly T[],
  situation: Situation,
  policy: Policy,
  maxParallel: number,
): T[] {
  const { snapshot, budgets } = situation;
  const members = new Map(situation.members.map((member) => [member.name, member]));
  const brokerOf = (planned: T) => {
    const [member, identity] = [members.get(planned.name), identityOf(snapshot, planned.name)];
    const isFit = member && !isReplaced(member.pod, planned.uid) && !troubleOf(nodeOf(snapshot, planned.name));
    return isFit && identity && !identity.controller ? [{ planned, member, ...identity }] : [];
  };
  const [first] = ordered.slice(0, 1).flatMap(brokerOf);
  if (!first || maxParallel === 1) return ordered.slice(0, 1);

  const batch = [first];
  const needed = replicasNeeded(policy);
  const isNear = (broker: typeof first) => Number(broker.rack === first.rack);
  for (const broker of ordered
    .slice(1)
    .flatMap(brokerOf)
    .toSorted((a, b) => isNear(b) - isNear(a))) {
    if (batch.length === maxParallel) break;
    const { member, nodeId } = broker;
    const gone = new Set([...batch.map((other) => other.nodeId), nodeId]);
    const fits =
      !(member.serial && batch.some((other) => other.member.owner.uid === member.owner.uid)) &&
      (policy.ignorePdb ||
        !tooSmallBudget(
          [...batch, broker].flatMap((each) => each.member.pod ?? []),
          budgets,
        )) &&
      hostedBy(snapshot, nodeId).every(
        (partition) => partition.replicas.reduce((sum, id) => sum + Number(!gone.has(id)), 0) >= needed(partition),
      );
    if (fits) batch.push(broker);
  }
  return batch.map(({ planned }) => planned);
}

/** Every batch of a roll, as it would go if nothing changed. */
export function planBatches<T extends Planned>(
  ordered: readonly T[],
  situation: Situation,
  policy: Policy,
  maxParallel: number,
): T[][] {
  const batches: T[][] = [];
  for (let left = ordered; left.length > 0; ) {
    const batch = nextBatch(left, situation, policy, maxParallel);
    batches.push(batch);
    left = left.filter((pod) => !batch.includes(pod));
  }
  return batches;
}

/** As much of a batch as is safe together just now, or else what its first pod waits for. */
export function safePart(
  batch: readonly Member[],
  situation: Situation,
  policy: Policy,
): { safe: Member[] } | { blocker: Blocker } {
  const safe: Member[] = [];
  for (const member of batch) {
    const blocker = restartBlocker([...safe, member], situation, policy);
    if (blocker && safe.length === 0) return { blocker };
    if (!blocker) safe.push(member);
  }
  return { safe };
}
