// Kafka throttles a replica only if its topic lists it and its broker has a rate, and never clears either.
import * as z from 'zod';
import { addedBy, type Move } from './moves.ts';

export const SIDES = ['leader', 'follower'] as const;
type Side = (typeof SIDES)[number];

export const rateOption = (side: Side) => `${side}.replication.throttled.rate`;
export const listOption = (side: Side) => `${side}.replication.throttled.replicas`;

/** A broker's rate as pawl sets it, and as it was. */
export const SavedRate = z.object({
  id: z.int(),
  side: z.enum(SIDES),
  value: z.string(),
  before: z.string().optional(),
});
/** The entries that pawl adds to a topic's list, and whether the topic had one. */
export const SavedList = z.object({
  topic: z.string(),
  side: z.enum(SIDES),
  added: z.array(z.string()),
  wasSet: z.boolean(),
});

export type SavedRate = z.output<typeof SavedRate>;
type SavedValue = Pick<SavedRate, 'value' | 'before'>;
export type SavedList = z.output<typeof SavedList>;

/** `valueOf` gives what a topic has now. One that throttles all its replicas already is left as it is. */
export function listsFor(
  moves: readonly Move[],
  valueOf: (topic: string, side: Side) => string | undefined,
): SavedList[] {
  const copying = moves.filter((move) => addedBy(move).length > 0);
  return [...Map.groupBy(copying, ({ topic }) => topic)].flatMap(([topic, own]) =>
    SIDES.flatMap((side) => {
      const before = valueOf(topic, side);
      const wanted = own.flatMap((move) =>
        (side === 'leader' ? move.from : addedBy(move)).map((id) => `${move.index}:${id}`),
      );
      const added = missingFrom(before, wanted);
      return added.length > 0 ? [{ topic, side, added, wasSet: before !== undefined }] : [];
    }),
  );
}

export function withEntries(value: string | undefined, { added }: SavedList): string | undefined {
  const missing = missingFrom(value, added);
  return missing.length > 0 ? [...entriesOf(value), ...missing].join() : value;
}

/** Entries that someone else has added meanwhile stay. */
export function withoutEntries(value: string | undefined, { added, wasSet }: SavedList): string | undefined {
  const kept = entriesOf(value).filter((entry) => !added.includes(entry));
  if (kept.length === entriesOf(value).length) return value;
  return kept.length > 0 || wasSet ? kept.join() : undefined;
}

/** A value that someone has changed meanwhile is theirs, and stays. */
export function restoredValue(value: string | undefined, saved: SavedValue): string | undefined {
  return value === saved.value ? saved.before : value;
}

/** For a value that is yet to be set, or has been removed by a tool that clears them all. */
export function imposedValue(value: string | undefined, saved: SavedValue): string | undefined {
  return value === saved.before || value === undefined ? saved.value : value;
}

function missingFrom(value: string | undefined, wanted: readonly string[]): string[] {
  const present = new Set(entriesOf(value));
  return present.has('*') ? [] : wanted.filter((entry) => !present.has(entry));
}

function entriesOf(value = ''): string[] {
  return value.split(',').flatMap((entry) => entry.trim() || []);
}

/** A rate that an earlier batch has had to leave is pawl's own, so what was before that one counts. The wanted come first. */
export function withLeftovers(wanted: readonly SavedRate[], left: readonly SavedRate[]): SavedRate[] {
  const isSame = (a: SavedRate, b: SavedRate) => a.id === b.id && a.side === b.side;
  return [
    ...wanted.map((rate) => {
      const earlier = left.find((each) => isSame(each, rate));
      // It keeps the earlier rate for this batch, so that one value in the record tells what is pawl's.
      return earlier && rate.before === earlier.value ? earlier : rate;
    }),
    ...left.filter((each) => !wanted.some((rate) => isSame(each, rate))),
  ];
}
