import { expect, test } from '@jest/globals';
import { gateSlowdown, heartbeatTicks } from '../../src/activities/heartbeat-throttle.ts';

const sizes = Array.from({ length: 1000 }, (_, index) => index + 1);

test('a few steps keep their usual pace', () => {
  for (const size of sizes.slice(0, 40)) expect([gateSlowdown(size), heartbeatTicks(size)]).toEqual([1, 1]);
});

test('a crowd asks no more often in all than 40 steps do, and each step still heartbeats within 3 s', () => {
  for (const size of sizes) {
    expect(size / gateSlowdown(size)).toBeLessThan(40.001);
    expect(heartbeatTicks(size)).toBeLessThanOrEqual(3);
  }
});
