import { createHash } from 'node:crypto';
import { type Client, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import type { Operation } from '../gen/pawl/v1/operations_pb.ts';
import { messageOf, PawlError } from '../operation/failure.ts';
import { KINDS } from '../operation/kinds.ts';
import type { Memo, OperationContext, Origin } from '../operation/progress.ts';
import { type OperationInput, SEARCH_ATTRIBUTES, type Steering } from '../operation/protocol.ts';
import type { CommonRequest } from '../operation/request.ts';
import { decodePageToken, encodePageToken } from './page-token.ts';
import { memoOf, toOperation } from './view.ts';

const DEADLINE_MS = 8000;
const GRPC_INVALID_ARGUMENT = 3;

export interface Stored {
  readonly operation: Operation;
  readonly memo: Memo;
}

export interface NewOperation {
  readonly operation: OperationContext;
  readonly request: CommonRequest;
  /** The request as its caller wrote it. Defaults stay out, so that a release that adds one changes no fingerprint. */
  readonly payload: object;
  readonly taskQueue: string;
  readonly origin?: Origin;
}

/** Operations as Temporal holds them: one workflow each. No call here needs a worker. */
export class Store {
  readonly #client: Client;

  constructor(client: Client) {
    this.#client = client;
  }

  /** Starts the operation, or returns the one that the same request started before. */
  async start({ operation, request, payload, taskQueue, origin }: NewOperation): Promise<Stored> {
    const { id, kind, context, namespace, target } = operation;
    const fields = Object.entries({
      ...payload,
      kind,
      context,
      namespace,
      server: origin?.server,
      requestId: undefined,
    });
    const canonical = JSON.stringify(Object.fromEntries(fields.sort(([a], [b]) => (a < b ? -1 : 1))));
    const fingerprint = createHash('sha256').update(canonical).digest('hex');
    const progress = { state: 'QUEUED', updateTime: new Date().toISOString() } as const;
    const memo: Memo = { operation, fingerprint, dryRun: request.dryRun, progress, ...(origin && { origin }) };
    const input: OperationInput<CommonRequest> = { operation, request };
    const indexed = { kind, context, namespace, target: target.slice(0, 255), state: progress.state };

    await this.#call(id, async () => {
      try {
        await this.#client.workflow.start(kind, {
          workflowId: id,
          workflowIdReusePolicy: 'REJECT_DUPLICATE',
          workflowIdConflictPolicy: 'FAIL',
          // A worker that dies inside a workflow task holds the operation up for this long.
          workflowTaskTimeout: '5s',
          taskQueue,
          args: [input],
          memo: { ...memo },
          typedSearchAttributes: Object.entries(indexed).map(([field, value]) => ({
            key: defineSearchAttributeKey(SEARCH_ATTRIBUTES[field as keyof typeof indexed], 'KEYWORD'),
            value,
          })),
        });
      } catch (error) {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      }
    });
    const stored = await this.find(id);
    if (stored?.memo.fingerprint === fingerprint) return stored;
    const owner = stored
      ? `a different request (${stored.operation.kind} of ${stored.operation.target} in ${stored.operation.namespace})`
      : 'another workflow';
    throw new PawlError('REQUEST_ID_IN_USE', `the request id ${id} belongs to ${owner}`, {
      nextStep: 'Repeat that request unchanged, or choose a new id',
    });
  }

  async find(id: string): Promise<Stored | undefined> {
    try {
      const execution = await this.#call(id, () => this.#client.workflow.getHandle(id).describe());
      const memo = memoOf(execution);
      return memo && { memo, operation: toOperation(execution, memo) };
    } catch (error) {
      if (error instanceof PawlError && error.failure.type === 'NOT_FOUND') return undefined;
      throw error;
    }
  }

  async get(id: string): Promise<Stored> {
    const stored = await this.find(id);
    if (!stored) throw notFound(id);
    return stored;
  }

  /** `filter` is a Temporal list filter. */
  async list(
    page: { pageSize: number; pageToken?: string },
    filter?: string,
  ): Promise<{ items: Stored[]; nextPageToken: string }> {
    const cursor = page.pageToken === undefined ? undefined : decodePageToken(page.pageToken);
    const kinds = `${SEARCH_ATTRIBUTES.kind} IN (${KINDS.map(({ name }) => `'${name}'`).join(', ')})`;
    const { executions, nextPageToken } = await this.#call('', () =>
      this.#client.workflowService.listWorkflowExecutions({
        namespace: this.#client.options.namespace,
        query: filter ? `${kinds} AND ${filter}` : kinds,
        pageSize: page.pageSize,
        nextPageToken: cursor,
      }),
    );
    // The list lags behind, and cannot show overdue work.
    const ids = [...new Set(executions.map(({ execution }) => execution?.workflowId ?? ''))];
    const items: Stored[] = [];
    for (let at = 0; at < ids.length; at += 10) {
      items.push(
        ...(await Promise.all(ids.slice(at, at + 10).map((id) => this.find(id)))).flatMap((found) => found ?? []),
      );
    }
    return { items, nextPageToken: encodePageToken(nextPageToken) };
  }

  /** Does nothing to an operation that has finished. */
  async signal(id: string, name: string, steering: Steering = {}): Promise<void> {
    await this.#call(id, () =>
      this.#client.workflow
        .getHandle(id)
        .signal(name, steering)
        .catch((error: unknown) => {
          if (!(error instanceof WorkflowNotFoundError)) throw error;
        }),
    );
  }

  /** Settles when the workflow ends, and also when the wait fails or is aborted. */
  async ended(id: string, signal: AbortSignal): Promise<void> {
    await this.#client
      .withAbortSignal(signal, () => this.#client.workflow.getHandle(id).result())
      .catch(() => undefined);
  }

  async #call<T>(id: string, call: () => Promise<T>): Promise<T> {
    try {
      return await this.#client.withDeadline(Date.now() + DEADLINE_MS, call);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) throw notFound(id);
      const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
      if (cause instanceof Error && 'code' in cause && cause.code === GRPC_INVALID_ARGUMENT) {
        throw new PawlError('INVALID_REQUEST', `Temporal refuses the call: ${cause.message}`, {
          nextStep: 'Correct the request',
        });
      }
      throw new PawlError('UNREACHABLE', `Temporal does not answer: ${messageOf(cause)}`, {
        nextStep: 'Check Temporal, then repeat the call',
      });
    }
  }
}

function notFound(id: string): PawlError {
  return new PawlError('NOT_FOUND', `there is no operation ${id}`, {
    nextStep: 'See "pawl ops list" for those that Temporal retains',
  });
}
