import { CancellationScope, condition, defineSignal, setHandler } from '@temporalio/workflow';
import type { Action, Blocker, Wish } from '../operation/progress.ts';
import { type Gate, SIGNALS, type Steering } from '../operation/protocol.ts';

/** What people have asked of the operation. Signals only record the wish; the shell acts on it between steps. */
export class Controls {
  #paused?: Steering;
  #cancelled?: Steering;
  #abandoned = false;
  #suspended = false;
  /** The digest of the plan that waits for approval just now. */
  #asking?: string;

  /** Must be called in the workflow's root scope, whose cancellation it turns into an ordinary cancel. */
  constructor(onChange: (wish: Wish | undefined, action: Action) => void) {
    const record = (verb: string, { by, reason, viaApi, time }: Steering) =>
      onChange(this.#cancelled ? 'cancel' : this.#paused ? 'pause' : undefined, {
        verb,
        by,
        reason,
        unverified: !viaApi,
        time: new Date(Date.parse(time ?? '') || Date.now()).toISOString(),
      });
    const steer = (name: string, handler: (steering: Steering) => string | void) =>
      on(name, (steering) => record(handler(steering) ?? name, steering));
    steer(SIGNALS.pause, (steering) => void (this.#paused = steering));
    steer(SIGNALS.resume, () => void (this.#paused = undefined));
    steer(SIGNALS.cancel, (steering) => {
      this.#cancelled ??= steering;
      this.#abandoned ||= steering.abandon === true;
    });
    steer(SIGNALS.approve, ({ plan = this.#asking }) => {
      if (this.#asking === undefined || plan !== this.#asking) return 'approve (ignored, as no such plan was waiting)';
      this.#asking = undefined;
      return `approve ${plan}`;
    });
    on(SIGNALS.suspend, () => (this.#suspended = true));
    on(SIGNALS.wake, () => (this.#suspended = false));
    CancellationScope.current().cancelRequested.catch(() => {
      const steering = { reason: 'requested through Temporal' };
      this.#cancelled ??= steering;
      record(SIGNALS.cancel, steering);
    });
  }

  get gate(): Exclude<Gate, 'superseded'> {
    if (this.#cancelled) return this.#abandoned ? 'abandoned' : 'cancelled';
    return this.#paused || this.#suspended ? 'paused' : 'open';
  }

  get cancelMessage(): string {
    return `the operation was cancelled${credit(this.#cancelled)}`;
  }

  /** Returns when the operation is resumed or cancelled, having shown each reason for the hold. */
  async hold(show: (blocker: Blocker) => void): Promise<void> {
    const message = () => this.#paused && `paused${credit(this.#paused)} until it is resumed`;
    while (this.gate === 'paused') {
      const shown = message();
      show(
        shown
          ? { reason: 'Paused', message: shown }
          : { reason: 'Interrupted', message: 'the command that ran it was interrupted' },
      );
      await condition(() => this.gate !== 'paused' || message() !== shown);
    }
  }

  /** False if a pause or cancel comes first. */
  async approval(digest: string): Promise<boolean> {
    this.#asking = digest;
    await condition(() => this.#asking === undefined || this.gate !== 'open');
    const isApproved = this.#asking === undefined;
    this.#asking = undefined;
    return isApproved;
  }

  /** A pause or cancel cuts it short. */
  async sleep(ms: number): Promise<void> {
    await condition(() => this.gate !== 'open', Math.max(ms, 1));
  }
}

/** A signal sent by hand from the Temporal UI may carry anything, or nothing. */
function on(name: string, handler: (steering: Steering) => unknown): void {
  setHandler(defineSignal<[Steering | string | null | undefined]>(name), (sent) => {
    const { reason, by, plan, abandon, viaApi, time }: Steering =
      typeof sent === 'string' ? { reason: sent } : (sent ?? {});
    const text = (value: unknown, length: number) =>
      typeof value === 'string' && value ? value.slice(0, length) : undefined;
    handler({
      reason: text(reason, 500),
      by: text(by, 200),
      // One that was meant to name a plan must not pass for one that names none.
      plan: plan === undefined ? undefined : (text(plan, 100) ?? 'unreadable'),
      abandon: abandon === true,
      viaApi: viaApi === true,
      time: /^\d{4}-/.exec(text(time, 30) ?? '')?.input,
    });
  });
}

function credit({ by, reason, viaApi }: Steering = {}): string {
  return `${by ? ` by ${by}${viaApi ? '' : ' (unverified)'}` : ''}${reason ? ` (${reason})` : ''}`;
}
