import { ApplicationFailure, Context } from '@temporalio/activity';
import { ScheduleNotFoundError } from '@temporalio/client';
import { describeFailure, PawlError } from '../operations/failure.ts';
import { reconcileSchedule, triggerRun } from '../operations/schedule-runs.ts';
import { recurrenceOf } from '../operations/schedule.ts';
import { calendarOf } from '../operations/timing.ts';
import { openings } from '../windows/calendar.ts';
import type { Deps } from './deps.ts';

/** Temporal does not say who has pressed the button. */
const TRIGGERED_BY = 'a trigger in Temporal (unverified)';

/** A Schedule that fires at the start of an opening gets that opening's run. At any other time, someone has triggered it. */
export async function startScheduledRun(deps: Deps, id: string, firedAtMs: number): Promise<string> {
  const { temporal: client, key, allowed, isExposed, log } = deps;
  // The schedule is read afresh, as anyone can start this workflow with any argument.
  const described = await client.schedule
    .getHandle(id)
    .describe()
    .catch((error: unknown) => (error instanceof ScheduleNotFoundError ? undefined : Promise.reject(error)));
  if (!described) return 'the schedule is gone';
  try {
    const recurrence = recurrenceOf(described, key);
    if (!recurrence)
      throw refusal(
        "the schedule does not bear the signature of a pawl server with this worker's key",
        'Create schedules through pawl',
      );
    const schedule = { client, key, taskQueue: Context.current().info.taskQueue, described, recurrence };
    const [opening] = openings(calendarOf(recurrence.request), firedAtMs, { lookBackDays: 1, days: 0 });
    if (opening?.startMs === firedAtMs) return await reconcileSchedule(schedule, { isExposed });
    // A Schedule of format 1 fired every minute, and Temporal starts a tick that was due at its move with the new action.
    if (firedAtMs % 60_000 === 0 && firedAtMs <= (described.info.lastUpdatedAt?.getTime() ?? 0))
      return 'no run was due. If this was a trigger, send it again';

    if (isExposed)
      throw refusal(
        'other users of the machine can reach this Temporal, so its triggers do not count',
        `Run "pawl schedule trigger ${id}"`,
      );
    const terms = { allowed: recurrence.terms?.allowed ?? allowed };
    const run = await triggerRun(schedule, { changes: { requester: TRIGGERED_BY }, terms, sinceMs: firedAtMs });
    log.info({ schedule: id, run }, 'started a run on a trigger in Temporal');
    return `started ${run}, which disrupts only while the window is open`;
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    log.error({ schedule: id }, error.message);
    throw Object.assign(ApplicationFailure.nonRetryable(describeFailure(error.failure), error.failure.type), {
      stack: '',
    });
  }
}

function refusal(message: string, nextStep: string): PawlError {
  return new PawlError('FORBIDDEN', message, { nextStep });
}
