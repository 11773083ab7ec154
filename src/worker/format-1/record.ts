// Format 1 kept no record of an operation, so this reads one out of its history. The names here are those of that format.
import { durationMs } from '../../operations/duration.ts';
import type { Failure } from '../../operations/failure.ts';
import type { Memo } from '../../operations/progress.ts';
import { CONTROLS, SIGNALS } from '../../operations/protocol.ts';
import { approvalName, type OperationRecord, ROLLBACK, resultKey } from '../../operations/record.ts';
import type { Steering } from '../../operations/steering.ts';
import type { Past, PastSignal, PastStep } from '../history.ts';

/** The plan was made again after each hold until any other step had begun. */
const READS = [
  'acquireLock',
  'releaseLock',
  'checkWindow',
  'loadBundle',
  'preflight',
  'planCleanup',
  'planRoll',
  'reviewRoll',
  'chooseBroker',
  'planApply',
  'planDelete',
];
/** These run again if they are needed. */
const UNRECORDED = [
  'acquireLock',
  'releaseLock',
  'checkWindow',
  'reviewRoll',
  'chooseBroker',
  'pauseOperator',
  'resumeOperator',
  'reconfigure',
];
const CANARY = '-canary';
const MIN_UNDO_MS = 120_000;

export function recordOf(
  past: Past,
  { createTimeMs, isCancelled }: { createTimeMs: number; isCancelled: boolean },
): OperationRecord {
  const { input, steps, memos } = past;
  const { plan, progress } = memos.at(-1) ?? {};
  const record: OperationRecord = {
    createTimeMs,
    results: {},
    latest: {},
    hasPlanned: plan !== undefined,
    hasWritten: steps.some(({ name }) => !READS.includes(name)),
    budgetMs: durationMs(input.request.timeout) || undefined,
    asking: progress?.planDigest,
    approved: memos.map(approvedIn).findLast(Boolean),
  };
  let failure: Failure | undefined;
  for (const step of steps) {
    const cause = causeOfUndoing(step.memo);
    if (cause && !record.undoing) {
      record.undoing = failure ?? {
        type: 'TIMED_OUT',
        message: cause,
        nextStep: 'Remove the cause, or allow a longer timeout',
      };
      if (record.budgetMs !== undefined) record.budgetMs = Math.max(durationMs(input.request.timeout), MIN_UNDO_MS);
    }
    failure = step.failure;
    noteStep(record, step);
  }
  // The digest of a canary stands for the plan's own from the next restart on.
  if (record.results[approvalName('canary')]) record.approved = record.approved?.replace(CANARY, '');
  record.pending = pendingRestart(steps.at(-1));
  for (const signal of past.signals) noteSignal(record, signal);
  if (isCancelled) record.cancelled ??= { reason: 'requested through Temporal' };
  return record;
}

function noteStep(record: OperationRecord, { name, call, args, memo, returned }: PastStep): void {
  const done = returned && 'done' in returned ? returned.done : undefined;
  if (call.budgetMs !== undefined && name !== 'releaseLock') record.budgetMs = call.budgetMs - (returned?.spentMs ?? 0);
  if (name === 'acquireLock')
    // A step that has not returned may have got the Lease all the same.
    [record.lock, record.unreleased] = done ? [String(args.lock), undefined] : [undefined, String(args.lock)];
  if (name === 'releaseLock') [record.lock, record.unreleased] = [undefined, done ? undefined : String(args.lock)];
  // The digest of an apply had no basis.
  if (name === 'reviewRoll' && done && call.operation.kind === 'RollKafka')
    record.revision = { basis: String(done.basis) };
  if (name === 'restartBroker' && approvedIn(memo)?.endsWith(CANARY)) record.results[approvalName('canary')] = [{}];
  if (UNRECORDED.includes(name)) return;

  const { outcome: _, next: __, ...result } = done ?? {};
  if (name === 'loadBundle') {
    if (done) record.latest[name] = result;
    return;
  }
  const results = (record.results[resultKey(name, record.undoing && ROLLBACK)] ??= []);
  if (!done) return;
  // After a hold, format 1 ran a kind's steps again from the top. Only restarts, and an apply's two waits, were different calls.
  if (name === 'restartBroker') results.push(result);
  else if (name !== 'awaitNodes' || results.length === 0) results[0] = result;
}

/** A restart may have deleted its pod. Any other step that was under way simply runs again in its turn. */
function pendingRestart(step: PastStep | undefined): OperationRecord['pending'] {
  if (step?.name !== 'restartBroker') return undefined;
  const { name, call, memo, returned, args } = step;
  if (returned && ('done' in returned || !['abandoned', 'timed-out'].includes(returned.stopped))) return undefined;
  const { manner: options, ...rest } = args;
  return { name, summary: memo.progress?.step ?? name, args: { ...rest, options }, calendar: call.calendar };
}

function noteSignal(record: OperationRecord, { name, data: [sent], isRead }: PastSignal): void {
  if (![...CONTROLS, SIGNALS.suspend, SIGNALS.wake].some((known) => known === name)) return;
  const steering = steeringIn(name, sent);
  if (!isRead) (record.unread ??= []).push({ name, steering });
  else if (name === 'pause' || name === 'resume') record.paused = name === 'pause' ? steering : undefined;
  else if (name === SIGNALS.suspend || name === SIGNALS.wake) record.isSuspended = name === SIGNALS.suspend;
  else if (name === 'cancel')
    [record.cancelled, record.isAbandoned] = [
      record.cancelled ?? steering,
      record.isAbandoned || steering.abandon === true,
    ];
}

/** The API of format 1 marked its own signals with `viaApi`. */
function steeringIn(verb: string, sent: unknown): Steering {
  // Text alone gave the reason of a pause or cancel. It must not pass for an approval that names no plan.
  if (typeof sent === 'string' && sent) return verb === 'approve' ? { plan: sent } : { reason: sent };
  const { viaApi, time, ...steering } = { ...(sent as Steering & { viaApi?: unknown; time?: unknown }) };
  const at = new Date(Date.parse(String(time)) || Date.now()).toISOString();
  return viaApi === true ? { ...steering, signed: { verb, time: at, nonce: crypto.randomUUID() } } : steering;
}

function approvedIn({ actions = [] }: Partial<Memo>): string | undefined {
  return actions.map(({ verb }) => /^approve ([0-9a-f]{16}(?:-canary)?)$/.exec(verb)?.[1]).findLast(Boolean);
}

function causeOfUndoing({ steps = [] }: Partial<Memo>): string | undefined {
  return steps.find(({ summary }) => summary === 'give up')?.outcome;
}
