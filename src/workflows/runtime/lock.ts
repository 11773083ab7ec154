import type { Queueing } from '../../activities/lock.ts';
import type * as activities from '../../activities/runtime.ts';
import { PawlError } from '../../operations/failure.ts';
import type { OperationRecord } from '../../operations/record.ts';
import { type Runner } from './runner.ts';
import { stepsOf } from './step-name.ts';

const { acquireLock, releaseLock } = stepsOf<typeof activities>();

const RELEASE_WITHIN_MS = 10_000;

/** Something that an operation takes from others while it has the lock, such as Strimzi's pause. */
export interface Loan {
  take(): Promise<unknown>;
  /** It must run although the operation is paused or cancelled, and do nothing if nothing was taken. */
  giveBack(): Promise<unknown>;
}

/** The operation's Lease, and what it has borrowed under it. */
export class Lock {
  readonly #record: OperationRecord;
  readonly #runner: Runner;
  #loan?: Loan & { isTaken: boolean; mayBeOut: boolean };

  constructor(record: OperationRecord, runner: Runner) {
    this.#record = record;
    this.#runner = runner;
  }

  /** Queues, which is not active time. Returns whether someone else had the lock meanwhile. */
  async acquire(lock: string, queueing: Queueing): Promise<boolean> {
    if (this.#record.lock) await this.release();
    const options = { limit: 'none', blockedState: 'QUEUED' } as const;
    const { waited } = await this.#runner.run(acquireLock, 'take the lock', { lock, ...queueing }, options);
    [this.#record.lock, this.#record.unreleased] = [lock, undefined];
    return waited;
  }

  /** Gives the loan back first, while the lock still keeps others from taking it. */
  async release(): Promise<void> {
    const record = this.#record;
    const failure = await this.#giveBack().catch((error: unknown) =>
      error instanceof PawlError ? error : Promise.reject(error),
    );
    [record.unreleased, record.lock] = [record.lock ?? record.unreleased, undefined];
    await this.deleteLease();
    if (failure) throw failure;
  }

  /** A Lease that cannot be deleted is no failure. It lapses, and the record notes it for another try. */
  async deleteLease(): Promise<void> {
    const { unreleased: lock } = this.#record;
    if (!lock) return;
    try {
      await this.#runner.run(releaseLock, 'release the lock', { lock }, { limit: RELEASE_WITHIN_MS });
      this.#record.unreleased = undefined;
    } catch (error) {
      if (!(error instanceof PawlError)) throw error;
    }
  }

  /** If `work` throws, the loan goes back with the lock. */
  async borrow<T>(loan: Loan, work: () => Promise<T>): Promise<T> {
    // An earlier run may have taken it.
    this.#loan = { ...loan, isTaken: false, mayBeOut: this.#record.hasWritten === true };
    const result = await work();
    await this.#giveBack();
    this.#loan = undefined;
    return result;
  }

  forgetLoan(): void {
    this.#loan = undefined;
  }

  get lacksLoan(): boolean {
    return this.#loan?.isTaken === false;
  }

  async takeLoan(): Promise<void> {
    const loan = this.#loan;
    if (!loan) return;
    loan.mayBeOut = true;
    await loan.take();
    loan.isTaken = true;
  }

  async #giveBack(): Promise<undefined> {
    const loan = this.#loan;
    if (!loan?.mayBeOut || !this.#record.lock) return;
    [loan.isTaken, loan.mayBeOut] = [false, false];
    await loan.giveBack();
  }
}
