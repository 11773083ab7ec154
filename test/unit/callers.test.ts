// The order in which callers are served, on a clock that the test moves.
import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { Caller } from '../../src/api/caller.ts';
import { createRateLimit } from '../../src/api/rate-limit.ts';
import { ReviewQueue } from '../../src/api/review-queue.ts';
import { Reviews } from '../../src/clients/kube/reviews.ts';
import { PawlError } from '../../src/operations/failure.ts';

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['setImmediate'] }));
afterEach(() => void jest.useRealTimers());

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

test('a newcomer gets into a full queue, and waits for one turn of each other address', async () => {
  const queue = new ReviewQueue();
  const served = [];
  const ask = (address, token) =>
    queue.turn(address, token).then(
      () => served.push(address),
      () => undefined,
    );
  for (let token = 0; token < 2000; token++) void ask(`stranger ${token % 40}`, String(token));
  await jest.advanceTimersByTimeAsync(0);
  expect(served.splice(0)).toHaveLength(100);

  void ask('newcomer', 'valid');
  await jest.advanceTimersByTimeAsync(60_000);

  expect([served.indexOf('newcomer'), served.length]).toEqual([40, 500]);
});

test('a known token is counted by user, and a new one apart from those that its address had refused', async () => {
  const limit = createRateLimit({ auth: true });
  const call = (token) => {
    const bearer = { token };
    const check = async () => {
      if (!token?.startsWith('valid')) throw new PawlError('UNAUTHENTICATED', 'refused', { nextStep: '' });
      return (bearer.user = token);
    };
    return limit({ peer: '192.0.2.1:1', bearer, counts: 'calls' }, check).catch(({ failure }) => failure.type);
  };
  const flood = async (tokenAt) => {
    const outcomes = Promise.all(times(600, (index) => call(tokenAt(index))));
    await jest.advanceTimersByTimeAsync(5000);
    return outcomes;
  };
  await call('expired');

  expect(await flood(() => undefined)).toContain('RATE_LIMITED');
  expect(await flood(() => 'expired')).toContain('RATE_LIMITED');
  expect(await call('valid')).toBe('valid');
  expect((await flood((index) => (index === 599 ? 'valid' : `made-up-${index}`))).slice(-2)).toEqual([
    'RATE_LIMITED',
    'valid',
  ]);
});

test('a review stands for five seconds', async () => {
  let user = { username: 'ada' };
  const reviews = { userOf: async () => user };
  await Caller.identify(reviews, 'token');
  user = undefined;

  await jest.advanceTimersByTimeAsync(4900);
  expect((await Caller.identify(reviews, 'token')).name).toBe('ada');
  await expect(Caller.identify(reviews, 'token', 'another audience')).rejects.toThrow('does not accept');
  await jest.advanceTimersByTimeAsync(100);
  await expect(Caller.identify(reviews, 'token')).rejects.toThrow('does not accept');
});

test("one user's many access reviews do not hold up another's", async () => {
  const asked = [];
  const json = async ({ body }) => ({ status: { allowed: asked.push(body.spec.user) > 0 } });
  const reviews = new Reviews({ json });
  const right = { namespace: 'shop', verb: 'get', group: 'pawl.dev', resource: 'cleanup' };
  for (let count = 0; count < 1000; count++) void reviews.may(right, { username: 'lister' });
  await jest.advanceTimersByTimeAsync(0);
  asked.length = 0;

  void reviews.may(right, { username: 'other' });
  await jest.advanceTimersByTimeAsync(100);

  expect(asked.indexOf('other')).toBe(1);
});
