import { CancellationScope, defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import type { Blocker } from '../../operations/blocker.ts';
import { PawlError } from '../../operations/failure.ts';
import { type BlockerReport, CONTROLS, type Control, type Gate, ignored, SIGNALS } from '../../operations/protocol.ts';
import type { OperationRecord } from '../../operations/record.ts';
import type { Steering } from '../../operations/steering.ts';
import { Stopped } from './errors.ts';
import type { Reporter } from './reporter.ts';
import { readSteering } from './steering.ts';

const EXPOSED = 'other users of the machine can reach this Temporal: steer with "pawl ops"';
const KEPT_SIGNALS = 100;

const DESCRIPTIONS: Readonly<Record<Control, string>> = {
  approve: 'Approves the plan that waits',
  pause: 'Holds the operation before its next write',
  resume: 'Ends a pause',
  cancel: 'Ends the operation before its next write. Nothing is undone',
};

/** What people have asked of the operation. Signals only change the record, and the runtime acts on that between steps. */
export class Controls {
  /** Gets each step's report of what it waits for. */
  onBlocker?: (report: BlockerReport | undefined) => void;
  readonly #record: OperationRecord;
  readonly #reporter: Reporter;
  readonly #isExposed: boolean;
  readonly #root = CancellationScope.current();
  #isEnding = false;

  /** Must be called in the workflow's root scope, whose cancellation it turns into an ordinary cancel. */
  constructor(record: OperationRecord, reporter: Reporter, { isExposed = false } = {}) {
    this.#record = record;
    this.#reporter = reporter;
    this.#isExposed = isExposed;
    for (const { name, steering } of record.unread?.splice(0) ?? []) this.#receive(name, [steering]);
    // One handler takes the signals that have come already, so that their order is kept.
    setDefaultSignalHandler((name, ...data) => this.#receive(name, data));
    // The Temporal UI offers the signals that have a handler of their own.
    for (const name of CONTROLS)
      setHandler(defineSignal<unknown[]>(name), (...data) => this.#receive(name, data), {
        description: DESCRIPTIONS[name],
      });
    this.#root.cancelRequested.catch(() => {
      if (!this.#isEnding) this.#steer('cancel', { reason: 'requested through Temporal' });
    });
  }

  get gate(): Exclude<Gate, 'superseded' | 'history-full'> {
    const { cancelled, isAbandoned, paused, isSuspended } = this.#record;
    if (cancelled) return isAbandoned ? 'abandoned' : 'cancelled';
    return paused || isSuspended ? 'paused' : 'open';
  }

  /** Why the operation is paused, if it is. */
  get pause(): Blocker | undefined {
    const { paused } = this.#record;
    if (this.gate !== 'paused') return undefined;
    return paused
      ? { reason: 'Paused', message: `paused${credit(paused)} until it is resumed` }
      : { reason: 'Interrupted', message: 'the command that ran it was interrupted' };
  }

  cancellation(blocker?: Blocker): PawlError {
    const { supersededBy, signed } = this.#record.cancelled ?? {};
    if (supersededBy && signed)
      return new PawlError('SUPERSEDED', `the later operation ${supersededBy} has taken its place`, {
        nextStep: 'Follow that one',
      });
    return new Stopped('CANCELLED', `the operation was cancelled${credit(this.#record.cancelled)}`, blocker);
  }

  /** A workflow can end as Canceled only once Temporal has been asked to cancel it, which `request` must do. */
  async cancelInTemporal(request: () => Promise<unknown>): Promise<void> {
    this.#isEnding = true;
    if (!this.#root.consideredCancelled) await request();
    await this.#root.cancelRequested.catch(() => undefined);
  }

  #receive(name: string, data: readonly unknown[]): void {
    if (name === SIGNALS.confirm) return;
    if (name.startsWith(SIGNALS.blocker)) return this.onBlocker?.(data[0] as BlockerReport | undefined);
    const { steering: sent, flaw } = readSteering(name, data);
    const steering = this.#isFresh(sent) ? sent : { ...sent, signed: undefined };
    const control = CONTROLS.find((each) => each === name);
    if (control) this.#steer(control, steering, flaw);
    else if (name !== SIGNALS.suspend && name !== SIGNALS.wake)
      this.#note(`${ignored(JSON.stringify(name.slice(0, 40)))}the signals are ${CONTROLS.join(', ')})`, steering);
    else if (steering.signed || !this.#isExposed) this.#record.isSuspended = name === SIGNALS.suspend;
  }

  #steer(control: Control, steering: Steering, flaw?: string): void {
    const record = this.#record;
    if (this.#isExposed && !steering.signed) return this.#note(`${ignored(control)}${EXPOSED})`, steering);
    if (control === 'approve') return this.#note(this.#approve(steering, flaw), steering);
    if (control === 'pause') record.paused = steering;
    else if (control === 'resume') [record.paused, record.isSuspended] = [undefined, false];
    else
      [record.cancelled, record.isAbandoned] = [record.cancelled ?? steering, record.isAbandoned || steering.abandon];
    this.#note(control, steering);
  }

  /** Returns the verb to record. */
  #approve({ plan = this.#record.asking }: Steering, flaw?: string): string {
    const record = this.#record;
    if (flaw) return `${ignored('approve')}${flaw})`;
    if (record.asking === undefined || plan !== record.asking) return `${ignored('approve')}no such plan was waiting)`;
    [record.approved, record.asking] = [plan, undefined];
    return `approve ${plan}`;
  }

  /** Anyone can send again what the history shows, signature and all. One that is older than all that are kept counts as a copy. */
  #isFresh({ signed }: Steering): boolean {
    if (!signed) return false;
    const { seen = [] } = this.#record;
    const isForgotten = seen.length === KEPT_SIGNALS && signed.time <= (seen[0]?.time ?? '');
    if (isForgotten || seen.some(({ nonce }) => nonce === signed.nonce)) return false;
    this.#record.seen = [...seen, signed].sort((a, b) => Date.parse(a.time) - Date.parse(b.time)).slice(-KEPT_SIGNALS);
    return true;
  }

  #note(verb: string, { by, reason, signed }: Steering): void {
    const { cancelled, paused } = this.#record;
    const action = { verb, by, reason, unverified: !signed, time: signed?.time ?? new Date().toISOString() };
    this.#reporter.showAction(action, cancelled ? 'cancel' : paused ? 'pause' : undefined);
  }
}

function credit({ by, reason, signed }: Steering = {}): string {
  return `${by ? ` by ${by}${signed ? '' : ' (unverified)'}` : ''}${reason ? ` (${reason})` : ''}`;
}
