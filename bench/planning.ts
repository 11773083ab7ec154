// The real planner on a simulated cluster, beside the safety judgement of the same partitions.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { decodePartitions } from '../src/clients/kafka/partitions.ts';
import { planAvailable } from '../src/kafka/rebalance/availability.ts';
import { nextBatchOf } from '../src/kafka/rebalance/batch.ts';
import { estimateOf } from '../src/kafka/rebalance/estimate.ts';
import { inSlices } from '../src/services/kafka/rebalance/survey.ts';
import { encodeMetadata } from '../test/support/metadata.ts';
import { sleep } from '../test/support/wait.ts';
import { compare, interleave, secondsOf, within } from './measure.ts';
import { BROKERS, judging, simulatedPartitions } from './scale.ts';

const PARTITIONS = 200_000;

export async function planning({ runs = 9 }) {
  const leaving = Array.from({ length: 30 }, (_, index) => 3 + index);
  const { judged, grown, shrunk } = await interleave(runs, {
    judged: judging(PARTITIONS),
    grown: planningFor(BROKERS + 30, { leaving: [], replicas: [], balances: true }),
    shrunk: planningFor(BROKERS, { leaving, replicas: [], balances: false }),
  });
  const row = (what, { ms }) =>
    compare(what, { pawl: ms, baseline: judged.ms, against: 'to judge them', target: 5, unit: 'ms' });
  return [
    row('planning 200,000 partitions, 30 brokers more', grown),
    row('the same, 30 brokers fewer', shrunk),
    within(
      'the longest stall meanwhile',
      grown.stallMs.map((ms, round) => Math.max(ms, shrunk.stallMs[round])),
      1000,
      'ms',
    ),
  ];
}

/** From the bytes that a broker sends to the estimate and the first batch. */
function planningFor(count, goal) {
  const partitions = simulatedPartitions(PARTITIONS);
  const bytes = encodeMetadata(partitions);
  const brokers = Array.from({ length: count }, (_, index) => ({
    id: 3 + index,
    rack: `rack-${index % 3}`,
    roomBytes: 1e14,
  }));
  // Topics range from 1 MB to 10 GB a partition, and a topic's partitions differ by up to a half.
  const sizeOf = (number, index) =>
    Math.round(10 ** (6 + 4 * ((number * 0.618) % 1)) * (1 + (((number + index) * 0.414) % 0.5)));
  const sizes = new Map(
    [...Map.groupBy(partitions, ({ topic }) => topic)].map(([topic, own], number) => [
      topic,
      own.map(({ index }) => sizeOf(number, index)),
    ]),
  );
  const minIsr = new Map([...sizes.keys()].map((topic) => [topic, 2]));
  return async () => {
    const delays = monitorEventLoopDelay({ resolution: 5 });
    delays.enable();
    await sleep(20);
    let estimate;
    const seconds = await secondsOf(async () => {
      const map = { brokers, sizes, minIsr, partitions: decodePartitions(bytes).partitions };
      const { moves } = await inSlices(planAvailable(map, goal, { allowUnavailable: [] }));
      estimate = estimateOf(map, moves, 50e6);
      nextBatchOf(moves, brokers, { throttle: 50e6, batchSize: 50 });
    });
    await sleep(20);
    delays.disable();
    const counts = estimate.brokers.filter(({ id }) => !goal.leaving.includes(id)).map(({ after }) => after.replicas);
    if (Math.max(...counts) - Math.min(...counts) > 1)
      throw new Error(`the plan leaves the brokers uneven: ${counts.join(' ')}`);
    return { ms: seconds * 1000, stallMs: delays.max / 1e6, copies: estimate.replicas };
  };
}
