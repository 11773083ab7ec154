import { Context } from '@temporalio/activity';
import {
  type Client,
  type ScheduleDescription,
  ScheduleNotFoundError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { PawlError } from '../operations/failure.ts';
import { launchOperation } from '../operations/launch.ts';
import {
  filterForRuns,
  isRunOf,
  latestTriggered,
  openingIds,
  type Recurrence,
  recurrenceOf,
} from '../operations/schedule.ts';
import { calendarOf, expectOpening } from '../operations/timing.ts';
import { LONGEST_DAYS } from '../windows/calendar.ts';
import type { Span } from '../windows/pattern.ts';
import type { Deps } from './deps.ts';

/** The field of the Schedule's action's memo that holds the start of the last opening that had a run. */
const SERVED = 'served';

export interface Launched {
  readonly outcome: string;
  /** Until the window next opens or closes. Absent if the schedule is paused or gone, or its window is over. */
  readonly lookAgainInMs?: number;
}

/** Starts the run of the present opening, unless there has been one. The schedule is read afresh, as it may have been replaced. */
export async function launchScheduled(deps: Deps, id: string): Promise<Launched> {
  const { temporal, key, log } = deps;
  const described = await temporal.schedule
    .getHandle(id)
    .describe()
    .catch((error: unknown) => (error instanceof ScheduleNotFoundError ? undefined : Promise.reject(error)));
  if (!described || described.state.paused) return { outcome: 'the schedule is paused or gone' };

  try {
    const recurrence = recurrenceOf(described, key);
    if (!recurrence) {
      const outcome = "the schedule does not bear the signature of a pawl server with this worker's key";
      log.error({ schedule: id }, outcome);
      return { outcome, lookAgainInMs: 60_000 };
    }
    const opening = expectOpening(calendarOf(recurrence.request), 'INVALID_REQUEST', LONGEST_DAYS);
    if (opening.startMs > Date.now())
      return { outcome: 'the window is closed', lookAgainInMs: opening.startMs - Date.now() };
    if (described.action.memo?.[SERVED] === opening.startMs)
      return { outcome: 'this opening already has a run', lookAgainInMs: opening.endMs - Date.now() };

    const outcome = await serve(deps, described, key.decrypt(recurrence, recurrence.operation), opening);
    await markServed(temporal, described, opening);
    // Temporal drops an update that has met another change without a word, so the next look reads it back.
    return { outcome, lookAgainInMs: 1000 };
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    await temporal.schedule.getHandle(id).pause(error.message);
    return { outcome: error.message };
  }
}

async function serve(
  { temporal, key, log, isExposed }: Deps,
  described: ScheduleDescription,
  recurrence: Recurrence,
  { startMs, endMs }: Span,
): Promise<string> {
  const find = (id: string) =>
    temporal.workflow
      .getHandle(id)
      .describe()
      .catch((error: unknown) => (error instanceof WorkflowNotFoundError ? undefined : Promise.reject(error)));
  const ids = openingIds(recurrence, startMs, key);
  const holders = await Promise.all(ids.map(find));
  // An earlier attempt may have started the run and not confirmed it, which launching it again mends.
  const begun = ids.find((_, index) => isRunOf(recurrence, holders[index]?.memo));

  if (!begun) {
    // A run that goes on from an earlier opening takes this one's place, or pods could restart twice in one night.
    const since = new Date(startMs).toISOString();
    const { count } = await temporal.workflow.count(
      `${filterForRuns(recurrence)} AND (ExecutionStatus = 'Running' OR CloseTime >= '${since}')`,
    );
    const { runs } = await latestTriggered(recurrence, Date.now(), find);
    if (count > 0 || runs.some(({ closeTime }) => !closeTime || closeTime.getTime() >= startMs))
      return 'another run takes the place of this opening';
  }

  const id = begun ?? ids.find((_, index) => !holders[index]);
  if (!id) throw new Error(`other workflows have the ids ${ids.join(' and ')}`);
  const { request, payload, terms } = recurrence;
  const operation = { ...recurrence.operation, id, scheduleTime: described.info.createdAt.toISOString() };
  await launchOperation(temporal, key, {
    operation,
    request,
    payload,
    taskQueue: Context.current().info.taskQueue,
    schedule: recurrence.id,
    terms: { ...terms, openingEndMs: Math.min(endMs, Number.MAX_SAFE_INTEGER), isExposed },
  });
  if (!isRunOf(recurrence, (await find(id))?.memo)) throw new Error(`someone has just taken the id ${id}`);
  if (!begun) log.info({ operation, schedule: recurrence.id }, 'started a scheduled run');
  return `started ${id}`;
}

/** Temporal forgets a run after its retention, which an opening may outlast. The SDK's own update could undo a pause. */
async function markServed(client: Client, { scheduleId, raw }: ScheduleDescription, { startMs }: Span): Promise<void> {
  const { schedule, conflictToken } = raw;
  const memo = { fields: { [SERVED]: defaultPayloadConverter.toPayload(startMs) } };
  await client.workflowService.updateSchedule({
    namespace: client.options.namespace,
    scheduleId,
    conflictToken,
    requestId: crypto.randomUUID(),
    schedule: { ...schedule, action: { startWorkflow: { ...schedule?.action?.startWorkflow, memo } } },
  });
}
