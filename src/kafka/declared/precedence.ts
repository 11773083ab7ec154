// Which of the applies and deletes of one cluster is the newest.
import * as z from 'zod';

const Request = z.object({
  id: z.string(),
  /** Of what it declares. Two requests that declare the same never supersede each other. */
  digest: z.string(),
  timeMs: z.number(),
});

/** An annotation of a Lease. This is a stored format. */
export const Latest = z.object({
  any: Request.optional(),
  /** The latest that did not come from a schedule. */
  direct: Request.optional(),
});

export type Request = z.output<typeof Request>;
export type Latest = z.output<typeof Latest>;

export interface Contender extends Request {
  /** Whether it has been the latest before, so that any other which is there now came after it, whatever the clocks say. */
  readonly wasLatest: boolean;
  readonly scheduleTimeMs?: number;
}

/** A time that lies ahead comes from a wrong clock, and must not lock out every request until then. */
export function supersederOf({ any, direct }: Latest, own: Contender, nowMs: number): Request | undefined {
  const differs = (other: Request | undefined): other is Request => other !== undefined && other.digest !== own.digest;
  const isAfter = ({ timeMs }: Request, sinceMs = Infinity) => sinceMs < timeMs && timeMs <= nowMs;
  if (differs(any) && (own.wasLatest || isAfter(any, own.timeMs))) return any;
  return differs(direct) && isAfter(direct, own.scheduleTimeMs) ? direct : undefined;
}

/** For a request that nothing supersedes. */
export function withRequest(latest: Latest, { id, digest, timeMs, scheduleTimeMs }: Contender): Latest {
  const newer = (other: Request | undefined) =>
    other?.digest === digest && other.timeMs >= timeMs ? other : { id, digest, timeMs };
  return { any: newer(latest.any), direct: scheduleTimeMs === undefined ? newer(latest.direct) : latest.direct };
}
