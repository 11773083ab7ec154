// Starts the runs of a schedule, for the API and for workers alike. Each call may be repeated, also at the same time.
import { type Client, type ScheduleDescription, WorkflowNotFoundError } from '@temporalio/client';
import { LONGEST_DAYS, openings } from '../windows/calendar.ts';
import type { Span } from '../windows/pattern.ts';
import { PawlError } from './failure.ts';
import type { Key } from './key.ts';
import { launchOperation } from './launch.ts';
import type { Memo } from './progress.ts';
import type { Terms } from './protocol.ts';
import type { CommonRequest } from './request.ts';
import { servedOpeningOf, updateTemporalSchedule } from './schedule-spec.ts';
import { filterForRuns, isRunOf, openingIds, type Recurrence, runId } from './schedule.ts';
import { calendarOf, expectOpening } from './timing.ts';

/** A schedule that pawl has admitted, and where its runs go. */
export interface Scheduled {
  readonly client: Client;
  readonly key: Key;
  readonly taskQueue: string;
  readonly described: ScheduleDescription;
  readonly recurrence: Recurrence;
}

type Run = NonNullable<Awaited<ReturnType<typeof find>>>;

/** Starts the run of the present opening if it has had none, and lists the next openings. Returns what came of it. */
export async function reconcileSchedule(schedule: Scheduled, { isExposed }: Pick<Terms, 'isExposed'>): Promise<string> {
  const { client, described, recurrence, taskQueue } = schedule;
  const update = (served?: number) => updateTemporalSchedule(client, described, recurrence, { taskQueue, served });
  if (described.state.paused) return update().then(() => 'the schedule is paused');
  try {
    const opening = expectOpening(calendarOf(recurrence.request), 'INVALID_REQUEST', LONGEST_DAYS);
    if (opening.startMs > Date.now()) return await update().then(() => 'the window is closed');
    if (servedOpeningOf(described) === opening.startMs)
      return await update().then(() => 'this opening has had its run');
    const outcome = await serve(schedule, opening, { isExposed });
    await update(opening.startMs);
    return outcome;
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    await client.schedule.getHandle(recurrence.id).pause(error.message);
    return error.message;
  }
}

/** Starts a run now, and returns its id. With `sinceMs`, a run that was started after that time counts as this one. */
export async function triggerRun(
  schedule: Scheduled,
  { changes, terms, sinceMs }: { changes: Partial<CommonRequest>; terms: Omit<Terms, 'fingerprint'>; sinceMs?: number },
): Promise<string> {
  const { client, key, recurrence } = schedule;
  const [opening] = openings(calendarOf(recurrence.request), Date.now(), { lookBackDays: 1, days: 0 });
  const { runs: triggered, nextId } = await latestTriggered(schedule);
  const since = sinceMs === undefined ? '' : ` OR StartTime >= '${new Date(sinceMs).toISOString()}'`;
  const listed = await Array.fromAsync(
    client.workflow.list({ query: `${filterForRuns(recurrence)} AND (ExecutionStatus = 'Running'${since})` }),
  );
  const ids = [
    ...(opening ? openingIds(recurrence, opening.startMs, key) : []),
    ...listed.map(({ workflowId }) => workflowId),
  ];
  const runs = [...triggered, ...(await Promise.all(ids.map((id) => find(client, id))))].filter((run): run is Run =>
    isRunOf(recurrence, run?.memo),
  );

  const own = runs.find(({ startTime }) => startTime.getTime() >= (sinceMs ?? Infinity));
  const open = runs.find(({ closeTime }) => !closeTime);
  // Starting it again confirms a run whose server stopped before it could.
  const again =
    own ?? ((open?.memo as Partial<Memo> | undefined)?.progress?.blocker?.reason === 'Unconfirmed' ? open : undefined);
  if (open && !again)
    throw new PawlError('CONFLICT', `the run ${open.workflowId} has not finished, and runs never overlap`, {
      nextStep: 'Wait for it, or cancel it',
    });
  const id = again?.workflowId ?? nextId;
  await launch(schedule, id, changes, { ...terms, creator: recurrence.terms?.creator });
  return id;
}

async function serve(schedule: Scheduled, { startMs, endMs }: Span, terms: Pick<Terms, 'isExposed'>): Promise<string> {
  const { client, key, recurrence } = schedule;
  const ids = openingIds(recurrence, startMs, key);
  const holders = await Promise.all(ids.map((id) => find(client, id)));
  // An earlier attempt may have started the run and not confirmed it, which launching it again mends.
  const begun = ids.find((_, index) => isRunOf(recurrence, holders[index]?.memo));

  if (!begun) {
    // A run that goes on from an earlier opening takes this one's place, or pods could restart twice in one night.
    const since = new Date(startMs).toISOString();
    const { count } = await client.workflow.count(
      `${filterForRuns(recurrence)} AND (ExecutionStatus = 'Running' OR CloseTime >= '${since}')`,
    );
    const { runs } = await latestTriggered(schedule);
    if (count > 0 || runs.some(({ closeTime }) => !closeTime || closeTime.getTime() >= startMs))
      return 'another run takes the place of this opening';
  }

  const id = begun ?? ids.find((_, index) => !holders[index]);
  if (!id) throw new Error(`other workflows have the ids ${ids.join(' and ')}`);
  await launch(
    schedule,
    id,
    {},
    { ...recurrence.terms, ...terms, openingEndMs: Math.min(endMs, Number.MAX_SAFE_INTEGER) },
  );
  return `started ${id}`;
}

async function launch(
  { client, key, taskQueue, described, recurrence }: Scheduled,
  id: string,
  changes: Partial<CommonRequest>,
  terms: Omit<Terms, 'fingerprint'>,
): Promise<void> {
  const { request, payload } = key.decrypt(recurrence, recurrence.operation);
  const operation = { ...recurrence.operation, id, scheduleTime: described.info.createdAt.toISOString() };
  await launchOperation(client, key, {
    operation,
    request: { ...request, ...changes },
    payload,
    taskQueue,
    schedule: recurrence.id,
    terms,
  });
  if (!isRunOf(recurrence, (await find(client, id))?.memo)) throw new Error(`someone has just taken the id ${id}`);
}

/**
 * The runs that were triggered in this minute and the last, and the id for the next. Temporal's index may not show
 * them yet, so they are found by id. Two triggers at one moment get the same id, and so start one run.
 */
async function latestTriggered({ client, recurrence }: Scheduled): Promise<{ runs: Run[]; nextId: string }> {
  const runs: Run[] = [];
  const firstFreeId = async (minute: number) => {
    for (let number = 1; ; number++) {
      const id = `${runId(recurrence.id, minute * 60_000)}-triggered${number > 1 ? `-${number}` : ''}`;
      const run = await find(client, id);
      if (run === undefined) return id;
      if (isRunOf(recurrence, run.memo)) runs.push(run);
    }
  };
  const minute = Math.floor(Date.now() / 60_000);
  await firstFreeId(minute - 1);
  return { runs, nextId: await firstFreeId(minute) };
}

function find(client: Client, id: string) {
  return client.workflow
    .getHandle(id)
    .describe()
    .catch((error: unknown) => (error instanceof WorkflowNotFoundError ? undefined : Promise.reject(error)));
}
