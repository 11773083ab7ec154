// The calls on schedules. Each is a Temporal Schedule with the same id.
import { create, fromJson, type JsonValue, type MessageInitShape } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { type Client, ScheduleAlreadyRunning, type ScheduleDescription } from '@temporalio/client';
import {
  CreateScheduleRequestSchema,
  DeleteScheduleResponseSchema,
  ListSchedulesResponseSchema,
  Operations,
  type Schedule,
  type ScheduledRequest,
  ScheduledRequestSchema,
  ScheduleSchema,
} from '../gen/pawl/v1/operations_pb.ts';
import { isFinished, type OperationsApi } from '../operations/api.ts';
import { PawlError, ifFound } from '../operations/failure.ts';
import { KINDS, kindNamed } from '../operations/kinds.ts';
import { fingerprintOf } from '../operations/launch.ts';
import { type Creator } from '../operations/protocol.ts';
import { reconcileSchedule, triggerRun } from '../operations/schedule-runs.ts';
import { createTemporalSchedule, nextOpeningsOf } from '../operations/schedule-spec.ts';
import {
  filterForRuns,
  type Recurrence,
  recurrenceOf,
  scheduleRequest,
  isScheduleAction,
} from '../operations/schedule.ts';
import { calendarOf, expectOpening } from '../operations/timing.ts';
import { CLUSTER_WINDOWS, isOpen } from '../windows/calendar.ts';
import { newOperation, type Placement, read } from './request.ts';
import type { Store } from './store.ts';
import { callTemporal, noSchedule } from './temporal-call.ts';

export type ScheduleService = Pick<
  OperationsApi,
  Exclude<Extract<keyof OperationsApi, `${string}Schedule${string}`>, 'createSchedule'>
> & {
  createSchedule(
    this: void,
    message: MessageInitShape<typeof CreateScheduleRequestSchema>,
    creator?: Creator,
  ): Promise<Schedule>;
};

const { method } = Operations;
const RUNS_SHOWN = 10;
const CHANGE_TRIES = 5;

