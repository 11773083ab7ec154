// A worker under stress: killed again and again, and with many operations waiting at once.
import { readFileSync } from 'node:fs';
import { connect } from '../src/index.ts';
import { forbidRestarts } from '../test/support/budget.ts';
import { pushBundle } from '../test/support/bundle.ts';
import { createKafka } from '../test/support/kafka.ts';
import { createNamespace } from '../test/support/kube.ts';
import { installation } from '../test/support/pawl.ts';
import { startProxy } from '../test/support/proxy.ts';
import { later, sleep, until } from '../test/support/wait.ts';
import { compare, secondsOf, within } from './measure.ts';

const KILLS = 6;
const WAITING = 200;

/** One restart, which a disruption budget holds up, goes from worker to worker. Each attempt begins by claiming the pod. */
export async function recovery() {
  const kafka = await createKafka();
  await forbidRestarts(kafka);
  const pawl = installation();
  async function startWorker() {
    const { kubeconfig, writes } = await startProxy();
    const flags = ['--listen', '127.0.0.1:0', '--no-leader-election', '--kubeconfig', kubeconfig];
    const worker = await pawl.replica(['server', '--dev', ...flags]);
    const hasClaimed = () => writes.some(({ label }) => label.startsWith('PATCH pods/'));
    return { ...worker, claimed: () => until('a claim', hasClaimed, { intervalMs: 10 }) };
  }

  let active = await startWorker();
  await pawl.run([...kafka.roll, '--all', '--detach', '--server', active.grpc]);
  await active.claimed();
  const seconds = [];
  while (seconds.length < KILLS) {
    const standby = await startWorker();
    seconds.push(await secondsOf(() => Promise.all([active.kill(), standby.claimed()])));
    active = standby;
  }
  return [
    within('from kill -9 until the standby goes on', seconds, 8, 's'),
    within('the sixth time in a row', seconds.slice(-1), 8, 's'),
    within('the slowest time', [Math.max(...seconds)], 8, 's'),
  ];
}

/** The operations queue behind another installation's lock, so each keeps an activity running. */
export async function waiting({ runs = 3 }) {
  const pawl = installation();
  const server = await pawl.serve();
  const api = connect(server.grpc);
  later(() => api.close());
  async function installs() {
    const seconds = [];
    while (seconds.length < runs) {
      const [{ image }, { name }] = await Promise.all([pushBundle(), createNamespace()]);
      await sleep(5000);
      const { state, createTime, endTime } = await pawl.json(['run', 'bundle', image, '-n', name]);
      if (state !== 'SUCCEEDED') throw new Error(`an install ended as ${state}`);
      seconds.push((Date.parse(endTime) - Date.parse(createTime)) / 1000);
    }
    return seconds;
  }

  const idle = await installs();
  const crowded = await createNamespace();
  const spec = { holderIdentity: 'elsewhere/long-install', leaseDurationSeconds: 3600 };
  await crowded.create('leases', { metadata: { name: 'pawl-olm' }, spec });
  const ids = [];
  while (ids.length < WAITING) ids.push((await api.cleanup({ namespace: crowded.name, package: `p${ids.length}` })).id);
  const expectQueued = async () => {
    for (const id of ids) await pawl.until(id, ({ blocker, stalled }) => blocker?.reason === 'Locked' && !stalled);
  };
  await expectQueued();
  const busy = await installs();
  await expectQueued();

  const peakMb = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, 'utf8'))[1]) * (1024 / 1e6);
  return [
    compare(`an install while ${WAITING} wait`, { pawl: busy, baseline: idle, against: 'idle', target: 2 }),
    within("the server's peak memory", [peakMb], 700, 'MB'),
  ];
}
