// What must hold before each step. Every wait here is without the lock, and ends with the plan being checked again.
import { condition, workflowInfo } from '@temporalio/workflow';
import type * as activities from '../../activities/runtime.ts';
import { asSummary } from '../../operations/markdown.ts';
import type { Progress } from '../../operations/progress.ts';
import type { OperationInput } from '../../operations/protocol.ts';
import type { Approvable, OperationRecord, Revision } from '../../operations/record.ts';
import type { CommonRequest } from '../../operations/request.ts';
import type { Calendar } from '../../windows/calendar.ts';
import type { Controls } from './controls.ts';
import { digestOf } from './digest.ts';
import { HistoryFull, PlanAgain } from './errors.ts';
import type { Lock } from './lock.ts';
import type { Reporter } from './reporter.ts';
import { Interrupted, type Runner } from './runner.ts';
import { stepsOf } from './step-name.ts';

const { checkWindow } = stepsOf<typeof activities>();

/** A longer wait would not notice that time zone rules have changed. */
const LONGEST_WAIT_MS = 7 * 86_400_000;
const RELEASE_AGAIN_AFTER_MS = 15_000;
/** A new run makes about this many events before it is back where the last one was. */
const MIN_EVENTS_OF_RUN = 200;

/** What the holds need to know of a plan. */
export interface Conditions extends Approvable {
  readonly lock: string;
  readonly isIdle?: boolean;
  readonly isPatient?: boolean;
  readonly calendar?: Calendar;
  revalidate(): Promise<Revision | undefined>;
}

/** A point at which the workflow asks for an approval of its own. */
export interface Checkpoint {
  readonly label: string;
  readonly message: string;
  readonly reason: 'Approval' | 'Canary';
}

export interface Parts {
  readonly input: OperationInput<CommonRequest>;
  readonly record: OperationRecord;
  readonly controls: Controls;
  readonly reporter: Reporter;
  readonly runner: Runner;
  readonly lock: Lock;
}

export class Holds {
  /** The operation has left something half done that must not wait for a window or an approval. */
  mustFinish = false;
  /** This run has finished a step, so a new one would not start where this one did. */
  hasAdvanced = false;
  /** Another operation waits for the lock, and gets it before the next step. */
  givesWay = false;
  /** Rises with every wait. */
  count = 0;
  readonly #parts: Parts;
  #conditions?: Conditions;
  #window: 'unchecked' | 'open' | 'closed-on-a-write' = 'unchecked';
  #isStale = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The calendar that a disruptive step must keep to. */
  get calendar(): Calendar | undefined {
    return this.mustFinish ? undefined : this.#conditions?.calendar;
  }

  /** Steps that run before this is called only plan, so they wait for nothing but the end of a pause. */
  begin(conditions: Conditions | undefined): void {
    const { hasWritten = false, lock } = this.#parts.record;
    this.#conditions = conditions;
    this.#isStale = hasWritten;
    // Under the lock, each disruptive step checks the window for itself.
    this.#window = hasWritten && lock ? 'open' : 'unchecked';
  }

