import { toJson } from '@bufbuild/protobuf';
import { type Timestamp, timestampDate } from '@bufbuild/protobuf/wkt';
import { type Operation, OperationSchema } from '../gen/pawl/v1/operations_pb.ts';
import { failureFromWire, stateOf } from '../operations/api.ts';
import { describeFailure, FAILURES } from '../operations/failure.ts';
import { describeApplyPlan, describeApplyResult } from './apply-kafka.ts';
import { describeCleanupPlan, describeCleanupResult } from './cleanup.ts';
import { describeDeletePlan, describeDeleteResult } from './delete-kafka.ts';
import type { ClientFlags } from './flags.ts';
import { note, print, printJson, section, table } from './output.ts';
import { describeRollPlan, describeRollResult } from './roll-kafka.ts';
import { describeBundlePlan, describeBundleResult } from './run-bundle.ts';

export const STALLED = 'no worker is making progress';

/** The first three are operator-sdk's, which scripts match on. */
const FAILURE_PREFIXES: Readonly<Record<string, string>> = {
  RunBundle: 'Failed to run bundle',
  UpgradeBundle: 'Failed to run bundle upgrade',
  Cleanup: 'Cleanup operator',
  RollKafka: 'Failed to roll Kafka',
  ApplyKafka: 'Failed to apply Kafka',
  DeleteKafka: 'Failed to delete Kafka',
};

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
    `${FAILURE_PREFIXES[operation.kind] ?? 'Failed'}: ${describeFailure({ ...failure, message: withObject(failure) })}`,
  );
  return FAILURES[failure.type].exitCode;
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
export function outcomeOf({ dryRun, plan, result, blocker }: Operation): string[] {
  if (result?.kind.case === 'runBundle') return describeBundleResult(result.kind.value);
  if (result?.kind.case === 'upgradeBundle') return describeBundleResult(result.kind.value, 'Successfully upgraded to');
  if (result?.kind.case === 'cleanup') return describeCleanupResult(result.kind.value);
  if (result?.kind.case === 'rollKafka') return describeRollResult(result.kind.value);
  if (result?.kind.case === 'applyKafka') return describeApplyResult(result.kind.value);
  if (result?.kind.case === 'deleteKafka') return describeDeleteResult(result.kind.value);
  const planned = dryRun || ['Approval', 'WindowClosed'].includes(blocker?.reason ?? '') ? plan?.kind : undefined;
  if (planned?.case === 'runBundle' || planned?.case === 'upgradeBundle') return describeBundlePlan(planned.value);
  if (planned?.case === 'cleanup') return describeCleanupPlan(planned.value);
  if (planned?.case === 'rollKafka') return describeRollPlan(planned.value);
  if (planned?.case === 'applyKafka') return describeApplyPlan(planned.value);
  if (planned?.case === 'deleteKafka') return describeDeletePlan(planned.value);
  return [];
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
