import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { LeaseHold } from '../clients/kube/lease.ts';
import { messageOf } from '../operations/failure.ts';

export interface Timings {
  /** How long others wait, after the last renewal that they saw, before they take over. */
  readonly leaseDurationMs: number;
  /** How long the leader goes on without a renewal. */
  readonly renewDeadlineMs: number;
  readonly retryPeriodMs: number;
}

export const TIMINGS: Timings = { leaseDurationMs: 15_000, renewDeadlineMs: 10_000, retryPeriodMs: 2000 };

export interface Listener {
  elected(): void;
  /** Must stop whatever only a leader may do, at once. The elector then stands again. */
  lost(reason: string): void;
}

/** Elects one leader among replicas. It does not fence: a frozen leader learns of its loss only when it wakes. */
export class Elector {
  readonly #hold: LeaseHold;
  readonly #timings: Timings;
  readonly #log: Logger;
  readonly #stopped = new AbortController();
  readonly #running: Promise<void>;

  constructor(hold: LeaseHold, timings: Timings, log: Logger, listener: Listener) {
    if (!(timings.retryPeriodMs < timings.renewDeadlineMs && timings.renewDeadlineMs < timings.leaseDurationMs)) {
      throw new Error('the retry period must be below the renew deadline, and that below the lease duration');
    }
    this.#hold = hold;
    this.#timings = timings;
    this.#log = log;
    this.#running = this.#run(listener);
  }

  /** Releases the Lease if it is ours, so that the next leader need not wait for it to lapse. */
  async resign(): Promise<void> {
    this.#stopped.abort();
    await this.#running;
    await this.#hold
      .vacate()
      .catch((error: unknown) => this.#log.warn(`cannot release the leader Lease: ${messageOf(error)}`));
  }

  async #run(listener: Listener): Promise<void> {
    const { renewDeadlineMs, retryPeriodMs } = this.#timings;
    const { signal } = this.#stopped;
    let deadline: NodeJS.Timeout | undefined;
    let lastProblem = '';
    const lose = (reason: string) => {
      clearTimeout(deadline);
      deadline = undefined;
      if (!signal.aborted) listener.lost(reason);
    };

    while (!signal.aborted) {
      const askedAtMs = performance.now();
      try {
        const attempt = await this.#hold.tryAcquire(async () => deadline === undefined);
        // Counted from the request, since others may have seen the renewal from then on.
        const leftMs = renewDeadlineMs - (performance.now() - askedAtMs);
        if (attempt.held && leftMs > 0) {
          if (!deadline && !signal.aborted) listener.elected();
          clearTimeout(deadline);
          deadline = setTimeout(lose, leftMs, `it was not renewed for ${renewDeadlineMs / 1000} s`);
        } else if (!attempt.held && deadline) lose(`${attempt.holder} holds it now`);
        lastProblem = '';
      } catch (error) {
        if (messageOf(error) !== lastProblem) this.#log.warn(`cannot write the leader Lease: ${messageOf(error)}`);
        lastProblem = messageOf(error);
      }
      await sleep(retryPeriodMs, undefined, { signal }).catch(() => undefined);
    }
    clearTimeout(deadline);
  }
}
