// What an unfinished operation's memo cannot say, because no worker is there to write it.
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common';
import type { Blocker } from '../operations/blocker.ts';
import type { PendingControl } from '../operations/progress.ts';

const OVERDUE_MS = 7000;
/** A worker's poll lasts up to a minute. */
const UNPOLLED_MS = 90_000;
const POLLERS_MAX_AGE_MS = 3000;
const ACTIVITY_QUEUE = 2;
/** Temporal's causes for a workflow task that has thrown, and for one that does not replay. */
const BUGS = [14, 24];

export interface Outage {
  readonly stalled: boolean;
  /** Stored by Temporal, and not yet read by the workflow. */
  readonly unreadControl?: PendingControl;
  /** The error with which its workflow task keeps failing. */
  readonly bug?: Blocker;
}

export class OutageFinder {
  readonly #client: Client;
  #polled?: { readonly queue: string; readonly atMs: number; readonly answer: Promise<boolean> };

  constructor(client: Client) {
    this.#client = client;
  }

  async of({ raw, workflowId, taskQueue }: WorkflowExecutionDescription): Promise<Outage> {
    const { pendingWorkflowTask: task, pendingActivities } = raw;
    const idleMs = [
      ...(task ? [[task.scheduledTime, task.startedTime]] : []),
      ...(pendingActivities ?? []).map((each) => [each.scheduledTime, each.lastStartedTime, each.lastHeartbeatTime]),
    ].map((times) => Date.now() - Math.max(...times.map((time) => optionalTsToMs(time) ?? 0)));
    const bug = (task?.attempt ?? 1) > 1 ? await this.#bugOf(workflowId) : undefined;
    return {
      bug,
      // Overdue work shows it much sooner than the pollers do, but a long hold has none.
      stalled:
        bug !== undefined ||
        (idleMs.length > 0 ? Math.max(...idleMs) > OVERDUE_MS : !(await this.#isPolled(taskQueue))),
      unreadControl: task && (idleMs[0] ?? 0) > 500 ? await this.#unreadControl(workflowId) : undefined,
    };
  }

  #isPolled(queue: string): Promise<boolean> {
    if (this.#polled?.queue === queue && Date.now() - this.#polled.atMs < POLLERS_MAX_AGE_MS)
      return this.#polled.answer;
    const { workflowService, options } = this.#client;
    const answer = workflowService
      .describeTaskQueue({ namespace: options.namespace, taskQueue: { name: queue }, taskQueueType: ACTIVITY_QUEUE })
      .then(({ pollers }) =>
        pollers.some(({ lastAccessTime }) => Date.now() - (optionalTsToMs(lastAccessTime) ?? 0) < UNPOLLED_MS),
      );
    this.#polled = { queue, atMs: Date.now(), answer };
    return answer;
  }

  async #bugOf(workflowId: string): Promise<Blocker | undefined> {
    const failure = (await this.#unreadEvents(workflowId))
      .map((event) => event.workflowTaskFailedEventAttributes)
      .find((failed) => BUGS.includes(Number(failed?.cause)))?.failure;
    if (!failure) return undefined;
    const message = `pawl's workflow fails with "${failure.message?.slice(0, 300)}". Report this; a corrected release goes on from here`;
    return { reason: 'WorkflowTaskFailing', message };
  }

  async #unreadControl(workflowId: string): Promise<PendingControl | undefined> {
    const signals = (await this.#unreadEvents(workflowId)).map(
      (event) => event.workflowExecutionSignaledEventAttributes?.signalName,
    );
    if (signals.includes('cancel')) return 'cancel';
    return signals.find((name) => name === 'pause' || name === 'resume') === 'pause' ? 'pause' : undefined;
  }

  /** Those after the last workflow task that was completed, the newest first. */
  async #unreadEvents(workflowId: string) {
    const { workflowService, options } = this.#client;
    const { history } = await workflowService.getWorkflowExecutionHistoryReverse({
      namespace: options.namespace,
      execution: { workflowId },
      maximumPageSize: 50,
    });
    const newestFirst = history?.events ?? [];
    const read = newestFirst.findIndex((event) => event.workflowTaskCompletedEventAttributes);
    return newestFirst.slice(0, read < 0 ? undefined : read);
  }
}
