// Brokers in three racks under load, rolled one at a time and a rack at a time.
import { watchDeletions } from '../test/support/kube.ts';
import { createRacks } from '../test/support/layouts.ts';
import { startLoad } from '../test/support/load.ts';
import { installation } from '../test/support/pawl.ts';
import { until } from '../test/support/wait.ts';
import { compare, interleave, secondsOf, within } from './measure.ts';

const SETTLE_SECONDS = 10;

export async function kafka({ runs = 3 }) {
  const cluster = await createRacks();
  const pawl = installation();
  await pawl.serve();
  const { serial, pairs } = await interleave(runs, {
    serial: () => roll(cluster, pawl, 1),
    pairs: () => roll(cluster, pawl, 2),
  });
  return [
    compare('broker phase, --max-parallel 2', {
      pawl: pairs.seconds,
      baseline: serial.seconds,
      against: 'serial',
      target: 0.65,
    }),
    within("pawl's own share of a serial roll, per broker", serial.ownMs, 1000, 'ms'),
    within('slowest write of a serial roll', serial.slowestWriteMs, 1500, 'ms'),
  ];
}

export async function racks({ runs = 3 }) {
  const cluster = await createRacks({ count: 9 });
  const pawl = installation();
  await pawl.serve();
  const { serial, racks } = await interleave(runs, {
    serial: () => roll(cluster, pawl, 1),
    racks: () => roll(cluster, pawl, 3),
  });
  return [
    compare('nine brokers, --max-parallel 3', {
      pawl: racks.seconds,
      baseline: serial.seconds,
      against: 'serial',
      target: 0.4,
    }),
  ];
}

async function roll(cluster, pawl, maxParallel) {
  const { namespace, brokers } = cluster;
  await cluster.healthy();
  const uids = new Map((await namespace.list('pods')).map(({ metadata }) => [metadata.name, metadata.uid]));
  const deleted = await watchDeletions(namespace);
  const load = startLoad(cluster);
  await load.warmUp(10_000);

  // From a pod's deletion until its replacement is ready and in sync, as an onlooker sees it.
  const away = brokers.map(async (pod, ordinal) => {
    const patiently = { intervalMs: 20, timeoutMs: 600_000 };
    await until(`${pod} to go`, () => deleted().includes(pod), patiently);
    const isBack = async () => {
      const { metadata, status } = await namespace.get('pods', pod);
      if (metadata.uid === uids.get(pod) || !status.containerStatuses[0].ready) return false;
      const id = 100 + ordinal;
      return (await cluster.partitions(pod)).every(
        ({ replicaNodes, isrNodes }) => isrNodes.includes(id) || !replicaNodes.includes(id),
      );
    };
    return secondsOf(() => until(`${pod} to return`, isBack, { ...patiently, intervalMs: 50 }));
  });
  let operation;
  await Promise.all([
    ...away,
    pawl.json([...cluster.roll, '--all', '--max-parallel', String(maxParallel)]).then((ended) => (operation = ended)),
  ]);

  const { lostWrites, failedWrites, samplesUnderMinIsr, slowestWriteMs } = await load.stop();
  if (operation.state !== 'SUCCEEDED' || lostWrites + failedWrites + samplesUnderMinIsr > 0) {
    throw new Error(
      `the roll did harm or failed: ${JSON.stringify({ failure: operation.failure, lostWrites, failedWrites, samplesUnderMinIsr })}`,
    );
  }
  const seconds = (Date.parse(operation.endTime) - Date.parse(operation.createTime)) / 1000;
  if (maxParallel > 1) return { seconds, slowestWriteMs };
  const waited = (await Promise.all(away)).reduce((sum, each) => sum + each + SETTLE_SECONDS, 0);
  return { seconds, slowestWriteMs, ownMs: ((seconds - waited) * 1000) / brokers.length };
}
