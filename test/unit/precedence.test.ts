import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { supersederOf, withRequest } from '../../src/kafka/declared/precedence.ts';

test('in whatever order requests come to look, none goes on after a later one that declares something else', async () => {
  const property = fc.property(
    fc.array(fc.constantFrom('a', 'b', 'c'), { minLength: 5, maxLength: 5 }),
    fc.array(fc.nat(4), { maxLength: 15 }),
    (digests, looks) => {
      const requests = digests.map((digest, timeMs) => ({ id: String(timeMs), digest, timeMs, wasLatest: false }));
      const [ended, seen] = [new Set(), new Set()];
      let latest = {};
      for (const index of looks) {
        if (ended.has(index)) continue;
        const newest = requests[Math.max(...seen.add(index))];
        const isSuperseded = supersederOf(latest, requests[index], 10) !== undefined;
        expect(isSuperseded).toBe(newest.digest !== requests[index].digest);
        if (isSuperseded) ended.add(index);
        else [latest, requests[index].wasLatest] = [withRequest(latest, requests[index]), true];
      }
    },
  );
  await fc.assert(property, { seed: 10, numRuns: 2000 });
});

test('a clock that is ahead locks out no new request, and still supersedes one that was held', () => {
  const latest = withRequest({}, { id: 'ahead', digest: 'b', timeMs: 900 });
  const own = { id: 'own', digest: 'a', timeMs: 100 };
  expect(supersederOf(latest, { ...own, wasLatest: false }, 101)).toBeUndefined();
  expect(supersederOf(latest, { ...own, wasLatest: true }, 101)?.id).toBe('ahead');
});

test('two schedules take turns, and both yield to a request that came after they were created', () => {
  const run = (digest, timeMs) => ({ id: digest, digest, timeMs, wasLatest: false, scheduleTimeMs: 5 });
  const first = withRequest({}, { id: 'first', digest: 'x', timeMs: 1 });
  const latest = withRequest(first, run('day', 10));
  expect(supersederOf(latest, run('night', 20), 21)).toBeUndefined();
  expect(supersederOf(withRequest(latest, { id: 'hand', digest: 'y', timeMs: 15 }), run('night', 20), 21)?.id).toBe(
    'hand',
  );
});
