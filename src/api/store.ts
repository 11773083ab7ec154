import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, mapFromPayloads, optionalTsToDate } from '@temporalio/common';
import type { Operation } from '../gen/pawl/v1/operations_pb.ts';
import { isFinished } from '../operations/api.ts';
import { PawlError, ifFound } from '../operations/failure.ts';
import type { Key } from '../operations/key.ts';
import { KINDS } from '../operations/kinds.ts';
import { launchOperation, type NewOperation, signalOperation } from '../operations/launch.ts';
import { type Memo, memoOf } from '../operations/progress.ts';
import { equalTo, quoted, SEARCH_ATTRIBUTES, LATEST_RUNS } from '../operations/protocol.ts';
import type { Steering } from '../operations/steering.ts';
import { OutageFinder, type Outage } from './outage.ts';
import { decodePageToken, encodePageToken } from './page-token.ts';
import { callTemporal, noOperation } from './temporal-call.ts';
import { toOperation, type Run } from './view.ts';

const TERMINATED = 5;

export interface Stored {
  readonly operation: Operation;
  readonly memo: Memo;
  /** It asks for approval only because Temporal has reset it, and no worker would run its steps. */
  readonly wasReset: boolean;
}

export type MayGet = (kind: string, namespace: string) => Promise<boolean>;

/** Operations as Temporal holds them: one workflow each. No call here needs a worker. */
export class Store {
  readonly #client: Client;
  readonly #key?: Key;
  readonly #deadlineMs?: number;
  readonly #outages: OutageFinder;

  constructor(client: Client, key?: Key, deadlineMs?: number) {
    this.#deadlineMs = deadlineMs;
    this.#client = client;
    this.#key = key;
    this.#outages = new OutageFinder(client);
  }

  get key(): Key {
    if (!this.#key) throw new Error('this command has no signing key');
    return this.#key;
  }

  /** Starts the operation, or returns the one that the same request started before. */
  async start(launch: NewOperation): Promise<Stored> {
    const { id } = launch.operation;
    if (await this.#call(id, () => launchOperation(this.#client, this.key, launch))) return this.get(id);
    // The caller may have no right to know anything of that request.
    throw new PawlError('REQUEST_ID_IN_USE', `the request id ${id} belongs to a different request`, {
      nextStep: 'Repeat that request unchanged, or choose a new id',
    });
  }

  async find(id: string): Promise<Stored | undefined> {
    const execution = await ifFound(this.#call(id, () => this.#client.workflow.getHandle(id).describe()));
    if (!execution) return undefined;
    const isOpen = execution.status.name === 'RUNNING';
    return this.#stored(execution, isOpen ? await this.#call(id, () => this.#outages.of(execution)) : undefined);
  }

  async get(id: string): Promise<Stored> {
    const stored = await this.find(id);
    if (!stored) throw noOperation(id);
    return stored;
  }

  /** As Temporal's index has them, which lags by a moment and cannot show overdue work. `filter` is a Temporal list filter. */
  async list(
    page: { pageSize: number; pageToken?: string },
    filter?: string,
    mayGet?: MayGet,
  ): Promise<{ items: Stored[]; nextPageToken: string }> {
    const { executions, nextPageToken } = await this.#listVisible(page, filter, mayGet);
    const runs = executions.map((raw) => ({
      runId: raw.execution?.runId ?? '',
      status: { name: raw.closeTime ? (Number(raw.status) === TERMINATED ? 'TERMINATED' : 'CLOSED') : 'RUNNING' },
      startTime: optionalTsToDate(raw.startTime) ?? new Date(0),
      closeTime: optionalTsToDate(raw.closeTime),
      memo: mapFromPayloads(defaultPayloadConverter, raw.memo?.fields),
    }));
    // A run that was reset stays in the index behind the one that has taken its place.
    const byId = Map.groupBy(
      runs.flatMap((run) => this.#stored(run) ?? []),
      ({ operation }) => operation.id,
    );
    return {
      items: [...byId.values()].flatMap(([latest]) => latest ?? []),
      nextPageToken: encodePageToken(nextPageToken),
    };
  }

  /** Asks Temporal again for each listed operation that seems unfinished. */
  async refresh(listed: readonly Stored[]): Promise<Stored[]> {
    const items: Stored[] = [];
    for (let at = 0; at < listed.length; at += 10) {
      const finding = listed
        .slice(at, at + 10)
        .map(async (item) => (isFinished(item.operation) ? item : this.find(item.operation.id)));
      items.push(...(await Promise.all(finding)).flatMap((found) => found ?? []));
    }
    return items;
  }

  /** Does nothing to an operation that has finished. */
  async signal(id: string, name: string, steering: Steering = {}): Promise<void> {
    await this.#call(id, () => signalOperation(this.#client, id, name, steering));
  }

  /** Settles when the workflow ends, and also when the wait fails or is aborted. */
  async ended(id: string, signal: AbortSignal): Promise<void> {
    await this.#client
      .withAbortSignal(signal, () => this.#client.workflow.getHandle(id).result())
      .catch(() => undefined);
  }

  /**
   * Narrows the query until the page holds only what the caller may get. Leaving the rest out afterwards would not
   * do, as the page's length and its token would tell of it.
   */
  async #listVisible(page: { pageSize: number; pageToken?: string }, filter?: string, mayGet?: MayGet) {
    const { workflowService, options } = this.#client;
    const nextPageToken = page.pageToken === undefined ? undefined : decodePageToken(page.pageToken);
    const hidden = new Map<string, Set<string>>(KINDS.map(({ name }) => [name, new Set<string>()]));
    for (;;) {
      const kinds = [...hidden].map(([kind, namespaces]) =>
        [
          equalTo('kind', kind),
          ...(namespaces.size > 0
            ? [`${SEARCH_ATTRIBUTES.namespace} NOT IN (${[...namespaces].map(quoted).join()})`]
            : []),
        ].join(' AND '),
      );
      const query = `((${kinds.join(') OR (')})) AND ${LATEST_RUNS}${filter ? ` AND ${filter}` : ''}`;
      const found = await this.#call('', () =>
        workflowService.listWorkflowExecutions({
          namespace: options.namespace,
          query,
          pageSize: page.pageSize,
          nextPageToken,
        }),
      );
      let isClean = true;
      for (const { searchAttributes } of mayGet ? found.executions : []) {
        const [kind = '', namespace = ''] = [SEARCH_ATTRIBUTES.kind, SEARCH_ATTRIBUTES.namespace].map((name) => {
          const payload = searchAttributes?.indexedFields?.[name];
          return payload ? String(defaultPayloadConverter.fromPayload<string | string[]>(payload)) : '';
        });
        if (hidden.get(kind)?.has(namespace) || (await mayGet?.(kind, namespace))) continue;
        hidden.get(kind)?.add(namespace);
        isClean = false;
      }
      if (isClean) return found;
    }
  }

  #stored(run: Run, outage?: Outage): Stored | undefined {
    const memo = memoOf(run);
    if (!memo) return undefined;
    const plan = this.#key?.decryptIfAble(memo.plan, memo.operation) ?? memo.plan;
    const wasReset = (memo.progress.runId ?? run.runId) !== run.runId;
    return { memo, wasReset, operation: toOperation(run, { ...memo, plan }, outage) };
  }

  #call<T>(id: string, call: () => Promise<T>): Promise<T> {
    return callTemporal(this.#client, id, call, this.#deadlineMs);
  }
}
