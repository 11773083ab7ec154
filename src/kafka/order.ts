import { isBroken, isReplaced, type Member } from './members.ts';
import { quorumIn, type Snapshot } from './snapshot.ts';

/**
 * Broken pods go first, as nothing else can be judged safe while they are down. Then pods already on their way
 * back, controllers with the active one last (so that it moves once), and brokers.
 */
export function orderRestarts<Planned extends { readonly name: string; readonly uid: string }>(
  planned: readonly Planned[],
  members: readonly Member[],
  snapshot: Snapshot,
  nowMs: number,
): Planned[] {
  const active = quorumIn(snapshot)?.leader;
  const rank = ({ name, uid }: Planned): number => {
    const member = members.find((other) => other.name === name);
    if (!member || isReplaced(member.pod, uid)) return 1;
    if (isBroken(member, nowMs)) return 0;
    // A silent node's role is unknown, so it must not come after the active controller.
    const identity = snapshot.find(({ pod }) => pod === name)?.answer?.identity;
    if (!identity) return 2;
    if (identity.controller) return identity.nodeId === active ? 4 : 3;
    return 5;
  };
  return planned.toSorted((a, b) => rank(a) - rank(b));
}
