import { CancellationScope, condition, defineSignal, setHandler } from '@temporalio/workflow';
import type { Blocker, Wish } from '../operation/progress.ts';
import { type Gate, SIGNALS, type Steering } from '../operation/protocol.ts';

/** What people have asked of the operation. Signals only record the wish; the shell acts on it between steps. */
export class Controls {
  #paused?: string;
  #cancelled?: string;
  #abandoned = false;
  #suspended = false;

  /** Must be called in the workflow's root scope, whose cancellation it turns into an ordinary cancel. */
  constructor(onChange: (wish: Wish | undefined) => void) {
    const steer = (name: string, handler: (steering: Required<Steering>) => unknown) =>
      on(name, (steering) => {
        handler(steering);
        onChange(this.#cancelled !== undefined ? 'cancel' : this.#paused !== undefined ? 'pause' : undefined);
      });
    steer(SIGNALS.pause, ({ reason }) => (this.#paused = reason));
    steer(SIGNALS.resume, () => (this.#paused = undefined));
    steer(SIGNALS.cancel, ({ reason, abandon }) => {
      this.#cancelled ||= reason;
      this.#abandoned ||= abandon;
    });
    on(SIGNALS.suspend, () => (this.#suspended = true));
    on(SIGNALS.wake, () => (this.#suspended = false));
    CancellationScope.current().cancelRequested.catch(() => {
      this.#cancelled ??= 'requested through Temporal';
      onChange('cancel');
    });
  }

  get gate(): Exclude<Gate, 'superseded'> {
    if (this.#cancelled !== undefined) return this.#abandoned ? 'abandoned' : 'cancelled';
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
function on(name: string, handler: (steering: Required<Steering>) => unknown): void {
  setHandler(defineSignal<[Steering | string | null | undefined]>(name), (sent) => {
    const { reason, abandon } = typeof sent === 'string' ? { reason: sent, abandon: false } : (sent ?? {});
    handler({ reason: typeof reason === 'string' ? reason : '', abandon: abandon === true });
  });
}

function withReason(message: string, reason: string | undefined): string {
  return reason ? `${message} (${reason})` : message;
}
