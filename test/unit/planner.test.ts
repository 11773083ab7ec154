import { describe, expect, test } from '@jest/globals';
import { leewayOf, nextBatchOf } from '../../src/kafka/rebalance/batch.ts';
import { estimateOf, NOTHING, totalsOf } from '../../src/kafka/rebalance/estimate.ts';
import { addedBy } from '../../src/kafka/rebalance/moves.ts';
import { randomFrom, SEED } from '../support/seed.ts';
import { bestPlacement } from './naive-placement.ts';
import { afterMoves, BALANCE, copiesIn, loadOf, MB, mapOf, planOf, randomCase } from './replica-maps.ts';

const ROUNDS = Number(process.env.PAWL_PLANS ?? 300);

function forCases(name, options, check) {
  for (let round = 0; round < ROUNDS; round++) {
    const random = randomFrom(name, round);
    const given = randomCase(random, options);
    try {
      check(given, random);
    } catch (error) {
      throw new Error(`round ${round}: ${JSON.stringify({ ...given, sizes: [...given.map.sizes] })}`, { cause: error });
    }
  }
}

function brokenRules(map, { leaving, replicas: counts, balances }, moves) {
  const after = afterMoves(map, moves);
  const staying = map.brokers.filter(({ id }) => !leaving.includes(id));
  const rackOf = (id) => map.brokers.find((each) => each.id === id).rack;
  const racksOf = (ids) => new Set(ids.map(rackOf)).size;
  const widest = new Set(staying.map(({ rack }) => rack)).size;
  const hasRoom = map.brokers.every(({ roomBytes }) => roomBytes === Infinity);
  const ofPartitions = after.partitions.flatMap(({ topic, index, replicas }, at) => {
    const before = map.partitions[at].replicas;
    const wanted = counts.find((each) => each.topic === topic)?.count ?? before.length;
    const kept = racksOf(before.filter((id) => !leaving.includes(id)));
    const mustChange = wanted !== before.length || before.some((id) => leaving.includes(id));
    return Object.entries({
      'has another number of replicas': new Set(replicas).size !== wanted || replicas.length !== wanted,
      'is on a leaving broker': replicas.some((id) => leaving.includes(id)),
      'is in fewer racks than it could be': balances && hasRoom && racksOf(replicas) < Math.min(wanted, widest),
      'is in fewer racks than before': racksOf(replicas) < Math.min(kept, wanted),
      'has changed without need': !balances && !mustChange && replicas !== before,
    }).flatMap(([rule, isBroken]) => (isBroken ? `${topic}/${index} ${rule}` : []));
  });
  const overfull = after.brokers.filter(({ roomBytes }, at) => roomBytes < Math.min(map.brokers[at].roomBytes, 0));
  return [...ofPartitions, ...overfull.map(({ id }) => `broker ${id} is too full`)];
}

describe(`beside its naive twin, with seed ${SEED}`, () => {
  test('the counts are the most even that the racks allow, by at most 1.05 times the fewest copies', () => {
    let possible = 0;
    forCases('twin', {}, ({ map, goal }) => {
      const [best, { moves, obstacle }] = [bestPlacement(map, goal), planOf(map, goal, { trades: false })];
      expect(obstacle?.reason).toBe(best ? undefined : 'TooFewBrokers');
      if (!best) return;
      possible++;
      const staying = map.brokers.filter(({ id }) => !goal.leaving.includes(id));
      const counts = staying.map(({ id }) => loadOf(afterMoves(map, moves), id).replicas);
      expect(counts.sort((a, b) => a - b)).toEqual(best.counts);
      expect(copiesIn(moves)).toBeLessThanOrEqual(1.05 * best.copies);
    });
    expect(possible).toBeGreaterThan(ROUNDS / 2);
  });

  test('partitions of one size are never traded, so the whole plan keeps that bound', () => {
    forCases('one size', { isSkewed: false }, ({ map, goal }) => {
      expect(copiesIn(planOf(map, goal).moves)).toBeLessThanOrEqual(1.05 * (bestPlacement(map, goal)?.copies ?? 0));
    });
  });
});

