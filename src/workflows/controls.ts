import { CancellationScope, condition, defineSignal, patched, setHandler } from '@temporalio/workflow';
import type { Blocker } from '../operations/blocker.ts';
import type { Action, PendingControl } from '../operations/progress.ts';
import { type Gate, ignored, SIGNALS, type Steering } from '../operations/protocol.ts';
import { readSteering } from './steering.ts';

const EXPOSED = 'other users of the machine can reach this Temporal: steer with "pawl ops"';

/** What people have asked of the operation. Signals only record the wish; the shell acts on it between steps. */
export class Controls {
  #paused?: Steering;
  #cancelled?: Steering;
  #abandoned = false;
  #suspended = false;
  /** The digest of the plan that waits for approval just now. */
  #asking?: string;
  readonly #nonces = new Set<string>();

  /** Must be called in the workflow's root scope, whose cancellation it turns into an ordinary cancel. */
  constructor(onChange: (wish: PendingControl | undefined, action: Action) => void, { isExposed = false } = {}) {
    /** `act` returns the verb to record, if that is not the signal's name. */
    const take = (name: string, steering: Steering, act: () => string | void) => {
      const { by, reason, signed } = steering;
      const verb = isExposed && !signed ? `${ignored(name)}${EXPOSED})` : (act() ?? name);
      onChange(this.#cancelled ? 'cancel' : this.#paused ? 'pause' : undefined, {
        verb,
        by,
        reason,
        unverified: !signed,
        time: signed?.time ?? new Date().toISOString(),
      });
    };
    const cancel = (steering: Steering) => {
      this.#cancelled ??= steering;
      this.#abandoned ||= steering.abandon === true;
    };
    const steer = (name: string, act: (steering: Steering, flaw?: string) => string | void) =>
      this.#on(name, (steering, flaw) => take(name, steering, () => act(steering, flaw)));
    steer(SIGNALS.pause, (steering) => void (this.#paused = steering));
    steer(SIGNALS.resume, () => void (this.#paused = undefined));
    steer(SIGNALS.cancel, cancel);
    steer(SIGNALS.approve, (steering, flaw) => this.#approve(steering, flaw));
    for (const name of [SIGNALS.suspend, SIGNALS.wake])
      this.#on(name, ({ signed }) => {
        if (signed || !isExposed) this.#suspended = name === SIGNALS.suspend;
      });
    CancellationScope.current().cancelRequested.catch(() => {
      const steering = { reason: 'requested through Temporal' };
      take(SIGNALS.cancel, steering, () => cancel(steering));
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

  #approve({ plan = this.#asking }: Steering, flaw?: string): string {
    // A history of format 1 may hold such an approval, which counted then.
    if (flaw && patched('whole-approval')) return `${ignored(SIGNALS.approve)}${flaw})`;
    if (this.#asking === undefined || plan !== this.#asking)
      return `${ignored(SIGNALS.approve)}no such plan was waiting)`;
    this.#asking = undefined;
    return `approve ${plan}`;
  }

  #on(name: string, handler: (steering: Steering, flaw?: string) => void): void {
    setHandler(defineSignal<unknown[]>(name), (...data) => {
      const { steering, flaw } = readSteering(name, data);
      const { signed } = steering;
      // Anyone can send again what the history shows, signature and all.
      const isCopy = signed !== undefined && this.#nonces.has(signed.nonce);
      if (signed) this.#nonces.add(signed.nonce);
      handler(isCopy ? { ...steering, signed: undefined } : steering, flaw);
    });
  }
}

function credit({ by, reason, signed }: Steering = {}): string {
  return `${by ? ` by ${by}${signed ? '' : ' (unverified)'}` : ''}${reason ? ` (${reason})` : ''}`;
}
