import { type DescMessage, type Message, toJson } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import {
  DeleteScheduleResponseSchema,
  ListSchedulesResponseSchema,
  OperationSchema,
  type Schedule,
  ScheduledRequestSchema,
  ScheduleSchema,
} from '../gen/pawl/v1/operations_pb.ts';
import { isFinished, stateOf } from '../operations/api.ts';
import { PawlError } from '../operations/failure.ts';
import type { Host } from '../operations/host.ts';
import type { Kind } from '../operations/kind.ts';
import { table } from '../operations/lines.ts';
import { parseInput } from '../operations/request.ts';
import { scheduleRequest } from '../operations/schedule.ts';
import { formatTime } from '../windows/zone.ts';
import { flagNames, withBackend } from './backend.ts';
import { type ClientFlags, whoAmI } from './flags.ts';
import { type Lines, note, print, printJson } from './output.ts';
import { renderList } from './render.ts';
import type { ScheduleFlags } from './schedule.ts';

const NAMES = flagNames({ id: 'NAME' });

export function createSchedule(
  host: Host,
  id: string,
  kind: Kind,
  value: Message,
  flags: ClientFlags,
): Promise<number> {
  parseInput(scheduleRequest, { id }, NAMES);
  expectServer(flags);
  return withBackend(host, flags, async ({ api }) => {
    const schedule = await api.createSchedule({ id, request: { kind: { case: kind.field, value } as never } });
    if (schedule.open && !schedule.paused) note('The window is open now, so this opening gets its run at once.');
    return show(flags, ScheduleSchema, schedule, describe(schedule));
  });
}

export function act(
  host: Host,
  verb: 'list' | 'describe' | 'pause' | 'resume' | 'trigger' | 'delete',
  id: string,
  flags: ScheduleFlags,
): Promise<number> {
  const { reason, by = whoAmI(), outsideWindow } = flags;
  if (verb !== 'list') parseInput(scheduleRequest, { id, reason, by }, NAMES);
  expectServer(flags);
  return withBackend(host, flags, async ({ api }) => {
    if (verb === 'list') {
      const list = await api.listSchedules({ context: flags.context });
      const rows = list.schedules.map((each) => [
        each.id,
        each.kind,
        each.namespace,
        each.target,
        each.window.join('; '),
        each.paused ? 'paused' : (nextOf(each)[0] ?? 'never'),
        each.runs[0] ? stateOf(each.runs[0]) : '',
      ]);
      return show(
        flags,
        ListSchedulesResponseSchema,
        list,
        table([['NAME', 'KIND', 'NAMESPACE', 'TARGET', 'WINDOW', 'NEXT', 'LAST RUN'], ...rows]),
        { schedules: [] },
      );
    }
    if (verb === 'trigger') {
      const run = await api.triggerSchedule({ id, by, outsideWindow });
      note(`Follow it with "pawl ops watch ${run.id}".`);
      return show(flags, OperationSchema, run, run.id);
    }
    if (verb === 'delete') {
      const answer = await api.deleteSchedule({ id });
      for (const run of answer.unfinished) note(`Its run ${run} goes on; "pawl ops cancel ${run}" ends it.`);
      return show(flags, DeleteScheduleResponseSchema, answer, `Schedule ${id} deleted`);
    }
    const schedule = await (verb === 'describe' ? api.getSchedule({ id }) : api[`${verb}Schedule`]({ id, by, reason }));
    return show(flags, ScheduleSchema, schedule, describe(schedule));
  });
}

function expectServer({ server }: ClientFlags): void {
  if (!server)
    throw new PawlError('INVALID_REQUEST', 'schedules need a lasting server', {
      nextStep: 'Start "pawl server --dev" and pass --server',
    });
}

function show({ output }: ClientFlags, schema: DescMessage, message: Message, text: Lines, defaults = {}): number {
  if (output === 'json') printJson({ ...defaults, ...(toJson(schema, message) as object) });
  else print(text);
  return 0;
}

function nextOf({ nextOpenings, timeZone }: Schedule): string[] {
  return nextOpenings.map((time) => formatTime(timeZone, timestampMs(time)));
}

function describe(schedule: Schedule): string[] {
  const { id, kind, target, namespace, context, window, timeZone, freeze, paused, runs } = schedule;
  const unfinished = runs.find((run) => !isFinished(run));
  const rows = [
    ['Schedule:', id],
    ['Runs:', `${kind} of ${target} in namespace ${namespace} of context ${context}`],
    ['With:', settingsOf(schedule)],
    ['Window:', `${window.join('; ')} (${timeZone})${schedule.open ? ', open now' : ''}`],
    ['Freezes:', freeze.join('; ')],
    ['State:', `${paused ? 'PAUSED' : 'ACTIVE'}${schedule.note && ` (${schedule.note})`}`],
    ['Next openings:', paused ? '' : nextOf(schedule).join(', ') || 'none'],
    ['Held back:', unfinished ? `no new run starts until ${unfinished.id} has ended` : ''],
  ];
  return [...table(rows.filter(([, value]) => value)), ...(runs.length > 0 ? ['', ...renderList(runs)] : [])];
}

/** The request's fields that no other row shows. */
function settingsOf({ request, target }: Schedule): string {
  const [fields = {}] = Object.values(
    request ? (toJson(ScheduledRequestSchema, request) as Record<string, object>) : {},
  );
  return Object.entries(fields)
    .filter(
      ([name, value]) =>
        value !== target && !['context', 'namespace', 'window', 'timeZone', 'freeze', 'documents'].includes(name),
    )
    .map(([name, value]) =>
      value === true || name === 'subscriptionConfig' ? name : `${name}=${JSON.stringify(value)}`,
    )
    .join(' ');
}
