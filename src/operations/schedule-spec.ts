// A schedule as Temporal holds it. Temporal's own calendars skip or double a time on the days that clocks change, so
// the Schedule lists the next openings one by one, and is written again as they pass.
import type { Client, ScheduleDescription } from '@temporalio/client';
import { defaultPayloadConverter, msToTs, mapToPayloads } from '@temporalio/common';
import { MIN_OPENING_MS, openings } from '../windows/calendar.ts';
import { describeCalendar } from '../windows/describe.ts';
import { asSummary } from './markdown.ts';
import { titleOf } from './progress.ts';
import { type Recurrence, SCHEDULE_WORKFLOW } from './schedule.ts';
import { clip, oneLine } from './text.ts';
import { calendarOf } from './timing.ts';

const LISTED_OPENINGS = 10;
/** Temporal deletes a Schedule that has no time left, as it would after a long time without workers. */
const KEEP_ALIVE_MS = Date.UTC(2099, 11, 31);
const CATCH_UP_MS = 365 * 86_400_000;
const BUFFER_ONE = 2;

/** The field of the action's memo that holds the start of the last opening that had a run. This is a stored format. */
const SERVED = 'served';

/** The starts of the next openings that are long enough to use. */
export function nextOpeningsOf({ request }: Recurrence, count: number): number[] {
  const nowMs = Date.now();
  return openings(calendarOf(request), nowMs)
    .take(1000)
    .filter(({ startMs, endMs }) => startMs > nowMs && endMs - startMs >= MIN_OPENING_MS)
    .take(count)
    .map(({ startMs }) => startMs)
    .toArray();
}

export function servedOpeningOf({ action }: ScheduleDescription): unknown {
  return action.memo?.[SERVED];
}

export async function createTemporalSchedule(client: Client, recurrence: Recurrence, taskQueue: string): Promise<void> {
  await client.schedule.create({
    scheduleId: recurrence.id,
    spec: { cronExpressions: cronOf(recurrence, nextOpeningsOf(recurrence, LISTED_OPENINGS)) },
    policies: { overlap: 'BUFFER_ONE', catchupWindow: CATCH_UP_MS },
    action: {
      type: 'startWorkflow',
      workflowType: SCHEDULE_WORKFLOW,
      workflowId: workflowIdOf(recurrence),
      taskQueue,
      args: [recurrence],
      staticSummary: summaryOf(recurrence),
    },
  });
}

/**
 * Lists the next openings, and notes one that has had its run, as Temporal forgets a run after its retention. Temporal
 * drops an update that has met another change without a word, so this must be called again before long.
 */
export async function updateTemporalSchedule(
  client: Client,
  described: ScheduleDescription,
  recurrence: Recurrence,
  { taskQueue, served = servedOpeningOf(described) }: { taskQueue: string; served?: unknown },
): Promise<void> {
  const { scheduleId, action, info, raw } = described;
  const next = nextOpeningsOf(recurrence, LISTED_OPENINGS);
  const isListed = next.every((startMs, index) => info.nextActionTimes[index]?.getTime() === startMs);
  if (isListed && served === servedOpeningOf(described) && action.taskQueue === taskQueue) return;

  // The SDK's own update could undo a pause, and would sign the argument anew.
  const startWorkflow = {
    input: { payloads: raw.schedule?.action?.startWorkflow?.input?.payloads },
    workflowType: { name: SCHEDULE_WORKFLOW },
    workflowId: workflowIdOf(recurrence),
    taskQueue: { name: taskQueue },
    memo: {
      fields: mapToPayloads<string, unknown>(defaultPayloadConverter, served === undefined ? {} : { [SERVED]: served }),
    },
    userMetadata: { summary: defaultPayloadConverter.toPayload(summaryOf(recurrence)) },
  };
  await client.workflowService.updateSchedule({
    namespace: client.options.namespace,
    scheduleId,
    conflictToken: raw.conflictToken,
    requestId: crypto.randomUUID(),
    schedule: {
      spec: { cronString: cronOf(recurrence, next) },
      policies: { overlapPolicy: BUFFER_ONE, catchupWindow: msToTs(CATCH_UP_MS) },
      state: raw.schedule?.state,
      action: { startWorkflow },
    },
  });
}

/** Each expression names one second. The UI shows its comment in place of a frequency. */
function cronOf(recurrence: Recurrence, timesMs: readonly number[]): string[] {
  const what = `${titleOf(recurrence)}, once per opening ${describeCalendar(calendarOf(recurrence.request))}`;
  const comment = clip(oneLine(what), 200);
  return [...timesMs.filter((ms) => ms < KEEP_ALIVE_MS), KEEP_ALIVE_MS].map((ms) => {
    const [year, month, day, hour, minute, second] = new Date(ms).toISOString().split(/\D/).map(Number);
    return `${second} ${minute} ${hour} ${day} ${month} * ${year} #${comment}`;
  });
}

function workflowIdOf({ id }: Recurrence): string {
  return `start-run-of-${id}`;
}

function summaryOf(recurrence: Recurrence): string {
  return asSummary(`Starts ${titleOf(recurrence)} for the schedule ${recurrence.id}`);
}
