import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { isSuperseded, withRequest } from '../../src/kafka/declared/precedence.ts';

test('in whatever order requests look, one goes on only if the newest agrees, and none that differs has had a turn since its own', async () => {
  const digests = fc.array(fc.constantFrom('a', 'b', 'c'), { minLength: 5, maxLength: 5 });
  const property = fc.property(digests, fc.array(fc.nat(4), { maxLength: 15 }), (declared, looks) => {
    const requests = declared.map((digest, timeMs) => ({ id: String(timeMs), digest, timeMs }));
    const [ended, turns] = [new Set(), []];
    let latest;
    for (const index of looks) {
      if (ended.has(index)) continue;
      const own = requests[index];
      const rivals = [Math.max(index, ...turns), ...(turns.includes(index) ? turns.slice(turns.indexOf(index)) : [])];
      const isOver = latest !== undefined && isSuperseded(own, latest, 10);
      expect(isOver).toBe(rivals.some((other) => declared[other] !== own.digest));
      if (isOver) ended.add(index);
      else {
        latest = withRequest(latest, own);
        own.generation = latest.generation;
        turns.push(index);
      }
    }
  });
  await fc.assert(property, { seed: 10, numRuns: 2000 });
});

test('a clock that is ahead locks out no new request, and still supersedes one that was held', () => {
  const latest = { id: 'ahead', digest: 'b', timeMs: 900, generation: 2 };
  const own = { id: 'own', digest: 'a', timeMs: 100 };
  expect([isSuperseded(own, latest, 101), isSuperseded({ ...own, generation: 1 }, latest, 101)]).toEqual([false, true]);
});
