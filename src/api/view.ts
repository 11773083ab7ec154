import { create, fromJson, type JsonValue } from '@bufbuild/protobuf';
import { timestampFromDate } from '@bufbuild/protobuf/wkt';
import type { WorkflowExecutionInfo } from '@temporalio/client';
import {
  type Operation,
  Operation_State,
  OperationSchema,
  PlanSchema,
  ResultSchema,
} from '../gen/pawl/v1/operations_pb.ts';
import { failureToWire } from '../operations/api.ts';
import { isHold } from '../operations/blocker.ts';
import { kindNamed } from '../operations/kinds.ts';
import type { Memo, Progress } from '../operations/progress.ts';
import type { Outage } from './outage.ts';

const FINAL_STATES: readonly Progress['state'][] = ['SUCCEEDED', 'FAILED', 'CANCELLED'];

/** What both a list and a description say of a run of a workflow. */
export interface Run extends Pick<WorkflowExecutionInfo, 'runId' | 'startTime' | 'closeTime' | 'memo'> {
  readonly status: { readonly name: string };
}

/** Undefined for a workflow that pawl did not start. */
export function memoOf({ memo }: Pick<WorkflowExecutionInfo, 'memo'>): Memo | undefined {
  return memo?.operation && memo.progress ? (memo as unknown as Memo) : undefined;
}

/** Builds an operation from what Temporal itself stores, with no worker involved. */
export function toOperation(execution: Run, memo: Memo, outage?: Outage): Operation {
  const { state, step, blocker, failure, planDigest, updateTime } = progressOf(execution, memo.progress);
  const field = kindNamed(memo.operation.kind)?.field ?? 'unknown';
  const isOpen = !FINAL_STATES.includes(state);
  const pending = memo.wish === 'cancel' ? memo.wish : (outage?.unreadControl ?? memo.wish);
  const requested = state === 'PAUSED' && pending === 'pause' ? undefined : pending;
  // A newer worker may have stored fields that this server does not know.
  const options = { ignoreUnknownFields: true };
  return create(OperationSchema, {
    ...memo.operation,
    dryRun: memo.dryRun,
    state: Operation_State[state],
    step,
    blocker: outage?.bug ?? blocker,
    steps: [...(memo.steps ?? [])],
    requester: memo.requester,
    schedule: memo.schedule,
    planDigest,
    actions: (memo.actions ?? []).map((action) => ({ ...action, time: timestampFromDate(new Date(action.time)) })),
    plan: memo.plan && fromJson(PlanSchema, { [field]: memo.plan as JsonValue }, options),
    result:
      state === 'SUCCEEDED' && memo.result
        ? fromJson(ResultSchema, { [field]: memo.result as JsonValue }, options)
        : undefined,
    failure: failure && failureToWire(failure),
    stalled: isOpen && outage?.stalled,
    requested: isOpen ? requested : undefined,
    createTime: timestampFromDate(memo.createTime ? new Date(memo.createTime) : execution.startTime),
    updateTime: timestampFromDate(new Date(updateTime)),
    endTime: execution.closeTime && timestampFromDate(execution.closeTime),
  });
}

/** A workflow that was ended from outside had no chance to say so. */
function progressOf({ status }: Run, progress: Progress): Progress {
  if (status.name === 'RUNNING' || FINAL_STATES.includes(progress.state)) return progress;
  const { step, blocker, updateTime } = progress;
  const terminated = status.name === 'TERMINATED';
  const message = `the workflow ended in Temporal${terminated ? ' as TERMINATED' : ''}${step ? ` at "${step}"` : ''}`;
  const nextStep = isHold(blocker?.reason)
    ? 'No step was under way. Check the finished ones before starting another operation'
    : 'That step may have been carried out too. Check it, and the finished ones, before starting another operation';
  return {
    state: terminated ? 'CANCELLED' : 'FAILED',
    updateTime,
    failure: { type: terminated ? 'CANCELLED' : 'INTERNAL', message, nextStep },
  };
}
