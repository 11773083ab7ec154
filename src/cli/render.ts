import { toJson } from '@bufbuild/protobuf';
import { type Timestamp, timestampDate } from '@bufbuild/protobuf/wkt';
import { type Operation, OperationSchema } from '../gen/pawl/v1/operations_pb.ts';
import { failureFromWire, stateOf } from '../operations/api.ts';
import { isHold } from '../operations/blocker.ts';
import { describeFailure, FAILURES } from '../operations/failure.ts';
import { kindNamed } from '../operations/kinds.ts';
import { table, section } from '../operations/lines.ts';
import type { ClientFlags } from './flags.ts';
import { note, print, printJson } from './output.ts';

export const STALLED = 'no worker is making progress';

const REQUESTED: Readonly<Record<string, string>> = {
  pause: 'a pause, once the step is through',
  cancel: 'a cancel, once the step is through; "ops cancel --abandon" does not wait for a deleted pod',
};

/** Prints how an operation ended, and returns the exit code for that. */
export function printEnding(operation: Operation, { output }: ClientFlags): number {
  if (output === 'json') printJson(toJson(OperationSchema, operation));
  if (!operation.failure) {
    if (output === 'text') print(outcomeOf(operation));
    return 0;
  }
  // A dry run that would be refused still shows its plan.
  if (output === 'text' && operation.dryRun && operation.plan) print(outcomeOf(operation));
  const failure = failureFromWire(operation.failure);
  note(
    `${kindNamed(operation.kind)?.failurePrefix ?? 'Failed'}: ${describeFailure({ ...failure, message: withObject(failure) })}`,
  );
  return exitCodeOf(operation);
}

/** It is 0 while the operation has not failed. */
export function exitCodeOf({ failure }: Operation): number {
  return failure ? FAILURES[failureFromWire(failure).type].exitCode : 0;
}

export function printOperation(operation: Operation, { output }: ClientFlags): void {
  if (output === 'json') return printJson(toJson(OperationSchema, operation));
  const { blocker, failure, steps } = operation;
  const rows = [
    ['Operation:', operation.id],
    ['Kind:', kindOf(operation)],
    ['Target:', `${operation.target} in namespace ${operation.namespace} of context ${operation.context}`],
    ['Requester:', operation.requester],
    ['Schedule:', operation.schedule],
    ['State:', stateOf(operation) + (operation.stalled ? ` (last known: ${STALLED})` : '')],
    ['Step:', operation.step],
    ['Waits for:', blocker ? withObject(blocker) : ''],
    ['Approve with:', operation.planDigest && approvalCommand(operation)],
    ['Requested:', REQUESTED[operation.requested] ?? ''],
    ['Cause:', failure ? withObject(failure) : ''],
    ['Next step:', failure?.nextStep ?? ''],
    ['Started:', timeOf(operation.createTime)],
    [operation.endTime ? 'Ended:' : 'Changed:', timeOf(operation.endTime ?? operation.updateTime)],
  ];
  const done = steps.map(({ number, summary, outcome }) => `  ${number}. ${summary}: ${outcome}`);
  print([
    ...table(rows.filter(([, value]) => value)),
    ...(done.length > 0 ? ['Done:', ...done] : []),
    ...section(
      'People:',
      operation.actions.map(
        ({ time, verb, by, unverified, reason }) =>
          `${timeOf(time)} ${verb} by ${by || 'nobody named'}${unverified ? ' (unverified)' : ''}${reason && `: ${reason}`}`,
      ),
    ),
    ...outcomeOf(operation),
  ]);
}

export function renderList(operations: readonly Operation[]): string[] {
  const rows = operations.map((operation) => {
    const detail = operation.stalled
      ? `${STALLED}${operation.step && `; last: ${operation.step}`}`
      : ((operation.failure ?? operation.blocker)?.message ?? operation.step);
    const { id, namespace, target, createTime } = operation;
    return [
      id,
      kindOf(operation),
      namespace,
      shorten(target, 40),
      stateOf(operation),
      timeOf(createTime),
      shorten(detail, 100),
    ];
  });
  return table([['ID', 'KIND', 'NAMESPACE', 'TARGET', 'STATE', 'STARTED', 'DETAIL'], ...rows]);
}

export function approvalCommand({ id, planDigest }: Operation): string {
  return `pawl ops approve ${id} --plan ${planDigest}`;
}

/** The result, or the plan where that is what matters. */
export function outcomeOf({ kind: name, dryRun, plan, result, blocker }: Operation): string[] {
  const kind = kindNamed(name);
  if (kind && result?.kind.value) return kind.describeResult(result.kind.value);
  if (!kind || !plan?.kind.value || !(dryRun || isHold(blocker?.reason))) return [];
  const lines = kind.describePlan(plan.kind.value);
  return dryRun ? lines : ['Plan, including any part that is done:', ...lines];
}

function kindOf({ kind, dryRun }: Operation): string {
  return dryRun ? `${kind} (dry run)` : kind;
}

function withObject({ message, object }: { message: string; object?: string }): string {
  return object ? `${message} [${object}]` : message;
}

function timeOf(timestamp: Timestamp | undefined): string {
  return timestamp
    ? timestampDate(timestamp)
        .toISOString()
        .replace(/\.\d+Z$/, 'Z')
    : '';
}

function shorten(text: string, length: number): string {
  const line = text.replace(/\s+/g, ' ');
  return line.length > length ? `${line.slice(0, length - 3)}...` : line;
}
