import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { RateLimit } from '../../src/clients/kube/rate-limit.ts';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

/** Looks again and again, each time with three requests, and counts its looks. */
function poll(limit, waitedMs) {
  const poller = { looks: 0 };
  void (async () => {
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, 200));
      await limit.awaitSlack(waitedMs);
      for (let request = 0; request < 3; request++) await limit.take();
      poller.looks++;
    }
  })();
  return poller;
}

test('200 old waits all get their turn, delay no new work, and leave a new wait many more looks', async () => {
  const limit = new RateLimit(50, 100);
  const old = Array.from({ length: 200 }, () => poll(limit, 3_600_000));
  await jest.advanceTimersByTimeAsync(60_000);
  const before = old.map(({ looks }) => looks);

  const young = poll(limit, 2000);
  await jest.advanceTimersByTimeAsync(30_000);
  let sent = 0;
  for (let request = 0; request < 30; request++) void limit.take().then(() => sent++);
  await jest.advanceTimersByTimeAsync(0);

  const looks = old.map((poller, index) => poller.looks - before[index]);
  expect(sent).toBe(30);
  expect(Math.min(...looks)).toBeGreaterThan(0);
  expect(young.looks).toBeGreaterThan(8 * Math.max(...looks));
  expect(3 * looks.reduce((sum, each) => sum + each, young.looks)).toBeLessThanOrEqual(50 * 30 + 100);
});
