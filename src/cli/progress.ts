import { type Operation, Operation_State } from '../gen/pawl/v1/operations_pb.ts';
import { stateOf } from '../operations/api.ts';
import { note } from './output.ts';
import { approvalCommand, outcomeOf, STALLED } from './render.ts';
import { StatusLine } from './status-line.ts';

/** Prints what is new in each state of an operation, as plain lines. On a terminal, the status is one live line. */
export class ProgressPrinter {
  readonly #mentionStalls: boolean;
  readonly #warned = new Set<string>();
  readonly #line = StatusLine.isAvailable ? new StatusLine() : undefined;
  #finishedSteps = 0;
  #planDigest = '';
  #status: string | undefined;

  constructor({ mentionStalls = true } = {}) {
    this.#mentionStalls = mentionStalls;
  }

  show(operation: Operation): void {
    this.rest();
    const say = (text: string) => note(`${new Date().toTimeString().slice(0, 8)} ${text}`);
    for (const { number, summary, outcome } of operation.steps.filter((step) => step.number > this.#finishedSteps)) {
      // What was done before we looked has no time of ours.
      if (this.#status === undefined) note(`earlier  done: ${summary}: ${outcome}`);
      else say(`done: ${summary}: ${outcome}`);
      this.#finishedSteps = number;
    }
    for (const warning of operation.plan?.kind.value?.warnings ?? []) {
      if (!this.#warned.has(warning)) say(`warning: ${warning}`);
      this.#warned.add(warning);
    }
    const status = this.#mentionStalls && operation.stalled ? `stalled: ${STALLED}` : statusOf(operation);
    // A command that takes an operation over has already ended its interruption.
    const isOver = !this.#mentionStalls && operation.blocker?.reason === 'Interrupted';
    // A blocker is also printed whole, as the live line may cut it short.
    if (status && status !== this.#status && !isOver && (!this.#line || operation.blocker)) say(status);
    if (operation.planDigest && operation.planDigest !== this.#planDigest)
      note([...outcomeOf(operation), `To go on: ${approvalCommand(operation)}`]);
    [this.#status, this.#planDigest] = [status, operation.planDigest];
    if (status) this.#line?.set(status);
  }

  /** To be called before anything else is printed. */
  rest(): void {
    this.#line?.clear();
  }
}

function statusOf(operation: Operation): string {
  const { state, step, blocker } = operation;
  if (blocker) return `${stateOf(operation).toLowerCase()}: ${step}: ${blocker.message}`;
  return state === Operation_State.RUNNING ? `running: ${step}` : '';
}
