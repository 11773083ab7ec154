// How much of the server one caller gets. Callers are told apart by user where their token is known, and else by address.
import { setImmediate as nextLoop } from 'node:timers/promises';
import { TokenBucket } from 'limiter';
import { PawlError } from '../operations/failure.ts';
import { type Bearer, digestOf } from './caller.ts';
import { Recent } from './recent.ts';
import { ReviewQueue } from './review-queue.ts';

const CALLS_PER_SECOND = 50;
const BURST = 500;
const MAX_OPEN = { calls: BURST, watches: 200 };

interface Share {
  readonly bucket: TokenBucket;
  readonly open: Record<keyof typeof MAX_OPEN, number>;
  lastStart: Promise<void>;
}

export interface Arrival {
  readonly peer: string;
  readonly bearer: Bearer;
  readonly counts: keyof typeof MAX_OPEN;
}

/** Runs a call in its turn, or throws if its caller makes too many. */
export type Limit = <Answer>(arrival: Arrival, call: () => Promise<Answer>) => Promise<Answer>;

export function createRateLimit({ auth = false } = {}): Limit {
  const shares = new Recent<Share>();
  const queue = new ReviewQueue();
  // These two only choose whose share a call uses. Its token is checked all the same.
  const users = new Recent<string>();
  const rejected = new Recent<true>();

  return async ({ peer, bearer, counts }, call) => {
    const token = auth && bearer.token ? digestOf(bearer.token) : undefined;
    const user = token && users.get(token);
    const address = peer.replace(/:\d+$/, '');
    // A client that keeps sending no token, or an expired one, must not shut out a newcomer behind the same proxy.
    const standing = !token ? 'none' : rejected.get(token) ? 'rejected' : 'new';
    const sender = user ? `user ${user}` : `${standing} ${address}`;
    const share = shares.set(sender, shares.get(sender) ?? newShare());
    if (!share.bucket.tryRemoveTokens(1))
      throw tooMany(`${user ?? address} has made over ${CALLS_PER_SECOND} calls a second`, 'watch in place of polling');
    if (share.open[counts] >= MAX_OPEN[counts])
      throw tooMany(`${user ?? address} has ${MAX_OPEN[counts]} ${counts} open`, 'keep fewer open');

    share.open[counts]++;
    try {
      if (token && !user) await queue.turn(standing === 'new' ? address : standing, token);
      // A burst would otherwise be worked off in one go, with health checks and other callers behind it.
      await (share.lastStart = share.lastStart.then(() => nextLoop()));
      return await call();
    } catch (error) {
      if (token && error instanceof PawlError && error.failure.type === 'UNAUTHENTICATED') {
        users.delete(token);
        rejected.set(token, true);
      }
      throw error;
    } finally {
      share.open[counts]--;
      if (token && bearer.user) users.set(token, bearer.user);
    }
  };
}

function newShare(): Share {
  const bucket = new TokenBucket({ bucketSize: BURST, tokensPerInterval: CALLS_PER_SECOND, interval: 'second' });
  bucket.content = BURST;
  return { bucket, open: { calls: 0, watches: 0 }, lastStart: Promise.resolve() };
}

function tooMany(message: string, advice: string): PawlError {
  return new PawlError('RATE_LIMITED', message, { nextStep: `Repeat the call in a moment, and ${advice}` });
}
