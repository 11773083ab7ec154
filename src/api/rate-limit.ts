import { TokenBucket } from 'limiter';
import { PawlError } from '../operation/failure.ts';

const CALLS_PER_SECOND = 50;
const BURST = 500;
const MAX_PEERS = 10_000;

/** Returns what counts a call from a peer, and throws if there are too many. It goes by address, as it comes before any check of a token. */
export function createRateLimit(): (peer: string) => void {
  const buckets = new Map<string, TokenBucket>();
  return (peer) => {
    const host = peer.replace(/:\d+$/, '');
    let bucket = buckets.get(host);
    if (!bucket) {
      if (buckets.size >= MAX_PEERS) buckets.clear();
      bucket = new TokenBucket({ bucketSize: BURST, tokensPerInterval: CALLS_PER_SECOND, interval: 'second' });
      bucket.content = BURST;
      buckets.set(host, bucket);
    }
    if (!bucket.tryRemoveTokens(1))
      throw new PawlError('RATE_LIMITED', `${host} has made over ${CALLS_PER_SECOND} calls a second`, {
        nextStep: 'Repeat the call in a moment, and watch in place of polling',
      });
  };
}
