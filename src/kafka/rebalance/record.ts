// What pawl notes in the cluster before it throttles or moves anything. This is a stored format.
import * as z from 'zod';
import type { Reassignment } from '../../clients/kafka/answers.ts';
import { isSameOrder, keyOf } from './moves.ts';
import { SavedList, SavedRate } from './throttles.ts';

const ids = z.array(z.int()).readonly();

export const MovesRecord = z.object({
  operation: z.string(),
  /** Which of that operation's runs of moves this is, since an apply may have several. */
  run: z.int(),
  /** What that run has moved before the batch. */
  moved: z.object({
    replicas: z.number(),
    bytes: z.number(),
    leaders: z.number(),
    partitions: z.number(),
    dropped: z.number().optional(),
  }),
  /** The moves that have been started, or are about to be. */
  batch: z.array(
    z.object({ topic: z.string(), index: z.int(), bytes: z.number(), from: ids, to: ids, leader: z.int() }),
  ),
  lists: z.array(SavedList),
  /** Those of a broker that does not answer outlast their batch. */
  rates: z.array(SavedRate),
});

export type MovesRecord = z.output<typeof MovesRecord>;
export type Started = MovesRecord['batch'][number];

/** A partition that someone has since given another target is theirs. */
export function stillRunning(batch: readonly Started[], running: readonly Reassignment[]): Started[] {
  const targets = new Map(running.map((each) => [keyOf(each), each.target]));
  return batch.filter((move) => isSameOrder(move.to, targets.get(keyOf(move))));
}

/** Nothing is left in Kafka to finish or to put back. */
export function isSpent({ batch, rates }: MovesRecord): boolean {
  return batch.length + rates.length === 0;
}
