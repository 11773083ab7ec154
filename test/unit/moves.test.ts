// The rules around the planner: throttles, what must be waited for, approvals, and requests.
import { describe, expect, test } from '@jest/globals';
import { allowanceFor } from '../../src/kafka/rebalance/allowance.ts';
import { planAvailable } from '../../src/kafka/rebalance/availability.ts';
import { progressOf } from '../../src/kafka/rebalance/progress.ts';
import { blockerIn, mistakeIn, raisedObjection, roomIn } from '../../src/kafka/rebalance/readiness.ts';
import { stillRunning } from '../../src/kafka/rebalance/record.ts';
import {
  imposedValue,
  listsFor,
  restoredValue,
  withEntries,
  withoutEntries,
} from '../../src/kafka/rebalance/throttles.ts';
import { rebalanceKafka } from '../../src/operations/rebalance-kafka.ts';
import { bytesPerSecond } from '../../src/operations/throttle.ts';
import { inSlices } from '../../src/services/kafka/rebalance/survey.ts';
import { BALANCE, MB, mapOf } from './replica-maps.ts';

describe("a topic's list of throttled replicas", () => {
  const move = { topic: 'a', index: 1, from: [0, 1], to: [0, 2] };

  test.each([
    [undefined, '1:0,1:1'],
    ['', '1:0,1:1'],
    ['7:7', '7:7,1:0,1:1'],
    ['1:1,7:7', '1:1,7:7,1:0'],
  ])('that was %j is %j meanwhile, and as it was afterwards', (before, meanwhile) => {
    const [leader, follower] = listsFor([move], () => before);
    expect(withEntries(before, leader)).toBe(meanwhile);
    expect(withEntries(meanwhile, leader)).toBe(meanwhile);
    expect([withoutEntries(meanwhile, leader), withoutEntries(before, leader)]).toEqual([before, before]);
    expect(follower.added).toEqual(['1:2']);
  });

  test('is left alone if it has all, or if nothing is copied', () => {
    expect(listsFor([move], () => '*')).toEqual([]);
    expect(listsFor([{ ...move, to: [1, 0] }], () => undefined)).toEqual([]);
  });

  test('keeps what someone has added meanwhile', () => {
    const [leader] = listsFor([move], () => undefined);
    expect([withoutEntries('1:0,1:1,5:5', leader), withoutEntries('*', leader)]).toEqual(['5:5', '*']);
  });
});

test("a broker's rate is put back, unless someone has changed it meanwhile", () => {
  const saved = { value: '50', before: '10' };
  expect(['10', undefined, '99'].map((value) => imposedValue(value, saved))).toEqual(['50', '50', '99']);
  expect(['50', '10', '99'].map((value) => restoredValue(value, saved))).toEqual(['10', '10', '99']);
  expect(restoredValue('50', { value: '50' })).toBeUndefined();
});

describe('a partition with fewer replicas than min.insync.replicas', () => {
  const map = {
    ...mapOf([0, 1, 2], {
      one: [[0], [0], [0]],
      two: [
        [0, 1],
        [0, 1],
        [0, 1],
      ],
    }),
    minIsr: new Map([
      ['one', 2],
      ['two', 2],
    ]),
  };
  const planFor = async (goal, allowUnavailable = []) => {
    const { moves, spared, objection } = await inSlices(
      planAvailable(map, { ...BALANCE, ...goal }, { allowUnavailable }),
    );
    return { moved: [...new Set(moves.map(({ topic }) => topic))], spared, objection };
  };

  test('stays where it is in a rebalance, unless it may refuse writes', async () => {
    expect(await planFor({})).toEqual({ moved: ['two'], spared: ['one'] });
    expect(await planFor({}, ['one'])).toEqual({ moved: expect.arrayContaining(['one']), spared: [] });
  });

  test.each([
    { leaving: [0], balances: false },
    { leaving: [0], balances: true },
    { replicas: [{ topic: 'one', count: 3 }], balances: false },
  ])('is copied for %j only with consent', async (goal) => {
    expect((await planFor(goal, ['other'])).objection.nextStep).toMatch(/--allow-unavailable other,one$/);
    expect((await planFor(goal, ['one'])).objection).toBeUndefined();
  });
});

test('replicas that someone has added since a count was decided are not dropped', () => {
  const objectionTo = (wanted) =>
    raisedObjection(mapOf([0, 1, 2], { a: [[0, 1, 2]] }), { replicas: [{ topic: 'a', ...wanted }] });
  expect(objectionTo({ count: 2, present: 1 }).message).toContain('someone has given the topic a 3 replicas');
  expect([{ count: 2, present: 3 }, { count: 3, present: 1 }, { count: 1 }].map(objectionTo)).toEqual(
    Array(3).fill(undefined),
  );
});

