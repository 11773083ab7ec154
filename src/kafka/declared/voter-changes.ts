// The next change of a dynamic quorum's voters. Kafka takes one at a time, and does not check that a majority is left.
import type { Follower, Quorum } from '../../clients/kafka/answers.ts';
import { formatList } from '../format-list.ts';

export interface VoterChange {
  readonly action: 'add' | 'remove';
  readonly id: number;
  readonly directoryId: string;
  /** The node has a new disk, with which it is added next. */
  readonly isReplacing?: boolean;
}

export interface WantedVoters {
  readonly wanted: readonly number[];
  /** No other voter is ever removed, since someone else has added it. */
  readonly retiring: readonly number[];
  /** The nodes that run as controllers, and have just answered. */
  readonly running: ReadonlySet<number>;
  /** The request accepts that these are down. */
  readonly skipped?: readonly number[];
}

/** Kafka's default for `controller.quorum.fetch.timeout.ms`. */
const CAUGHT_UP_WITHIN_MS = 2000;

function isCaughtUp({ leader, voters }: Quorum, { lastCaughtUpMs }: Follower): boolean {
  const nowMs = voters.find(({ id }) => id === leader)?.lastCaughtUpMs ?? Infinity;
  return lastCaughtUpMs >= 0 && nowMs - lastCaughtUpMs < CAUGHT_UP_WITHIN_MS;
}

/** Kafka lists an observer for minutes after it has gone, so only one that follows just now counts. */
function observerOf(quorum: Quorum, id: number): Follower | undefined {
  return quorum.observers.find((each) => each.id === id && each.directoryId && isCaughtUp(quorum, each));
}

/** The voters whose node follows the log from another disk than the one that votes. */
export function lostVotersIn(quorum: Quorum): Follower[] {
  return quorum.voters.filter((voter) => {
    const { directoryId = voter.directoryId } = observerOf(quorum, voter.id) ?? {};
    return voter.directoryId !== undefined && directoryId !== voter.directoryId && !isCaughtUp(quorum, voter);
  });
}

/** Undefined once the voters are as wanted. Additions come first, and the leader goes last. */
export function nextVoterChange(
  quorum: Quorum,
  { wanted, retiring, running, skipped = [] }: WantedVoters,
): VoterChange | { readonly waitsFor: string } | undefined {
  const { voters, leader } = quorum;
  const isWell = (voter: Follower) => running.has(voter.id) && isCaughtUp(quorum, voter);
  const removal = ({ id, directoryId = '' }: Follower, mustBeWell: readonly number[]) => {
    const rest = voters.filter((each) => each.id !== id);
    const unwell = rest.filter((each) => !isWell(each)).map((each) => each.id);
    return 2 * unwell.length < rest.length && !unwell.some((each) => mustBeWell.includes(each))
      ? ({ action: 'remove', id, directoryId } as const)
      : { waitsFor: `node ${id} stays a voter while node ${formatList(unwell, 10)} is down or behind` };
  };

  const [lost] = lostVotersIn(quorum).filter(({ id }) => wanted.includes(id) && running.has(id));
  const missing = wanted.filter((id) => !voters.some((each) => each.id === id));
  const [ready] = missing.flatMap((id) => (running.has(id) && observerOf(quorum, id)) || []);
  if (ready) return { action: 'add', id: ready.id, directoryId: ready.directoryId ?? '' };
  if (lost) return { ...removal(lost, []), isReplacing: true };
  if (missing.length > 0)
    return { waitsFor: `node ${formatList(missing, 10)} has not caught up with the quorum as a controller yet` };

  const rank = (voter: Follower) => (voter.id === leader ? 2 : Number(isWell(voter)));
  const [going] = voters.filter(({ id }) => retiring.includes(id)).toSorted((a, b) => rank(a) - rank(b));
  if (going) return removal(going, isWell(going) ? wanted.filter((id) => !skipped.includes(id)) : []);
  // One that has only just started with a new disk would otherwise pass for done.
  const behind = voters.filter((voter) => wanted.includes(voter.id) && running.has(voter.id) && !isWell(voter));
  return behind.length > 0
    ? {
        waitsFor: `node ${formatList(
          behind.map(({ id }) => id),
          10,
        )} has not caught up with the quorum yet`,
      }
    : undefined;
}
