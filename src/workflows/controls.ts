import { CancellationScope, condition, defineSignal, setHandler } from '@temporalio/workflow';
import type { Blocker } from '../operation/progress.ts';
import { type Gate, SIGNALS, type Steering } from '../operation/protocol.ts';

/** What people have asked of the operation. Signals only record the wish; the shell acts on it between steps. */
export class Controls {
  #paused?: string;
  #cancelled?: string;
  #suspended = false;

  /** Must be called in the workflow's root scope, whose cancellation it turns into an ordinary cancel. */
  constructor() {
    on(SIGNALS.pause, (reason) => (this.#paused = reason));
    on(SIGNALS.resume, () => (this.#paused = undefined));
    on(SIGNALS.cancel, (reason) => (this.#cancelled ??= reason));
    on(SIGNALS.suspend, () => (this.#suspended = true));
    on(SIGNALS.wake, () => (this.#suspended = false));
    CancellationScope.current().cancelRequested.catch(() => (this.#cancelled ??= 'requested through Temporal'));
  }

  get gate(): Exclude<Gate, 'superseded'> {
    if (this.#cancelled !== undefined) return 'cancelled';
    return this.#paused !== undefined || this.#suspended ? 'paused' : 'open';
  }

  get cancelMessage(): string {
    return withReason('the operation was cancelled', this.#cancelled);
  }

  /** Returns when the operation is resumed or cancelled, having shown each reason for the hold. */
  async hold(show: (blocker: Blocker) => void): Promise<void> {
    while (this.gate === 'paused') {
      const paused = this.#paused;
      show(
        paused === undefined
          ? { reason: 'Interrupted', message: 'the command that ran it was interrupted' }
          : { reason: 'Paused', message: withReason('paused until it is resumed', paused) },
      );
      await condition(() => this.gate !== 'paused' || this.#paused !== paused);
    }
  }
}

/** A signal sent by hand from the Temporal UI may carry anything, or nothing. */
function on(name: string, handler: (reason: string) => unknown): void {
  setHandler(defineSignal<[Steering | string | null | undefined]>(name), (steering) => {
    const reason = typeof steering === 'string' ? steering : steering?.reason;
    handler(typeof reason === 'string' ? reason : '');
  });
}

function withReason(message: string, reason: string | undefined): string {
  return reason ? `${message} (${reason})` : message;
}
