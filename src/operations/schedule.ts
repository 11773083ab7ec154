import { createHash } from 'node:crypto';
import type { ScheduleDescription } from '@temporalio/client';
import * as z from 'zod';
import type { Key } from './key.ts';
import { kindNamed, withDefaults } from './kinds.ts';
import type { NewOperation } from './launch.ts';
import type { Memo } from './progress.ts';
import { equalTo } from './protocol.ts';
import { personName } from './request.ts';

export const SCHEDULE_WORKFLOW = 'StartScheduledRun';

/** A Schedule of format 1 has the second type, until a worker has brought it up to date. */
export function isScheduleAction(action: { workflowType: string } | undefined): boolean {
  return action?.workflowType === SCHEDULE_WORKFLOW || action?.workflowType === 'FollowSchedule';
}

/** The argument of a Temporal Schedule's workflow. This is a stored format. */
export interface Recurrence extends Pick<NewOperation, 'request' | 'payload' | 'terms'> {
  readonly id: string;
  readonly operation: Omit<NewOperation['operation'], 'id'>;
  /** `timeMs` is when the API took it, so that a copy cannot bring a deleted schedule back later. */
  readonly signed?: { readonly timeMs: number };
}

const CLOCK_SKEW_MS = 600_000;

/** Undefined for a Schedule that pawl did not admit. Its documents are still encrypted. */
export function recurrenceOf(described: ScheduleDescription, key: Key): Recurrence | undefined {
  const { scheduleId: id, action, info } = described;
  const recurrence = action.args?.[0] as Recurrence | undefined;
  if (!isScheduleAction(action) || recurrence?.id !== id) return undefined;
  const isSigned = recurrence.signed && Math.abs(info.createdAt.getTime() - recurrence.signed.timeMs) < CLOCK_SKEW_MS;
  if (!isSigned && !key.inherits(inheritedName(described))) return undefined;
  return { ...recurrence, request: withDefaults(kindNamed(recurrence.operation.kind), recurrence.request) };
}

/** How a key remembers a schedule that is older than itself. This is a stored format. */
export function inheritedName({ scheduleId: id, action, info }: ScheduleDescription): string {
  const { operation, request, terms } = { ...(action.args?.[0] as Partial<Recurrence>) };
  return createHash('sha256')
    .update(JSON.stringify([id, info.createdAt, operation, request, terms]))
    .digest('hex');
}

/** As a Temporal list filter. Someone in another namespace may have had a schedule of this name before. */
export function filterForRuns({ id, operation }: Recurrence): string {
  const fields = { schedule: id, kind: operation.kind, context: operation.context, namespace: operation.namespace };
  return Object.entries(fields)
    .map(([field, value]) => equalTo(field as keyof typeof fields, value))
    .join(' AND ');
}

/** Any caller may choose an id that looks like a run's. */
export function isRunOf({ id, operation }: Recurrence, memo: Partial<Memo> | undefined): boolean {
  const fields = ['kind', 'context', 'namespace'] as const;
  return memo?.schedule === id && fields.every((field) => memo.operation?.[field] === operation[field]);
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

/** The ids that an opening's run may have. Nobody can foresee the second, which serves if someone has taken the first. */
export function openingIds({ id, operation }: Recurrence, startMs: number, key: Key): string[] {
  const usual = runId(id, startMs);
  const spare = key.sign('run id', usual, operation.kind, operation.context, operation.namespace);
  return [usual, `${usual}-${spare.toString('hex', 0, 6)}`];
}
