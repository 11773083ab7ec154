import { type Operation, Operation_State } from '../gen/pawl/v1/operations_pb.ts';
import { stateOf } from '../operation/api.ts';
import { note } from './output.ts';

export const STALLED = 'no worker is making progress';

/** Prints what is new in each state of an operation, as plain lines. */
export class ProgressPrinter {
  readonly #mentionStalls: boolean;
  readonly #warned = new Set<string>();
  #finishedSteps = 0;
  #status = '';

  constructor({ mentionStalls = true } = {}) {
    this.#mentionStalls = mentionStalls;
  }

  show(operation: Operation): void {
    const say = (text: string) => note(`${new Date().toTimeString().slice(0, 8)} ${text}`);
    for (const { number, summary, outcome } of operation.steps.filter((step) => step.number > this.#finishedSteps)) {
      say(`done: ${summary}: ${outcome}`);
      this.#finishedSteps = number;
    }
    for (const warning of operation.plan?.kind.value?.warnings ?? []) {
      if (!this.#warned.has(warning)) say(`warning: ${warning}`);
      this.#warned.add(warning);
    }
    const status = this.#mentionStalls && operation.stalled ? `stalled: ${STALLED}` : statusOf(operation);
    if (status && status !== this.#status) say(status);
    this.#status = status;
  }
}

function statusOf(operation: Operation): string {
  const { state, step, blocker } = operation;
  if (blocker) return `${stateOf(operation).toLowerCase()}: ${step}: ${blocker.message}`;
  return state === Operation_State.RUNNING ? `running: ${step}` : '';
}
