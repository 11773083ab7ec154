// How an operation becomes a workflow, for the API and for schedules alike.
import { createHash } from 'node:crypto';
import type { WorkflowStartOptions } from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import { asText } from './markdown.ts';
import type { Memo, OperationContext, Origin } from './progress.ts';
import { type OperationInput, SEARCH_ATTRIBUTES } from './protocol.ts';
import type { CommonRequest } from './request.ts';

export interface NewOperation {
  readonly operation: OperationContext;
  readonly request: CommonRequest;
  /** The request as its caller wrote it. Defaults stay out, so that a release that adds one changes no fingerprint. */
  readonly payload: object;
  readonly taskQueue: string;
  readonly origin?: Origin;
  readonly schedule?: string;
}

/** This is a stored format. Who asks is no part of it, so that a colleague can repeat a request. */
export function fingerprintOf({ operation: { kind, context, namespace }, payload, origin }: NewOperation): string {
  const fields = Object.entries({
    ...payload,
    kind,
    context,
    namespace,
    server: origin?.server,
    requestId: undefined,
    requester: undefined,
  });
  const canonical = JSON.stringify(Object.fromEntries(fields.sort(([a], [b]) => (a < b ? -1 : 1))));
  return createHash('sha256').update(canonical).digest('hex');
}

export function startOptions(launch: NewOperation): WorkflowStartOptions {
  const { operation, request, taskQueue, origin, schedule } = launch;
  const { id, kind, context, namespace, target } = operation;
  const { dryRun, requester } = request;
  const progress = { state: 'QUEUED', updateTime: new Date().toISOString() } as const;
  const memo: Memo = {
    operation,
    fingerprint: fingerprintOf(launch),
    dryRun,
    progress,
    ...(origin && { origin }),
    ...(requester && { requester }),
    ...(schedule && { schedule }),
  };
  const input: OperationInput<CommonRequest> = { operation, request };
  const indexed = {
    kind,
    context,
    namespace,
    target: target.slice(0, 255),
    state: progress.state,
    requester,
    schedule,
  };
  const by = schedule ? ` for the schedule ${schedule}` : requester ? ` for ${requester}` : '';
  return {
    workflowId: id,
    workflowIdReusePolicy: 'REJECT_DUPLICATE',
    workflowIdConflictPolicy: 'FAIL',
    // A worker that dies inside a workflow task holds the operation up for this long.
    workflowTaskTimeout: '5s',
    taskQueue,
    args: [input],
    memo: { ...memo },
    staticSummary: summaryOf(`${dryRun ? 'Dry run: ' : ''}${kind} ${target} in ${context}/${namespace}${by}`),
    typedSearchAttributes: Object.entries(indexed).flatMap(([field, value]) =>
      value === undefined
        ? []
        : [{ key: defineSearchAttributeKey(SEARCH_ATTRIBUTES[field as keyof typeof indexed], 'KEYWORD'), value }],
    ),
  };
}

/** Temporal refuses one of over 400 bytes. */
function summaryOf(text: string): string {
  return Buffer.from(asText(text)).subarray(0, 190).toString();
}