  /** Returns once the step with this summary may run. Throws if the operation is cancelled, superseded or refused. */
  async clear(summary: string, checkpoint?: Checkpoint): Promise<void> {
    for (;;) {
      try {
        const hold = this.#nextHold(summary, checkpoint);
        if (!hold) break;
        await hold();
      } catch (error) {
        await this.recover(error);
      }
    }
    // What was approved at a checkpoint is the plan from here on.
    if (checkpoint) this.#parts.record.approved = this.#digest();
    if (this.#conditions) this.#parts.record.asking = undefined;
  }

  /** Deals with what has interrupted a step, and throws any other error again. */
  async recover(error: unknown): Promise<void> {
    if (!(error instanceof Interrupted)) throw error;
    const { reporter, lock } = this.#parts;
    const { reason, summary } = error;
    if (reason === 'overtaken') reporter.finishStep(summary, 'the lock was lost, so the operation queues again');
    else if (reason === 'window-closed') reporter.finishStep(summary, 'not begun, as the window has closed');
    else return;
    await lock.release();
    this.#waited();
    if (reason === 'window-closed') this.#window = 'closed-on-a-write';
  }

  /** The first thing that stands before the step, if any does. */
  #nextHold(summary: string, checkpoint?: Checkpoint): (() => Promise<void>) | undefined {
    const { controls, record, lock } = this.#parts;
    const conditions = this.#conditions;
    if (record.cancelled) throw controls.cancellation();
    if (this.#isHistoryFull()) throw new HistoryFull();
    if (controls.pause) return () => this.#awaitResume(summary);
    if (!conditions) return undefined;
    const digest = this.#digestToApprove(checkpoint);
    if (digest !== undefined && digest !== record.approved) return () => this.#awaitApproval(digest, checkpoint);
    if (this.#window !== 'open') return () => this.#awaitWindow(conditions);
    if (record.lock !== conditions.lock || this.givesWay) return () => this.#awaitLock(conditions);
    if (this.#isStale) return () => this.#revalidate(conditions);
    return lock.lacksLoan ? () => lock.takeLoan() : undefined;
  }

  async #awaitResume(step: string): Promise<void> {
    const { controls, lock, record } = this.#parts;
    record.asking = undefined;
    await lock.release();
    for (let blocker = controls.pause; blocker; blocker = controls.pause) {
      const { message } = blocker;
      await this.#wait({ state: 'PAUSED', step, blocker }, () => controls.pause?.message !== message);
    }
    this.#waited();
  }

  #digestToApprove(checkpoint?: Checkpoint): string | undefined {
    const { input, record } = this.#parts;
    if (checkpoint) return `${this.#digest()}-${checkpoint.label}`;
    // An approval at a checkpoint is one of its plan too.
    if (record.approved?.startsWith(this.#digest())) return undefined;
    const isWanted = input.request.requireApproval || record.approved !== undefined;
    const isIdle = this.#conditions?.isIdle && this.#digest() === this.#digest({});
    return isWanted && !this.mustFinish && !isIdle ? this.#digest() : undefined;
  }

  #digest(revision = this.#parts.record.revision): string {
    return digestOf({ plan: {}, ...this.#conditions, ...revision }, this.#parts.input.digestScope);
  }

  async #awaitApproval(planDigest: string, checkpoint?: Checkpoint): Promise<void> {
    const { controls, lock, record } = this.#parts;
    await lock.release();
    if (controls.gate !== 'open' || record.approved === planDigest) return;
    const hasChanged = checkpoint ? record.approved?.endsWith(`-${checkpoint.label}`) : record.approved !== undefined;
    const message = checkpoint
      ? `${checkpoint.message}${hasChanged ? '. The plan has changed since, so they would not change as it did' : ''}`
      : hasChanged
        ? 'the plan has changed since it was approved'
        : 'the plan needs approval';
    const blocker = { reason: checkpoint?.reason ?? 'Approval', message };
    record.asking = planDigest;
    await this.#wait(
      { state: 'AWAITING_APPROVAL', step: 'wait for approval', blocker, planDigest, runId: workflowInfo().runId },
      () => record.asking === undefined || controls.gate !== 'open',
    );
    record.asking = undefined;
    this.#waited();
  }

  async #awaitWindow(conditions: Conditions): Promise<void> {
    const { controls, lock, runner } = this.#parts;
    const { calendar } = this;
    // A plan with nothing to do waits for no window, unless a step has found something to write after all.
    const isNeeded = calendar && (!conditions.isIdle || this.#window === 'closed-on-a-write');
    const { closed } = isNeeded
      ? await runner.run(checkWindow, 'check the window', { calendar }, { limit: 'none' })
      : {};
    if (!closed) return void (this.#window = 'open');
    await lock.release();
    // An operation that is superseded should not wait for a week to say so.
    if (this.#isStale) return this.#revalidate(conditions);
    const progress = { state: 'WAITING', step: 'wait for the window', blocker: closed.blocker } as const;
    await this.#wait(progress, () => controls.gate !== 'open', Math.min(Math.max(closed.forMs, 1), LONGEST_WAIT_MS));
    this.#waited();
  }

  async #awaitLock({ lock: name, isPatient }: Conditions): Promise<void> {
    const { lock, record } = this.#parts;
    const givesWay = (this.givesWay && record.lock !== undefined) || undefined;
    this.givesWay = false;
    // Whoever had the lock may have changed what the plan saw, and the window may have closed.
    if ((await lock.acquire(name, { isPatient: isPatient ?? givesWay, givesWay })) || givesWay) this.#waited();
    this.#isStale = record.hasWritten === true;
  }

  async #revalidate(conditions: Conditions): Promise<void> {
    const { record, reporter } = this.#parts;
    record.revision = await conditions.revalidate();
    const { plan, outline } = { ...conditions, ...record.revision };
    reporter.note({ plan, outline });
    this.#isStale = false;
  }

  /** Waits until `isOver` or for `forMs`, and meanwhile tries again to delete a Lease that is left. */
  async #wait(progress: Omit<Progress, 'updateTime'>, isOver: () => boolean, forMs = Infinity): Promise<void> {
    const { lock, record, reporter } = this.#parts;
    const endMs = Date.now() + forMs;
    const summary = asSummary(`${progress.step}: ${progress.blocker?.message}`);
    const wakes = () => isOver() || this.#isHistoryFull();
    while (!isOver() && Date.now() < endMs) {
      reporter.show(progress);
      const timerMs = Math.min(endMs - Date.now(), record.unreleased ? RELEASE_AGAIN_AFTER_MS : Infinity);
      await (timerMs === Infinity ? condition(wakes) : condition(wakes, timerMs, { summary }));
      if (isOver()) return;
      if (this.#isHistoryFull()) throw new HistoryFull();
      if (!record.unreleased) return;
      await lock.deleteLease();
    }
  }

  /** What was seen before a wait may no longer be so. */
  #waited(): void {
    this.count++;
    this.#isStale = true;
    if (this.#window === 'open') this.#window = 'unchecked';
    if (!this.#parts.record.hasWritten) throw new PlanAgain();
  }

  #isHistoryFull(): boolean {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    return continueAsNewSuggested && (this.hasAdvanced || historyLength > MIN_EVENTS_OF_RUN);
  }
}
