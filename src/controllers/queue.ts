const BACKOFF_MS = { first: 100, most: 30_000 };

/**
 * Works on each key that is added, a few at a time and never on one key twice at once. A key that is added while it
 * waits counts once. One whose work throws, or returns a delay, comes back later or as soon as it is added again.
 */
export class WorkQueue {
  readonly #work: (key: string) => Promise<number | void>;
  readonly #signal: AbortSignal;
  readonly #concurrency: number;
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #retries = new Map<string, { failures: number; timer: NodeJS.Timeout }>();

  constructor(work: (key: string) => Promise<number | void>, signal: AbortSignal, concurrency = 4) {
    this.#work = work;
    this.#signal = signal;
    this.#concurrency = concurrency;
  }

  add(key: string): void {
    this.#waiting.add(key);
    // Later, so that a burst of events makes one pass.
    queueMicrotask(() => this.#next());
  }

  /** Once the signal has aborted, no work is under way when this resolves. */
  async drained(): Promise<void> {
    await Promise.all(this.#running.values());
  }

  #next(): void {
    for (const key of this.#waiting) {
      if (this.#signal.aborted || this.#running.size >= this.#concurrency) return;
      if (this.#running.has(key)) continue;
      this.#waiting.delete(key);
      const done = this.#attempt(key).finally(() => {
        this.#running.delete(key);
        this.#next();
      });
      this.#running.set(key, done);
    }
  }

  async #attempt(key: string): Promise<void> {
    const { failures = 0, timer } = this.#retries.get(key) ?? {};
    clearTimeout(timer);
    this.#retries.delete(key);
    const later = (delayMs: number, count: number) =>
      this.#retries.set(key, { failures: count, timer: setTimeout(() => this.add(key), delayMs).unref() });
    try {
      const delayMs = await this.#work(key);
      if (typeof delayMs === 'number') later(delayMs, 0);
    } catch {
      later(Math.min(BACKOFF_MS.first * 2 ** failures, BACKOFF_MS.most), failures + 1);
    }
  }
}
