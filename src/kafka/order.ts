import { isReplaced } from './members.ts';
import { isRequested } from './reasons.ts';
import { needsReplacing, type Situation } from './restart.ts';
import { diskTroubleOf, identityOf, nodeOf, type Policy, quorumIn } from './snapshot.ts';

export interface Planned {
  readonly name: string;
  readonly uid: string;
}

/**
 * Broken pods go first, as nothing else can be judged safe while they are down. Then pods already on their way
 * back, controllers with the active one last (so that it moves once), and brokers.
 */
export function orderRestarts<T extends Planned>(
  planned: readonly T[],
  situation: Omit<Situation, 'budgets'>,
  policy: Policy,
): T[] {
  const members = new Map(situation.members.map((member) => [member.name, member]));
  const active = quorumIn(situation.snapshot)?.leader;
  const rank = ({ name, uid }: Planned): number => {
    const member = members.get(name);
    if (!member || isReplaced(member.pod, uid)) return 1;
    if (needsReplacing(member, situation, policy)) return 0;
    // A silent node's role is unknown, so it must not come after the active controller.
    const identity = identityOf(situation.snapshot, name);
    if (!identity) return 2;
    // No other pod can restart while this one lacks a disk.
    if (diskTroubleOf(nodeOf(situation.snapshot, name))) return 2;
    const role = identity.controller ? (identity.nodeId === active ? 4 : 3) : 5;
    // Strimzi's Drain Cleaner asks for restarts this way, and a node's drain waits for them.
    return isRequested(member.pod) ? role - 0.5 : role;
  };
  const ranks = new Map(planned.map((pod) => [pod, rank(pod)]));
  return planned.toSorted((a, b) => (ranks.get(a) ?? 0) - (ranks.get(b) ?? 0));
}
