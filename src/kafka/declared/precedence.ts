// Which of the applies and deletes of one cluster is the newest.
import * as z from 'zod';

/** An annotation of a Lease. This is a stored format. */
export const Latest = z.object({
  id: z.string(),
  /** Of what it declares. A request never supersedes the one before it if both declare the same. */
  digest: z.string(),
  timeMs: z.number(),
  /** Rises whenever the digest changes. */
  generation: z.number(),
});

export type Latest = z.output<typeof Latest>;

export interface Contender extends Omit<Latest, 'generation'> {
  /** Set once it has been the latest. Any other generation then came after it, whatever the clocks say. */
  readonly generation?: number;
}

/** A time that lies ahead comes from a wrong clock, and must not lock out every request until then. */
export function isSuperseded(own: Contender, latest: Latest, nowMs: number): boolean {
  const differs = latest.digest !== own.digest;
  if (own.generation !== undefined) return differs || latest.generation > own.generation;
  return differs && own.timeMs < latest.timeMs && latest.timeMs <= nowMs;
}

/** For a request that is not superseded. */
export function withRequest(latest: Latest | undefined, { id, digest, timeMs }: Contender): Latest {
  if (latest?.digest !== digest) return { id, digest, timeMs, generation: (latest?.generation ?? 0) + 1 };
  return latest.timeMs >= timeMs ? latest : { ...latest, id, timeMs };
}
