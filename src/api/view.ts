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
import { kindNamed } from '../operations/kinds.ts';
import { isFinal, type Memo, progressOf } from '../operations/progress.ts';
import type { Outage } from './outage.ts';

/** What both a list and a description say of a run of a workflow. */
export interface Run extends Pick<WorkflowExecutionInfo, 'runId' | 'startTime' | 'closeTime' | 'memo'> {
  readonly status: { readonly name: string };
}

/** Builds an operation from what Temporal itself stores, with no worker involved. */
export function toOperation(execution: Run, memo: Memo, outage?: Outage): Operation {
  const { state, step, blocker, failure, planDigest, updateTime } = progressOf(execution.status.name, memo.progress);
  const field = kindNamed(memo.operation.kind)?.field ?? 'unknown';
  const isOpen = !isFinal(state);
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