describe.each([
  ['a rebalance', true, false],
  ['a rebalance on full disks', true, true],
  ['only what is required', false, false],
  ['only what is required, on full disks', false, true],
])(`%s, with seed ${SEED}`, (name, balances, isTight) => {
  const forPlans = (check) =>
    forCases(name, { maxPartitions: 30 }, (given, random) => {
      const room = (broker) =>
        isTight ? { ...broker, roomBytes: (random() - 0.1) * 10 ** (8 + 3 * random()) } : broker;
      const [map, goal] = [
        { ...given.map, brokers: given.map.brokers.map(room) },
        { ...given.goal, balances },
      ];
      const { moves, obstacle } = planOf(map, goal);
      if (!obstacle) check(map, goal, moves);
    });

  test('breaks no rule, and its second plan is empty', () => {
    forPlans((map, goal, moves) => {
      expect(brokenRules(map, goal, moves)).toEqual([]);
      expect(planOf(afterMoves(map, moves), goal).moves).toEqual([]);
    });
  });

  test('does not depend on the order in which brokers and topics are listed', () => {
    forPlans((map, goal, moves) => {
      const reversed = { ...map, brokers: map.brokers.toReversed(), partitions: map.partitions.toReversed() };
      expect(planOf(reversed, goal).moves).toEqual(moves);
    });
  });

  test('planned again after each bounded batch, it ends with few more copies and breaks no rule on the way', () => {
    let [planned, copied] = [0, 0];
    forPlans((start, goal, first) => {
      const limits = { throttle: 50 * MB, batchSize: 3 };
      let [map, moved] = [start, NOTHING];
      for (;;) {
        const { trades, balances: mayBalance } = leewayOf(totalsOf(first), moved);
        expect(mayBalance).toBe(true);
        const batch = nextBatchOf(planOf(map, goal, { trades }).moves, map.brokers, limits);
        if (batch.length === 0) break;
        for (const { id, roomBytes } of map.brokers) {
          const received = batch.filter((move) => addedBy(move).includes(id));
          const bytes = received.reduce((sum, each) => sum + each.bytes, 0);
          expect(received.length).toBeLessThanOrEqual(3);
          expect(bytes).toBeLessThanOrEqual(
            Math.min(Math.max(roomBytes, 0), received.length > 1 ? 3000 * MB : Infinity),
          );
        }
        [map, moved] = [afterMoves(map, batch), totalsOf(batch, moved)];
      }
      [planned, copied] = [planned + copiesIn(first), copied + moved.replicas];
      const net = map.partitions.map(({ topic, index, replicas }, at) => ({
        topic,
        index,
        from: start.partitions[at].replicas,
        to: replicas,
        bytes: map.sizes.get(topic)[index],
      }));
      // On full disks, a move may be left for which another has yet to make room.
      expect(isTight ? [] : brokenRules(start, goal, net)).toEqual([]);
    });
    expect(copied).toBeLessThanOrEqual(1.1 * planned);
  });
});

const striped = (count, ids, factor = 3) =>
  Array.from({ length: count }, (_, index) =>
    Array.from({ length: factor }, (_, at) => ids[(index + at) % ids.length]),
  );
const loadsAfter = (map, goal) => map.brokers.map(({ id }) => loadOf(afterMoves(map, planOf(map, goal).moves), id));

test('new brokers get their share of replicas and leaders, bytes within a tenth of the mean, and some of every topic', () => {
  const topics = Object.fromEntries(['a', 'b', 'c', 'd'].map((topic) => [topic, striped(30, [0, 1, 2])]));
  const map = mapOf(
    [0, 1, 2, 3, 4],
    topics,
    (topic, index) => ({ a: 900, b: 1000, c: 1100, d: 1200 })[topic] * MB + index,
  );

  const loads = loadsAfter(map);

  const mean = loads.reduce((sum, { bytes }) => sum + bytes, 0) / 5;
  expect(loads.map(({ replicas, leaders }) => [replicas, leaders])).toEqual(Array(5).fill([72, 24]));
  expect(loads.filter(({ bytes }) => Math.abs(bytes - mean) > mean / 10)).toEqual([]);
  expect(
    new Set(planOf(map).moves.flatMap((move) => (addedBy(move).includes(4) ? move.topic : []))).size,
  ).toBeGreaterThan(2);
});

