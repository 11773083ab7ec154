import { type Client, QueryRejectedError, WorkflowNotFoundError } from '@temporalio/client';
import type { Blocker } from '../operations/blocker.ts';
import { messageOf } from '../operations/failure.ts';
import { type BlockerReport, GATE_QUERY, type Gate, SIGNALS } from '../operations/protocol.ts';
import { clip, oneLine } from '../operations/text.ts';
import { TemporalUnavailable } from './faults.ts';

const DEADLINE_MS = 10_000;
const CONTINUED_AS_NEW = 6;
/** A database may limit a signal's name to 255 bytes. */
const MAX_NAME_BYTES = 200;

/** A step's line to its own workflow. The client must reject queries to workflows that are not open. */
export class WorkflowLink {
  readonly #client: Client;
  readonly #handle: ReturnType<Client['workflow']['getHandle']>;
  readonly #step: number;

  constructor(client: Client, execution: { workflowId: string; runId: string }, step: number) {
    this.#client = client;
    this.#handle = client.workflow.getHandle(execution.workflowId, execution.runId);
    this.#step = step;
  }

  /** A query sees every signal sent before it, also those that came while no worker was up. */
  async gate(): Promise<Gate | 'closed'> {
    try {
      return await this.#client.withDeadline(Date.now() + DEADLINE_MS, () =>
        this.#handle.query<Gate, [number]>(GATE_QUERY, this.#step),
      );
    } catch (error) {
      // The run that has continued this one has its lock now, so this is not to be taken for the operation's end.
      if (error instanceof QueryRejectedError && Number(error.status) === CONTINUED_AS_NEW) return 'superseded';
      if (error instanceof QueryRejectedError || error instanceof WorkflowNotFoundError) return 'closed';
      throw new TemporalUnavailable(`cannot ask Temporal whether to go on: ${messageOf(error)}`);
    }
  }

  /** Returns whether the report arrived. A step must not fail for want of explaining itself. */
  report(blocker: Blocker): Promise<boolean> {
    const report: BlockerReport = { step: this.#step, blocker, signed: true };
    return this.#client
      .withDeadline(Date.now() + 2000, () =>
        this.#handle.signal(clip(SIGNALS.blocker + oneLine(blocker.message).toWellFormed(), MAX_NAME_BYTES), report),
      )
      .then(
        () => true,
        () => false,
      );
  }
}
