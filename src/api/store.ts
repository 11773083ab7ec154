import { type Client, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import type { Operation } from '../gen/pawl/v1/operations_pb.ts';
import { PawlError, ifFound } from '../operation/failure.ts';
import { KINDS } from '../operation/kinds.ts';
import { fingerprintOf, type NewOperation, startOptions } from '../operation/launch.ts';
import type { Memo } from '../operation/progress.ts';
import { SEARCH_ATTRIBUTES, type Steering } from '../operation/protocol.ts';
import { OutageFinder } from './outage.ts';
import { decodePageToken, encodePageToken } from './page-token.ts';
import { callTemporal, noOperation } from './temporal-call.ts';
import { memoOf, toOperation } from './view.ts';

export interface Stored {
  readonly operation: Operation;
  readonly memo: Memo;
}

/** Operations as Temporal holds them: one workflow each. No call here needs a worker. */
export class Store {
  readonly #client: Client;
  readonly #outages: OutageFinder;

  constructor(client: Client) {
    this.#client = client;
    this.#outages = new OutageFinder(client);
  }

  /** Starts the operation, or returns the one that the same request started before. */
  async start(launch: NewOperation): Promise<Stored> {
    const { id, kind } = launch.operation;
    await this.#call(id, async () => {
      try {
        await this.#client.workflow.start(kind, startOptions(launch));
      } catch (error) {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      }
    });
    const stored = await this.find(id);
    if (stored?.memo.fingerprint === fingerprintOf(launch)) return stored;
    const owner = stored
      ? `a different request (${stored.operation.kind} of ${stored.operation.target} in ${stored.operation.namespace})`
      : 'another workflow';
    throw new PawlError('REQUEST_ID_IN_USE', `the request id ${id} belongs to ${owner}`, {
      nextStep: 'Repeat that request unchanged, or choose a new id',
    });
  }

  async find(id: string): Promise<Stored | undefined> {
    const execution = await ifFound(this.#call(id, () => this.#client.workflow.getHandle(id).describe()));
    const memo = execution && memoOf(execution);
    if (!memo) return undefined;
    const outage =
      execution.status.name === 'RUNNING' ? await this.#call(id, () => this.#outages.of(execution)) : undefined;
    return { memo, operation: toOperation(execution, memo, outage) };
  }

  async get(id: string): Promise<Stored> {
    const stored = await this.find(id);
    if (!stored) throw noOperation(id);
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

  #call<T>(id: string, call: () => Promise<T>): Promise<T> {
    return callTemporal(this.#client, id, call);
  }
}
