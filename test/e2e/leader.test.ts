import { expect, test } from '@jest/globals';
import { pushBundle } from '../support/bundle.ts';
import { PODS, quickSessions } from '../support/kafka.ts';
import { createNamespace } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { offerHistory } from '../support/temporal.ts';
import { sleep, until } from '../support/wait.ts';

const kafka = useKafka({ edit: quickSessions });

/** Other tests' PodSets are none of these leaders' business. */
const homeFlags = ({ name }) => ['-n', name, '--watch-namespace', name];

/** A server that leads and is the only worker so far, so that what it starts runs on it. */
async function startLeader(...args) {
  const home = await createNamespace();
  const pawl = installation();
  const leader = await pawl.serveWithoutDev([...homeFlags(home), ...args]);
  await leader.says(/became the leader/);
  const startStandby = () => pawl.replica(['server', '--dev', '--listen', '127.0.0.1:0', ...homeFlags(home)]);
  return { home, pawl, leader, startStandby, lease: async () => (await home.get('leases', 'pawl-leader')).spec };
}

const watchOn = (standby, pawl, id) => pawl.run(['ops', 'watch', id, '--server', standby.grpc]);

test('its Lease taken from it in the middle of a roll, the leader exits with code 1 and the other finishes', async () => {
  const { home, pawl, leader, startStandby, lease } = await startLeader();
  expect(await lease()).toMatchObject({
    leaseDurationSeconds: 15,
    holderIdentity: expect.stringContaining(`_${leader.pid}_`),
  });
  await pawl.run([...kafka.roll, '--all', '--settle', '2s', '--detach', '--request-id', 'roll']);
  await leader.says(/deleted the pod/);
  const standby = await pawl.replica(['worker', ...homeFlags(home)]);

  await home.patch('leases', 'pawl-leader', { spec: { holderIdentity: 'thief' } });

  expect(await leader.ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('lost the leader Lease: thief holds it now'),
  });
  await standby.says(/became the leader/);
  await standby.says(/"step":"releaseLock".*"msg":"done"/);
  expect(kafka.deleted().toSorted()).toEqual(PODS);
  const server = await startStandby();
  expect(await watchOn(server, pawl, 'roll')).toExitWith(0);
  await offerHistory(server, 'roll', 'roll-kafka-leader-lost');
});

test('[extended] frozen just before a delete and thawed later, the leader exits with code 1, and no pod is replaced twice', async () => {
  let frozen = false;
  const proxy = await startProxy(({ label }) => {
    if (label === 'PATCH leases' && !frozen && proxy.writes.some((write) => write.label.startsWith('PATCH pods')))
      frozen = leader.signal('SIGSTOP');
  });
  const { pawl, leader, startStandby } = await startLeader('--kubeconfig', proxy.kubeconfig);
  const client = pawl.start([...kafka.roll, '--all', '--settle', '0', '--request-id', 'roll']);
  await until('the leader to freeze', () => frozen);
  const standby = await startStandby();
  await standby.says(/became the leader/);
  await until('the other to go on', () => kafka.deleted().length > 0);
  await client.kill();

  leader.signal('SIGCONT');

  expect(await leader.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('lost the leader Lease') });
  expect(await watchOn(standby, pawl, 'roll')).toExitWith(0);
  expect(kafka.deleted().toSorted()).toEqual(PODS);
  expect(proxy.writes.filter(({ label, effective }) => effective && label.startsWith('DELETE pods'))).toEqual([]);
});

test('[extended] on SIGTERM in the middle of an install, the leader releases its Lease, and its client follows the successor', async () => {
  const [bundle, namespace] = await Promise.all([pushBundle(), createNamespace()]);
  const { home, pawl, leader, lease } = await startLeader();
  const client = pawl.start(['run', 'bundle', bundle.image, '-n', namespace.name]);
  await client.says(/waiting: create the catalog/);

  leader.signal('SIGTERM');

  expect(await leader.ended).toExitWith(0);
  expect((await lease()).holderIdentity ?? '').toBe('');
  await (await pawl.serve([...homeFlags(home)])).says(/became the leader/);
  expect(await client.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('successfully installed') });
  expect((await namespace.get('clusterserviceversions', bundle.csv)).status.phase).toBe('Succeeded');
});

test('[extended] a leader that cannot renew exits with code 1 before another may take over', async () => {
  let cutOff = false;
  const proxy = await startProxy(() => (cutOff ? 'drop' : undefined));
  const { leader, startStandby, lease } = await startLeader('--kubeconfig', proxy.kubeconfig);
  const standby = await startStandby();
  await sleep(3000);
  expect(standby.stderr).not.toContain('became the leader');

  cutOff = true;

  expect(await leader.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('not renewed for 10 s') });
  expect((await lease()).holderIdentity).toContain(`_${leader.pid}_`);
  await standby.says(/became the leader/);
});

test('[extended] with --dev, a leader outlives a stall of the API server, and leads again after it', async () => {
  let stall;
  const proxy = await startProxy(() => stall?.promise);
  const home = await createNamespace();
  const pawl = installation();
  const server = await pawl.serve([
    ...homeFlags(home),
    '--kubeconfig',
    proxy.kubeconfig,
    '--metrics-listen',
    '127.0.0.1:0',
  ]);
  const metrics = async () => (await fetch(`http://127.0.0.1:${server.metricsPort}/metrics`)).text();
  await server.says(/became the leader/);

  stall = Promise.withResolvers();
  await server.says(/lost the leader Lease: it was not renewed for 10 s/);
  expect(await pawl.json(['ops', 'list'])).toEqual({ operations: [] });
  stall.resolve();

  await server.says(/lost the leader Lease[^]*became the leader/);
  expect(await metrics()).toContain('pawl_leader 1');
  await home.patch('leases', 'pawl-leader', { spec: { holderIdentity: 'thief' } });
  await server.says(/thief holds it now/);
  expect(await metrics()).toContain('pawl_leader 0');
});