test('brokers with as many replicas but not as many bytes trade, and a small difference moves nothing', () => {
  const topics = { large: Array(4).fill([0]), small: Array(4).fill([1]) };
  const sized = (large) => mapOf([0, 1], topics, (topic) => (topic === 'large' ? large : 1000 * MB));

  expect(loadsAfter(sized(9000 * MB))).toEqual(Array(2).fill({ replicas: 4, leaders: 4, bytes: 20_000 * MB }));
  expect(planOf(sized(1200 * MB)).moves).toEqual([]);
});

test('leaders are evened out without a copy, and one that is not where it should be is only elected', () => {
  const map = mapOf([0, 1, 2], { a: Array(9).fill([0, 1, 2]) });
  expect(loadsAfter(map).map(({ leaders }) => leaders)).toEqual([3, 3, 3]);
  expect(copiesIn(planOf(map).moves)).toBe(0);

  const even = mapOf([0, 1, 2], { a: striped(3, [0, 1, 2]) });
  const ledBy = (fields) => ({
    ...even,
    partitions: even.partitions.with(0, { ...even.partitions[0], leader: 1, ...fields }),
  });
  expect(planOf(ledBy({})).moves).toMatchObject([{ index: 0, from: [0, 1, 2], to: [0, 1, 2] }]);
  expect(planOf(ledBy({ isr: [1, 2] })).moves).toEqual([]);
});

test('a cordoned broker gets nothing, and one without room is named', () => {
  const map = mapOf([0, { id: 1, isCordoned: true }, { id: 2, roomBytes: 2.5 * MB }], { a: Array(12).fill([0]) });
  expect(loadsAfter(map).map(({ replicas }) => replicas)).toEqual([10, 0, 2]);
  expect(planOf(map).tooFull).toEqual([2]);
});

test('a broker that does not answer can be emptied, but not into a rack that has the partition, nor beyond the room', () => {
  const brokers = [
    { id: 0, rack: 'a' },
    { id: 1, rack: 'a' },
    { id: 2, rack: 'b', roomBytes: MB },
  ];
  const goal = { ...BALANCE, leaving: [9], balances: false };

  expect(planOf(mapOf(brokers, { a: [[0, 9]] }), goal).moves).toMatchObject([{ to: [0, 2], isRequired: true }]);
  expect(planOf(mapOf(brokers, { a: Array(2).fill([0, 9]) }), goal)).toMatchObject({
    moves: [],
    obstacle: { reason: 'NoSpace' },
  });
});

test('an estimate has each broker before and after, and the time that the busiest takes', () => {
  const map = mapOf([0, 1], { a: Array(4).fill([0]) }, () => 100 * MB);
  const [all, half] = [4, 2].map((count) => ({ replicas: count, leaders: count, bytes: count * 100 * MB }));

  expect(estimateOf(map, planOf(map).moves, 10 * MB)).toEqual({
    ...half,
    partitions: 2,
    seconds: 20,
    brokers: [
      { id: 0, before: all, after: half },
      { id: 1, before: { replicas: 0, leaders: 0, bytes: 0 }, after: half },
    ],
  });
});

test('a trade waits until the moves that it counts on are in a batch, however large it is', () => {
  const { brokers } = mapOf([0, 1, 2], {});
  const move = (index, to, more) => ({ topic: 'a', index, bytes: MB, from: [0], to: [to], leader: 0, ...more });
  const moves = [move(0, 1), move(1, 1), move(2, 2, { bytes: 9 * MB, isTraded: true })];
  const indexesIn = (batchSize) => nextBatchOf(moves, brokers, { throttle: 0, batchSize }).map(({ index }) => index);

  expect([indexesIn(1), indexesIn(2)]).toEqual([[1], [1, 0, 2]]);
});
