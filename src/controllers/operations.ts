// The operations that the leader starts, follows and steers. A controller disrupts nothing by itself.
import { type Client, WorkflowNotFoundError, type WorkflowExecutionInfo } from '@temporalio/client';
import type { Clientset } from '../clients/kube/clientset.ts';
import type { Key } from '../operations/key.ts';
import { type Kind, requestOf } from '../operations/kind.ts';
import { launchOperation, type NewOperation, signalOperation } from '../operations/launch.ts';
import { type Action, isFinal, type Memo, memoOf, type Progress, progressOf } from '../operations/progress.ts';
import { type Control, equalTo, LATEST_RUNS } from '../operations/protocol.ts';
import type { Steering } from '../operations/steering.ts';

/** The requester of what the leader starts, and who steers it. */
export const LEADER = 'the pawl leader';
const DEADLINE_MS = 10_000;

export interface Installation {
  readonly client: Client;
  readonly key: Key;
  readonly taskQueue: string;
  readonly terms: NewOperation['terms'];
}

export interface Seen extends Memo {
  readonly startMs: number;
  /** Set once it has finished. */
  readonly endMs?: number;
}

export class Operations {
  readonly #installation: Installation;
  readonly #kube: () => Clientset;

  constructor(installation: Installation, kube: () => Clientset) {
    this.#installation = installation;
    this.#kube = kube;
  }

  /** It is safe to repeat with the same id. */
  async start(kind: Kind, fields: object, place: { id: string; namespace: string; resource?: string }): Promise<void> {
    const { client, key, taskQueue, terms } = this.#installation;
    const { context, server } = this.#kube();
    const payload = { ...fields, requester: LEADER };
    const request = requestOf(kind, payload, { field: (name) => `spec.operations.${name}`, help: 'Correct it' });
    const operation = { ...place, kind: kind.name, context, server, target: kind.target(request) };
    await this.#call(() => launchOperation(client, key, { operation, request, payload, taskQueue, terms }));
  }

  async find(id: string): Promise<Seen | undefined> {
    try {
      return seenOf(await this.#call(() => this.#installation.client.workflow.getHandle(id).describe()))[0];
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }

  /** The last few on a cluster but for dry runs, unfinished ones first. Temporal's index lags by a moment. */
  async on(namespace: string, cluster: string): Promise<Seen[]> {
    const { client } = this.#installation;
    const conditions = [
      equalTo('context', this.#kube().context),
      equalTo('namespace', namespace),
      equalTo('target', cluster),
    ];
    const query = [...conditions, LATEST_RUNS].join(' AND ');
    return this.#call(async () => {
      const found: Seen[] = [];
      for await (const run of client.workflow.list({ query, pageSize: 50 }))
        if (found.push(...seenOf(run)) >= 50) break;
      return found.filter(({ dryRun }) => !dryRun);
    });
  }

  steer(id: string, control: Control, steering: Steering = {}): Promise<void> {
    return this.#call(() => signalOperation(this.#installation.client, id, control, { ...steering, by: LEADER }));
  }

  #call<T>(call: () => Promise<T>): Promise<T> {
    return this.#installation.client.withDeadline(Date.now() + DEADLINE_MS, call);
  }
}

/** The pause that has not been ended, if there is one. */
export function pauseOf({ actions = [] }: Seen): Action | undefined {
  const last = actions.findLast(({ verb }) => verb === 'pause' || verb === 'resume');
  return last?.verb === 'pause' ? last : undefined;
}

function seenOf(run: Omit<WorkflowExecutionInfo, 'raw'>): Seen[] {
  const memo = memoOf(run);
  if (!memo) return [];
  const progress: Progress = progressOf(run.status.name, memo.progress);
  const endMs = isFinal(progress.state) ? (run.closeTime?.getTime() ?? Date.parse(progress.updateTime)) : undefined;
  return [{ ...memo, progress, startMs: Date.parse(memo.createTime ?? '') || run.startTime.getTime(), endMs }];
}
