// Where calls wait whose token no cluster has accepted yet, as each may cost a TokenReview.
import { TokenBucket } from 'limiter';
import { PawlError } from '../operations/failure.ts';

const TOKENS_PER_SECOND = 25;
const BURST = 100;
const MAX_WAITING_PER_SENDER = 25;
const MAX_WAITING = 500;

/** Senders take turns, so one that sends many tokens delays only itself. */
export class ReviewQueue {
  readonly #bucket = new TokenBucket({ bucketSize: BURST, tokensPerInterval: TOKENS_PER_SECOND, interval: 'second' });
  /** By sender in the order of their turns, and then by token. */
  readonly #senders = new Map<string, Map<string, PromiseWithResolvers<void>>>();
  #timer?: NodeJS.Timeout;

  constructor() {
    this.#bucket.content = BURST;
  }

  /** Calls with the same token share a turn, as they share a review. Rejects if too many wait. */
  async turn(sender: string, token: string): Promise<void> {
    if (this.#senders.size === 0 && this.#bucket.tryRemoveTokens(1)) return;
    const own = this.#senders.get(sender) ?? new Map<string, PromiseWithResolvers<void>>();
    const shared = own.get(token);
    if (shared) return shared.promise;
    if (own.size >= MAX_WAITING_PER_SENDER || !this.#makeRoom(own.size)) throw crowded();
    const waiter = Promise.withResolvers<void>();
    this.#senders.set(sender, own.set(token, waiter));
    this.#timer ??= setInterval(() => this.#admit(), 1000 / TOKENS_PER_SECOND).unref();
    return waiter.promise;
  }

  /** In a full queue, the sender with the most places gives one up to a sender with fewer. */
  #makeRoom(held: number): boolean {
    const all = [...this.#senders.values()];
    if (all.reduce((sum, { size }) => sum + size, 0) < MAX_WAITING) return true;
    const longest = all.reduce((most, each) => (each.size > most.size ? each : most));
    const last = [...longest].at(-1);
    if (!last || longest.size <= held + 1) return false;
    longest.delete(last[0]);
    last[1].reject(crowded());
    return true;
  }

  #admit(): void {
    for (const [sender, waiting] of this.#senders) {
      if (!this.#bucket.tryRemoveTokens(1)) return;
      for (const [token, waiter] of waiting.entries().take(1)) {
        waiting.delete(token);
        waiter.resolve();
      }
      this.#senders.delete(sender);
      if (waiting.size > 0) this.#senders.set(sender, waiting);
    }
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}

function crowded(): PawlError {
  return new PawlError('RATE_LIMITED', 'too many calls with unknown tokens wait for their review', {
    nextStep: 'Repeat the call in a moment',
  });
}