export function createScheduleService(client: Client, store: Store, placement: Placement): ScheduleService {
  const call = <T>(id: string, action: () => Promise<T>) => callTemporal(client, id, action, placement.deadlineMs);
  const describe = async (id: string) => {
    const described = await call(id, () => client.schedule.getHandle(id).describe());
    const recurrence = recurrenceOf(described, store.key);
    if (!recurrence) throw noSchedule(id);
    return { described, recurrence };
  };
  const runsOf = async (recurrence: Recurrence, pageSize: number) =>
    (await store.refresh((await store.list({ pageSize }, filterForRuns(recurrence))).items)).map(
      ({ operation }) => operation,
    );
  const get = async (id: string, runs = RUNS_SHOWN) => {
    const { described, recurrence } = await describe(id);
    const view = viewOf(described, store.key.decryptIfAble(recurrence, recurrence.operation));
    return create(ScheduleSchema, { ...view, runs: await runsOf(recurrence, runs) });
  };
  const scheduled = async (id: string) => ({
    client,
    key: store.key,
    taskQueue: placement.taskQueue(id),
    ...(await describe(id)),
  });
  /** An opening that is under way gets its run at once. Workers do the same every minute, so a failure here loses nothing. */
  const reconcile = async (id: string) =>
    call(id, async () => reconcileSchedule(await scheduled(id), { ...placement.terms })).catch(() => undefined);

  const steer = (verb: 'pause' | 'resume') => async (message: object) => {
    const { id, by, reason } = read(scheduleRequest, method[`${verb}Schedule`].input, message);
    await describe(id);
    const note = `${verb}d${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : ''}`;
    const handle = client.schedule.getHandle(id);
    const pauses = verb === 'pause';
    // Of two changes that reach a Schedule together, Temporal keeps only the later. So each is read back before the next.
    for (let tries = 1; ; tries++) {
      await call(id, () => (pauses ? handle.pause(note) : handle.unpause(note)));
      if ((await describe(id)).described.state.paused === pauses) break;
      if (tries === CHANGE_TRIES)
        throw new PawlError('CONFLICT', `someone else keeps changing the schedule ${id}`, { nextStep: 'Try again' });
    }
    if (!pauses) await reconcile(id);
    return get(id);
  };

  return {
    async createSchedule(message, creator) {
      const { id: given, request: wrapped } = create(CreateScheduleRequestSchema, message);
      const { id } = read(scheduleRequest, method.getSchedule.input, { id: given });
      const { kind, value } = unwrapScheduled(wrapped);
      const launch = newOperation(kind, value, placement);
      const { request, payload, taskQueue } = launch;
      if (launch.origin)
        throw invalid('a schedule needs a lasting server', 'Start "pawl server --dev" and pass --server');
      if (request.requestId) throw invalid('a schedule names each of its runs itself', 'Leave out the request id');
      if (request.window.length === 0 || request.window.includes(CLUSTER_WINDOWS))
        throw invalid(
          'a schedule runs once in each opening of a window, which it must name itself',
          'Pass --window, such as "Sat 22:00-04:00"',
        );
      if (expectOpening(calendarOf({ ...request, freeze: [] }), 'INVALID_REQUEST').endMs === Infinity)
        throw invalid('the window never closes, so there would be only one run', 'Name a window that closes');
      expectOpening(calendarOf(request), 'INVALID_REQUEST');

      const { id: _, ...operation } = launch.operation;
      const terms = { allowed: launch.terms?.allowed, creator };
      const signed = { timeMs: Date.now() };
      const recurrence: Recurrence = store.key.encrypt({ id, operation, request, payload, terms, signed }, operation);
      const isNew = await call(id, () =>
        createTemporalSchedule(client, recurrence, taskQueue).then(
          () => true,
          (error: unknown) => (error instanceof ScheduleAlreadyRunning ? false : Promise.reject(error)),
        ),
      );
      const found = (await ifFound(describe(id)))?.recurrence;
      const stored = found && store.key.decryptIfAble(found, found.operation);
      if (
        stored &&
        fingerprintOf({ ...launch, ...stored, operation: { ...stored.operation, id } }) === fingerprintOf(launch)
      )
        return reconcile(id).then(() => get(id));
      if (isNew && !found) {
        await call(id, () => client.schedule.getHandle(id).delete());
        throw new PawlError('CONFLICT', 'the clocks of this server and of Temporal differ by over 10 minutes', {
          nextStep: 'Set them right, then create the schedule again',
        });
      }
      throw new PawlError('REQUEST_ID_IN_USE', `the schedule ${id} exists, with another request`, {
        nextStep: found
          ? 'Delete it first, or choose another name'
          : 'Choose another name, or delete it in Temporal, as pawl has not admitted it',
      });
    },

    getSchedule: async (message) => get(read(scheduleRequest, method.getSchedule.input, message).id),

    async listSchedules({ context }) {
      const ids = await call('', async () => {
        const all = await Array.fromAsync(client.schedule.list());
        return all.filter(({ action }) => isScheduleAction(action)).map(({ scheduleId }) => scheduleId);
      });
      const schedules: Schedule[] = [];
      // The list lags behind a delete.
      for (const id of ids.sort()) {
        const schedule = await ifFound(get(id, 1));
        if (schedule) schedules.push(schedule);
      }
      return create(ListSchedulesResponseSchema, {
        schedules: schedules.filter((each) => !context || each.context === context),
      });
    },

    pauseSchedule: steer('pause'),
    resumeSchedule: steer('resume'),

    async triggerSchedule(message) {
      const { id, by, outsideWindow } = read(scheduleRequest, method.triggerSchedule.input, message);
      const schedule = await scheduled(id);
      const changes = { requester: by, ...(outsideWindow && { window: [] }) };
      const run = await call(id, () => triggerRun(schedule, { changes, terms: { ...placement.terms } }));
      return (await store.get(run)).operation;
    },

    async deleteSchedule(message) {
      const { id } = read(scheduleRequest, method.deleteSchedule.input, message);
      const { recurrence } = await describe(id);
      await call(id, () => client.schedule.getHandle(id).delete());
      return create(DeleteScheduleResponseSchema, {
        unfinished: (await runsOf(recurrence, RUNS_SHOWN)).filter((run) => !isFinished(run)).map((run) => run.id),
      });
    },
  };
}

export function unwrapScheduled(request: ScheduledRequest | undefined) {
  const kind = KINDS.find(({ field }) => field === request?.kind.case);
  if (!kind || !request?.kind.value) throw invalid('a schedule needs the request of an operation', 'Set one');
  return { kind, value: request.kind.value };
}

function viewOf({ state }: ScheduleDescription, recurrence: Recurrence) {
  const { id, operation, request, payload } = recurrence;
  const field = kindNamed(operation.kind)?.field ?? 'unknown';
  return {
    ...operation,
    id,
    window: request.window,
    timeZone: request.timeZone,
    freeze: request.freeze,
    request: fromJson(ScheduledRequestSchema, { [field]: payload as JsonValue }, { ignoreUnknownFields: true }),
    paused: state.paused,
    note: state.note,
    open: isOpen(calendarOf(request), Date.now()),
    nextOpenings: nextOpeningsOf(recurrence, 3).map((startMs) => timestampFromMs(startMs)),
  };
}

function invalid(message: string, nextStep: string): PawlError {
  return new PawlError('INVALID_REQUEST', message, { nextStep });
}
