import * as z from 'zod';
import type { NewOperation } from './launch.ts';
import { personName } from './request.ts';

export const SCHEDULE_WORKFLOW = 'FollowSchedule';

/** The argument of a Temporal Schedule's workflow. This is a stored format. */
export interface Recurrence extends Pick<NewOperation, 'request' | 'payload'> {
  readonly id: string;
  readonly operation: Omit<NewOperation['operation'], 'id'>;
}

export const scheduleId = z
  .string({ error: 'is required' })
  .regex(/^[A-Za-z0-9][\w.-]{0,99}$/, 'must be up to 100 letters, digits and _.- and start with a letter or digit');

export const scheduleRequest = z.object({
  id: scheduleId,
  reason: z.string().max(500, 'is too long').optional(),
  by: personName.optional(),
  outsideWindow: z.boolean().default(false),
});

/** Such as "nightly-20261226-2200". It holds the time in UTC, so that one opening can start only one run. */
export function runId(schedule: string, atMs: number): string {
  const time = new Date(atMs).toISOString().slice(0, 19).replace(/:00$/, '');
  return `${schedule}-${time.replace(/[-:]/g, '').replace('T', '-')}`;
}

/**
 * The runs that were triggered in this minute and the last, and the id for the next. Temporal's index may not show
 * them yet, so they are found by id. Two triggers at one moment get the same id, and so start one run.
 */
export async function latestTriggered<Run>(
  schedule: string,
  nowMs: number,
  find: (id: string) => Promise<Run | undefined>,
): Promise<{ runs: Run[]; nextId: string }> {
  const runs: Run[] = [];
  const firstFreeId = async (minute: number) => {
    for (let number = 1; ; number++) {
      const id = `${runId(schedule, minute * 60_000)}-triggered${number > 1 ? `-${number}` : ''}`;
      const run = await find(id);
      if (run === undefined) return id;
      runs.push(run);
    }
  };
  const minute = Math.floor(nowMs / 60_000);
  await firstFreeId(minute - 1);
  return { runs, nextId: await firstFreeId(minute) };
}
