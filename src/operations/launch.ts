// How an operation becomes a workflow, for the API, schedules and the leader alike.
import { createHash } from 'node:crypto';
import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  type WorkflowStartOptions,
} from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import type { Key } from './key.ts';
import { asSummary } from './markdown.ts';
import { type Memo, type OperationContext, type Origin, titleOf } from './progress.ts';
import { type Confirmation, type OperationInput, SEARCH_ATTRIBUTES, SIGNALS, type Terms } from './protocol.ts';
import type { CommonRequest } from './request.ts';
import type { Steering } from './steering.ts';

export interface NewOperation {
  readonly operation: OperationContext;
  readonly request: CommonRequest;
  /** The request as its caller wrote it. Defaults stay out, so that a release that adds one changes no fingerprint. */
  readonly payload: object;
  readonly taskQueue: string;
  readonly origin?: Origin;
  readonly schedule?: string;
  readonly terms?: Omit<Terms, 'fingerprint'>;
}

/** Starts the operation unless its id is taken. Returns whether the id now stands for this request. */
export async function launchOperation(client: Client, key: Key, launch: NewOperation): Promise<boolean> {
  const { operation } = launch;
  // A fingerprint of documents in clear would let a password in them be guessed.
  const encrypted = key.encrypt(launch, operation);
  const fingerprint = fingerprintOf(encrypted);
  const confirm = (runId: string) =>
    client.workflow
      .getHandle(operation.id, runId)
      .signal<[Confirmation]>(SIGNALS.confirm, { signed: { runId, fingerprint } })
      .catch((error: unknown) => error instanceof WorkflowNotFoundError || Promise.reject(error));
  try {
    const handle = await client.workflow.start(operation.kind, startOptions(encrypted, fingerprint));
    await confirm(handle.firstExecutionRunId);
    return true;
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
  const { runId, status, memo: stored } = await client.workflow.getHandle(operation.id).describe();
  const memo: Partial<Memo> = stored ?? {};
  // An operation of format 1 has the fingerprint of its documents in clear.
  if (memo.fingerprint !== fingerprint) return memo.fingerprint === fingerprintOf(launch);
  // Whoever started it may have stopped before confirming that.
  if (status.name === 'RUNNING' && !memo.plan && !memo.steps) await confirm(runId);
  return true;
}

/** Does nothing to an operation that has finished. */
export async function signalOperation(client: Client, id: string, name: string, steering: Steering): Promise<void> {
  const signed = { verb: name, time: new Date().toISOString(), nonce: crypto.randomUUID() };
  await client.workflow
    .getHandle(id)
    .signal(name, { ...steering, signed })
    .catch((error: unknown) => error instanceof WorkflowNotFoundError || Promise.reject(error));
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

function startOptions(launch: NewOperation, fingerprint: string): WorkflowStartOptions {
  const { operation, request, taskQueue, origin, schedule, terms } = launch;
  const { id, kind, context, namespace, target } = operation;
  const { dryRun, requester } = request;
  const progress = { state: 'QUEUED', updateTime: new Date().toISOString() } as const;
  const memo: Memo = {
    operation,
    fingerprint,
    dryRun,
    progress,
    ...(origin && { origin }),
    ...(requester && { requester }),
    ...(schedule && { schedule }),
  };
  const input: OperationInput<CommonRequest> = {
    operation,
    request,
    digestScope: `${context}/${namespace}/${id}`,
    signed: { ...terms, fingerprint },
  };
  const indexed = {
    kind,
    context,
    namespace,
    target: target.slice(0, 255),
    state: progress.state,
    requester,
    schedule,
  };
  return {
    workflowId: id,
    workflowIdReusePolicy: 'REJECT_DUPLICATE',
    workflowIdConflictPolicy: 'FAIL',
    // A worker that dies inside a workflow task holds the operation up for this long.
    workflowTaskTimeout: '5s',
    taskQueue,
    args: [input],
    memo: { ...memo },
    staticSummary: asSummary(titleOf(memo)),
    typedSearchAttributes: Object.entries(indexed).flatMap(([field, value]) =>
      value === undefined
        ? []
        : [{ key: defineSearchAttributeKey(SEARCH_ATTRIBUTES[field as keyof typeof indexed], 'KEYWORD'), value }],
    ),
  };
}