test("a move that someone has given another target is no longer the batch's", () => {
  const batch = [0, 1, 2].map((index) => ({ topic: 'a', index, to: [1, 2] }));
  const running = [
    { topic: 'a', index: 0, target: [1, 2] },
    { topic: 'a', index: 1, target: [1, 3] },
  ];
  expect(stillRunning(batch, running)).toEqual([batch[0]]);
});

describe('before a batch', () => {
  const seen = (fields, brokers = [0, 1, 2]) => ({
    ...mapOf(brokers, { a: [[0, 1]] }),
    running: [],
    offline: [],
    troubles: [],
    ...fields,
  });

  test.each([
    ['a healthy cluster', seen({}), BALANCE, undefined],
    ["someone else's move", seen({ running: [{ topic: 'b' }] }), BALANCE, 'Reassignment'],
    ['a silent broker with replicas', seen({}, [0, 2]), BALANCE, 'NodeSilent'],
    ['the same if it is leaving', seen({}, [0, 2]), { ...BALANCE, leaving: [1] }, undefined],
    ['an empty broker that is down', seen({ troubles: ['kafka-2 is not ready'] }, [0, 1]), BALANCE, 'NodeDown'],
    ['an empty broker that has been scaled away', seen({}, [0, 1]), BALANCE, undefined],
    ['an offline directory', seen({ offline: [2] }), BALANCE, 'OfflineLogDirectory'],
    ['a topic that is stored and not listed', seen({ sizes: new Map([['secret', [1]]]) }), BALANCE, 'HiddenTopics'],
  ])('%s', (_, given, goal, reason) => {
    expect(blockerIn(given, goal, [0, 1, 2])?.reason).toBe(reason);
  });

  test.each([
    [{ leaving: [13] }, [0, 1], 'no broker 13 answers or holds a replica'],
    [{ replicas: [{ topic: 'b', count: 1 }] }, [0, 1], 'there is no topic b'],
    [{}, [0, { id: 1, rack: 'a' }], 'broker 0 has no rack, and the others have'],
  ])('%j is refused', (goal, brokers, message) => {
    expect(mistakeIn(seen({}, brokers), { ...BALANCE, ...goal }).message).toBe(message);
  });
});

test('a tenth of each volume stays free, and the fullest directory decides', () => {
  const directories = [500, 150].map((usableBytes) => ({ totalBytes: 1000, usableBytes }));
  expect(roomIn(directories)).toEqual({ leastRoomBytes: 50, roomBytes: 100 });
});

test('an approval outlasts the growth of topics, and not a plan that is much larger', () => {
  const first = allowanceFor({ replicas: 100, bytes: 1000 * MB });
  expect(allowanceFor({ replicas: 110, bytes: 1200 * MB }, first)).toBe(first);
  expect(allowanceFor({ replicas: 100, bytes: 2000 * MB }, first)).not.toBe(first);
  expect(allowanceFor({ replicas: 200, bytes: 1000 * MB }, first)).not.toBe(first);
});

test('the time left goes by the throttle, or by a batch that is slower', () => {
  const outlook = { bytes: 9000 * MB, seconds: 600 };
  expect(progressOf(outlook, 3000 * MB, 6000 * MB, 10)).toBe('6 GB of 9 GB done, about 5m left');
  expect(progressOf(outlook, 3000 * MB, 6000 * MB, 7200)).toBe('6 GB of 9 GB done, about 2h0m left');
  expect(progressOf(outlook, 3000 * MB, 9000 * MB)).toBe('9 GB of 9 GB done');
});

describe('a request', () => {
  const parse = (flags) =>
    rebalanceKafka.request.safeParse(
      JSON.parse(JSON.stringify(rebalanceKafka.fieldsOf({ args: ['kafka'], flags }).fields)),
    );

  test.each([
    ['50000000', 50 * MB],
    ['50M', 50 * MB],
    ['50 MB/s', 50 * MB],
    ['1.5Gi', 1.5 * 2 ** 30],
    ['500K', 500_000],
    ['0', 0],
  ])('with the throttle %s means %d bytes a second', (throttle, rate) => {
    expect(bytesPerSecond(parse({ throttle }).data.throttle)).toBe(rate);
  });

  test.each([
    { throttle: '50m' },
    { throttle: '50' },
    { throttle: '50Mb' },
    { throttle: '-1' },
    { removeBrokers: [] },
    { removeBrokers: ['kafka-3'] },
    { replicas: ['orders'] },
    { replicas: ['orders=0'] },
    { replicas: ['orders=2', 'orders=3'] },
  ])('with %j is refused', (flags) => {
    expect(parse(flags).error.issues[0].path[0]).toBe(Object.keys(flags)[0]);
  });
});
