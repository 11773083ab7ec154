// A sixth broker is filled, beside what Kafka's own tool proposes for the same cluster.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeLogDirsV4 } from '@platformatic/kafka';
import { brokersApart } from '../test/support/declared.ts';
import { startJava } from '../test/support/java.ts';
import { partitionsOf, storeMegabytes, throttlesIn } from '../test/support/moves.ts';
import { installation } from '../test/support/pawl.ts';
import { tempDir } from '../test/support/process.ts';
import { compare } from './measure.ts';

const THROTTLE = 3_000_000;
/** The megabytes in each of a topic's twelve partitions. */
const TOPICS = { audit: 0.5, users: 1, orders: 2, payments: 3, clicks: 5, logs: 8 };

export async function moves({ runs = 3 }) {
  const pawl = installation();
  await pawl.serve();
  const five = await brokersApart(pawl, 5);
  for (const [topic, megabytes] of Object.entries(TOPICS))
    await storeMegabytes(five, topic, megabytes, { partitions: 12, replicas: 3 });
  const shop = await five.resize(6);
  const rebalance = async (...flags) => {
    const operation = await pawl.json(['kafka', 'rebalance', 'shop', '-n', shop.namespace.name, ...flags]);
    if (operation.state !== 'SUCCEEDED' || (await throttlesIn(shop)).length > 0)
      throw new Error(`the rebalance failed or left a throttle: ${JSON.stringify(operation)}`);
    return (Date.parse(operation.endTime) - Date.parse(operation.createTime)) / 1000;
  };

  const rounds = [];
  for (let round = 1; round <= runs; round++) {
    if (round > 1) await rebalance('--remove-brokers', '6', '--throttle', '0');
    const [before, sizes] = [await replicasIn(shop), await sizesIn(shop)];
    const megabytesFor = (after) =>
      [...after].reduce(
        (sum, [key, ids]) => sum + sizes.get(key) * ids.filter((id) => !before.get(key).includes(id)).length,
        0,
      ) / 1e6;
    const proposed = megabytesFor(await generate(shop));
    const seconds = await rebalance('--throttle', String(THROTTLE));
    const after = await replicasIn(shop);
    const own = [...after].filter(([, ids]) => ids.includes(6));
    const share =
      (6 * own.reduce((sum, [key]) => sum + sizes.get(key), 0)) / (3 * [...sizes.values()].reduce((a, b) => a + b));
    rounds.push({ proposed, moved: megabytesFor(after), seconds, replicas: own.length, share });
    console.error(`  round ${round} of ${runs}: ${JSON.stringify(rounds.at(-1))}`);
  }
  const all = (figure) => rounds.map((round) => round[figure]);
  return [
    compare('bytes moved for a sixth broker', {
      pawl: all('moved'),
      baseline: all('proposed'),
      against: 'by --generate',
      target: 0.3,
      unit: 'MB',
    }),
    compare('the time of that', {
      pawl: all('seconds'),
      baseline: all('moved').map((each) => (each * 1e6) / THROTTLE),
      against: 'at the throttle',
      target: 1.3,
    }),
    compare("the new broker's bytes", {
      pawl: all('share').map((each) => 100 * each),
      baseline: [100],
      against: 'the mean',
      unit: '%',
    }),
  ];
}

async function replicasIn(shop) {
  return new Map(
    (await partitionsOf(shop)).map(({ topic, partitionIndex, replicaNodes }) => [
      `${topic}/${partitionIndex}`,
      replicaNodes,
    ]),
  );
}

async function sizesIn(shop) {
  const answers = await Promise.all(shop.brokers.map((pod) => shop.ask(pod, describeLogDirsV4.api, null)));
  const topics = answers.flatMap(({ results }) => results).flatMap((directory) => directory.topics);
  return new Map(
    topics.flatMap(({ name, partitions }) =>
      partitions.map((each) => [`${name}/${each.partitionIndex}`, Number(each.partitionSize)]),
    ),
  );
}

async function generate(shop) {
  const file = join(tempDir(), 'topics.json');
  writeFileSync(file, JSON.stringify({ version: 1, topics: Object.keys(TOPICS).map((topic) => ({ topic })) }));
  const flags = [
    '--bootstrap-server',
    `${shop.host(shop.brokers[0])}:9092`,
    '--topics-to-move-json-file',
    file,
    '--broker-list',
    '1,2,3,4,5,6',
  ];
  const { stdout, stderr } = await startJava(
    'org.apache.kafka.tools.reassign.ReassignPartitionsCommand',
    '--generate',
    ...flags,
  ).ended;
  const [, proposal] = /Proposed partition reassignment configuration\n(.*)/.exec(stdout) ?? [];
  if (!proposal) throw new Error(`the tool proposes nothing: ${stdout}${stderr}`);
  return new Map(
    JSON.parse(proposal).partitions.map(({ topic, partition, replicas }) => [`${topic}/${partition}`, replicas]),
  );
}
