import { TokenBucket } from 'limiter';

interface Waiter {
  readonly askedAtMs: number;
  readonly waitedMs: number;
  readonly admit: () => void;
}

/** A limit on requests, of which waiting steps get only what is left over, so that they cannot starve new work. */
export class RateLimit {
  readonly #bucket: TokenBucket;
  readonly #waiters = new Set<Waiter>();
  #timer?: NodeJS.Timeout;

  constructor(perSecond: number, burst: number) {
    this.#bucket = new TokenBucket({ bucketSize: burst, tokensPerInterval: perSecond, interval: 'second' });
    this.#bucket.content = burst;
  }

  /** Comes before each request. */
  async take(): Promise<void> {
    await this.#bucket.removeTokens(1);
  }

  /**
   * Comes before another look at something that has been waited for `waitedMs`. The look itself then runs at full
   * speed, as evidence goes stale. When many wait, each is delayed in proportion to how long it has waited.
   */
  async awaitSlack(waitedMs: number): Promise<void> {
    if (this.#waiters.size === 0 && this.#hasSlack()) return;
    this.#timer ??= setInterval(() => this.#admitOne(), 1000 / this.#bucket.tokensPerInterval);
    await new Promise<void>((admit) => this.#waiters.add({ askedAtMs: performance.now(), waitedMs, admit }));
  }

  #hasSlack(): boolean {
    this.#bucket.drip();
    return this.#bucket.content >= this.#bucket.bucketSize / 2;
  }

  #admitOne(): void {
    if (!this.#hasSlack()) return;
    const nowMs = performance.now();
    // Beyond a minute, all count alike, so that an old wait is never left unwatched for long.
    const claim = ({ askedAtMs, waitedMs }: Waiter) => (nowMs - askedAtMs) / (1000 + Math.min(waitedMs, 60_000));
    const next = [...this.#waiters].reduce((best, each) => (claim(each) > claim(best) ? each : best));
    this.#waiters.delete(next);
    next.admit();
    if (this.#waiters.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
