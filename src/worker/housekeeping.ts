// What every lasting worker does by itself, beside the tasks that Temporal gives it.
import { setTimeout as sleep } from 'node:timers/promises';
import { ScheduleNotFoundError } from '@temporalio/client';
import type { Logger } from 'pino';
import { taskQueueOf } from '../operations/protocol.ts';
import { reconcileSchedule } from '../operations/schedule-runs.ts';
import { isScheduleAction, recurrenceOf } from '../operations/schedule.ts';
import { moveRuns } from './format-1/move.ts';
import type { Keyed } from './key-store.ts';

/** Temporal's index lags most just after a start, so the first rounds come sooner. */
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [2000, 60_000];

/** `queue` is the task queue's name as it was configured. */
export function startHousekeeping(temporal: Keyed, queue: string, log: Logger): AbortController {
  const stop = new AbortController();
  const repeat = async (what: string, work: () => Promise<unknown>) => {
    for (let pauseMs = FIRST_PAUSE_MS; !stop.signal.aborted; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      await work().catch(
        (error: unknown) => stop.signal.aborted || log.warn({ err: error }, `cannot ${what} just now`),
      );
      await sleep(pauseMs, undefined, { signal: stop.signal }).catch(() => undefined);
    }
  };
  void repeat('move the operations of the previous release', () => moveRuns(temporal, queue, log));
  void repeat('look after the schedules', () => reconcileSchedules(temporal, queue, log));
  return stop;
}

/** This moves Schedules of format 1, and catches up with one that was resumed in Temporal or whose update was dropped. */
async function reconcileSchedules({ client, key, isIsolated }: Keyed, queue: string, log: Logger): Promise<void> {
  const taskQueue = taskQueueOf(queue);
  for await (const { scheduleId, action } of client.schedule.list()) {
    if (!isScheduleAction(action)) continue;
    try {
      const described = await client.schedule.getHandle(scheduleId).describe();
      const recurrence = [queue, taskQueue].includes(described.action.taskQueue) && recurrenceOf(described, key);
      if (recurrence)
        await reconcileSchedule({ client, key, taskQueue, described, recurrence }, { isExposed: isIsolated === false });
    } catch (error) {
      // The list lags behind a delete.
      if (!(error instanceof ScheduleNotFoundError))
        log.warn({ err: error, schedule: scheduleId }, 'cannot look after a schedule just now');
    }
  }
}
