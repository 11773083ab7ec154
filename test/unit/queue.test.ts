import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { WorkQueue } from '../../src/controllers/queue.ts';

beforeEach(() => jest.useFakeTimers({ doNotFake: ['queueMicrotask'] }));
afterEach(() => jest.useRealTimers());

function queueOf(work) {
  const [started, stop, startMs] = [[], new AbortController(), Date.now()];
  const queue = new WorkQueue((key) => (started.push(`${key}@${Date.now() - startMs}`), work()), stop.signal);
  return { queue, started, stop };
}

test('keys count once while they wait, and one that is added during its work is done again after it', async () => {
  const { queue, started } = queueOf(() => new Promise((resolve) => setTimeout(resolve, 100)));
  for (const key of 'aaba') queue.add(key);
  await jest.advanceTimersByTimeAsync(50);
  for (const key of 'aa') queue.add(key);
  await jest.advanceTimersByTimeAsync(1000);
  expect(started).toEqual(['a@0', 'b@0', 'a@100']);
});

test('failing work backs off, is tried at once when its key is added, and ends with the signal', async () => {
  const { queue, started, stop } = queueOf(() => Promise.reject(new Error('no')));
  queue.add('a');
  await jest.advanceTimersByTimeAsync(1000);
  queue.add('a');
  await jest.advanceTimersByTimeAsync(1000);
  stop.abort();
  await jest.advanceTimersByTimeAsync(100_000);
  expect(started).toEqual(['a@0', 'a@100', 'a@300', 'a@700', 'a@1000']);
});

test('work that returns a delay comes back after it, counted from its last run', async () => {
  const { queue, started } = queueOf(async () => 500);
  queue.add('a');
  await jest.advanceTimersByTimeAsync(700);
  queue.add('a');
  await jest.advanceTimersByTimeAsync(600);
  expect(started).toEqual(['a@0', 'a@500', 'a@700', 'a@1200']);
});
