// The safety and batch rules, against twins that are too slow and too plain to be wrong.
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { planBatches, safePart } from '../../src/kafka/batch.ts';
import { judgeRestart } from '../../src/kafka/safety.ts';
import { POLICY, simulate } from './clusters.ts';

const RUNS = 50_000;
const range = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index);
const podsOf = (ids) => ids.map((id) => `kafka-${id}`);
const idOf = ({ name }) => Number(name.slice('kafka-'.length));

/** Draws from a stream of random numbers, which is many times faster than composing arbitraries. */
const clusters = fc.noBias(fc.integer()).map((seed) => {
  let state = seed;
  const below = (bound) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * bound);
  const pick = (list, count) =>
    list
      .map((item) => [below(1e6), item])
      .sort(([a], [b]) => a - b)
      .slice(0, count)
      .map(([, item]) => item);
  const rarely = (list) => pick(list, below(4) === 0 ? 1 : 0);

  const [controllers, brokers] = [1 + below(5), 3 + below(6)];
  const [ids, brokerIds] = [range(controllers + brokers), range(brokers, controllers)];
  const partitions = range(1 + below(4)).map((number) => {
    const replicas = pick(brokerIds, 1 + below(3) + below(3));
    const behind = below(3) === 0 ? rarely(replicas) : [];
    const isr = replicas.filter((id) => !behind.includes(id));
    return {
      topic: `topic-${number}`,
      index: 0,
      replicas,
      isr,
      minIsr: 1 + below(2),
      dropped: [rarely(replicas)[0], rarely(replicas)[0]],
    };
  });
  const policy = {
    ...POLICY,
    isrMargin: below(6) === 0 ? 1 : 0,
    allowQuorumLoss: below(2) === 0,
    allowUnavailable: pick(partitions, below(4)).map(({ topic }) => topic),
  };
  const cluster = { controllers, brokers, partitions, silent: rarely(ids), down: rarely(ids), lagging: rarely(ids) };
  return {
    cluster,
    policy,
    leaving: below(3) === 0 ? pick(ids, 1) : pick(brokerIds, 1 + below(3)),
    maxParallel: 1 + below(4),
  };
});

function spares({ topic, replicas, minIsr }, left, { isrMargin, allowUnavailable }) {
  return left.length >= minIsr + isrMargin || (allowUnavailable.includes(topic) && left.length === replicas.length - 1);
}

/** Takes the nodes away, and counts what is left. */
function survives({ controllers, partitions, silent, down, lagging }, leaving, policy) {
  if (silent.includes(0) || leaving.some((id) => silent.includes(id))) return false;
  const stays = (id) => ![...leaving, ...silent, ...down].includes(id);
  for (const partition of partitions.filter(({ replicas }) => replicas.some((id) => leaving.includes(id)))) {
    if (
      !spares(
        partition,
        partition.isr.filter((id) => stays(id) && !partition.dropped.includes(id)),
        policy,
      )
    )
      return false;
  }
  if (leaving.every((id) => id >= controllers)) return true;
  const voting = range(controllers).filter((id) => stays(id) && (id === 0 || !lagging.includes(id))).length;
  return voting > controllers / 2 || (policy.allowQuorumLoss && voting === controllers - 1);
}

test(`on ${RUNS} random clusters, the verdict is the twin's, and so is the part of a batch that goes`, async () => {
  const verdicts = { safe: 0, blocked: 0, trimmed: 0 };
  await fc.assert(
    fc.property(clusters, ({ cluster, policy, leaving }) => {
      const situation = simulate(cluster);
      const { kind } = judgeRestart(situation.snapshot, podsOf(leaving), policy);
      const going = (
        safePart(
          leaving.map((id) => situation.members[id]),
          situation,
          policy,
        ).safe ?? []
      ).map(idOf);
      const expected = leaving.reduce(
        (kept, id) => (survives(cluster, [...kept, id], policy) ? [...kept, id] : kept),
        [],
      );
      verdicts[kind]++;
      if (going.length > 0 && going.length < leaving.length) verdicts.trimmed++;
      return (
        kind === (survives(cluster, leaving, policy) ? 'safe' : 'blocked') &&
        going.join() === (expected[0] === leaving[0] ? expected : []).join()
      );
    }),
    { seed: 1, numRuns: RUNS },
  );
  expect(Math.min(verdicts.safe, verdicts.blocked)).toBeGreaterThan(RUNS / 4);
  expect(verdicts.trimmed).toBeGreaterThan(RUNS / 20);
});

test(`on ${RUNS} random clusters, batches hold each pod once, can be spared, and could take no further broker`, async () => {
  let shared = 0;
  await fc.assert(
    fc.property(clusters, ({ cluster, policy, maxParallel }) => {
      const situation = simulate({ ...cluster, silent: [], down: [] });
      const planned = situation.members.map(({ name, pod }) => ({ name, uid: pod.metadata.uid }));
      const batches = planBatches(planned, situation, policy, maxParallel).map((batch) => batch.map(idOf));
      // The first broker goes in any case. Each one that joins it must leave enough of its own partitions.
      const admits = (batch, id) =>
        cluster.partitions.every(
          (each) =>
            !each.replicas.includes(id) ||
            spares(
              each,
              each.replicas.filter((other) => other !== id && !batch.includes(other)),
              policy,
            ),
        );
      shared += batches.filter((batch) => batch.length > 1).length;

      const isSound = (batch, index) => {
        if (batch[0] < cluster.controllers) return batch.length === 1;
        const isFull =
          batch.length === maxParallel ||
          !batches
            .slice(index + 1)
            .flat()
            .some((id) => admits(batch, id));
        return batch.length <= maxParallel && isFull && batch.slice(1).every((id) => admits(batch, id));
      };
      return (
        batches
          .flat()
          .sort((a, b) => a - b)
          .join() === range(planned.length).join() && batches.every(isSound)
      );
    }),
    { seed: 2, numRuns: RUNS },
  );
  expect(shared).toBeGreaterThan(RUNS / 2);
});
