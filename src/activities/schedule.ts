import { Context } from '@temporalio/activity';
import { ScheduleNotFoundError, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import { PawlError } from '../operation/failure.ts';
import { startOptions } from '../operation/launch.ts';
import { SEARCH_ATTRIBUTES } from '../operation/protocol.ts';
import { latestTriggered, type Recurrence, runId } from '../operation/schedule.ts';
import { calendarOf, expectOpening } from '../operation/timing.ts';
import type { Deps } from './deps.ts';
import { LONGEST_DAYS } from '../windows/calendar.ts';

export interface Launched {
  readonly outcome: string;
  /** Until the window next opens or closes. Absent if the schedule is paused or gone, or its window is over. */
  readonly lookAgainInMs?: number;
}

/** Starts the run of the present opening, unless there has been one. The schedule is read afresh, as it may have been replaced. */
export async function launchScheduled({ temporal, log }: Deps, id: string): Promise<Launched> {
  const described = await temporal.schedule
    .getHandle(id)
    .describe()
    .catch((error: unknown) => (error instanceof ScheduleNotFoundError ? undefined : Promise.reject(error)));
  if (!described || described.state.paused) return { outcome: 'the schedule is paused or gone' };
  const { operation, request, payload } = (described.action.args ?? [])[0] as Recurrence;

  let opening;
  try {
    opening = expectOpening(calendarOf(request), 'INVALID_REQUEST', LONGEST_DAYS);
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    await temporal.schedule.getHandle(id).pause(error.message);
    return { outcome: error.message };
  }
  if (opening.startMs > Date.now())
    return { outcome: 'the window is closed', lookAgainInMs: opening.startMs - Date.now() };

  // A run that goes on from an earlier opening takes this one's place, or pods could restart twice in one night.
  const since = new Date(opening.startMs).toISOString();
  const { count } = await temporal.workflow.count(
    `${SEARCH_ATTRIBUTES.schedule} = '${id}' AND (ExecutionStatus = 'Running' OR CloseTime >= '${since}')`,
  );
  const triggered = await latestTriggered(id, Date.now(), (run) =>
    temporal.workflow
      .getHandle(run)
      .describe()
      .catch((error: unknown) => (error instanceof WorkflowNotFoundError ? undefined : Promise.reject(error))),
  );
  const isTaken =
    count > 0 || triggered.runs.some(({ closeTime }) => !closeTime || closeTime.getTime() >= opening.startMs);
  const run = { ...operation, id: runId(id, opening.startMs), scheduleTime: described.info.createdAt.toISOString() };
  const lookAgainInMs = opening.endMs - Date.now();
  if (isTaken) return { outcome: 'this opening already has a run', lookAgainInMs };
  const { taskQueue } = Context.current().info;
  await temporal.workflow
    .start(run.kind, startOptions({ operation: run, request, payload, taskQueue, schedule: id }))
    .catch((error: unknown) => error instanceof WorkflowExecutionAlreadyStartedError || Promise.reject(error));
  log.info({ operation: run, schedule: id }, 'started a scheduled run');
  return { outcome: `started ${run.id}`, lookAgainInMs };
}
