import { expect, test } from '@jest/globals';
import { forbidRestarts } from '../support/budget.ts';
import { quickSessions } from '../support/kafka.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { offerHistory } from '../support/temporal.ts';
import { sleep } from '../support/wait.ts';

const kafka = useKafka({ edit: quickSessions });
const roll = (id, pod, ...args) => [...kafka.roll, '--pod', pod, '--settle', '0', '--request-id', id, ...args];
const holder = async () => (await kafka.namespace.list('leases'))[0]?.spec.holderIdentity.split('/')[1];

test('another installation queues and names the holder, and overtakes it only once it stops renewing', async () => {
  const lift = await forbidRestarts(kafka);
  const [ours, theirs] = [installation(), installation()];
  const server = await ours.serve();
  await ours.run(roll('first', 'kafka-0', '--detach'));
  await ours.until('first', ({ state }) => state === 'WAITING');

  const second = theirs.start(roll('second', 'kafka-1'));
  await second.says(/queued: .*the operation first of another pawl installation holds the lock/);
  await sleep(27_000);
  expect(await holder()).toBe('first');

  server.signal('SIGSTOP');
  await second.says(/waiting: restart kafka-1/);
  server.signal('SIGCONT');
  const overtaken = await ours.until('first', ({ state }) => state === 'QUEUED');
  expect(overtaken.blocker.message).toContain('the operation second');
  await lift();

  expect(await second.ended).toExitWith(0);
  expect(await ours.run(['ops', 'watch', 'first'])).toExitWith(0);
  expect(kafka.deleted()).toEqual(['kafka-1', 'kafka-0']);
  await offerHistory(server, 'first', 'roll-kafka-overtaken');
});

test('[extended] a holder that its own Temporal knows to be running keeps its turn while its workers are down', async () => {
  await forbidRestarts(kafka);
  const pawl = installation();
  const server = await pawl.serve();
  await pawl.run(roll('first', 'kafka-0', '--detach'));
  await pawl.until('first', ({ state }) => state === 'WAITING');
  const other = installation({ PAWL_TASK_QUEUE: 'other' }, pawl.stateDir);
  await other.serve();
  await server.kill();

  // Queueing is not active time.
  await other.run(roll('second', 'kafka-1', '--detach', '--timeout', '25s'));
  await other.until('second', ({ blocker }) => blocker?.reason === 'Locked');
  await sleep(27_000);

  expect(await other.json(['ops', 'get', 'second'])).toMatchObject({
    state: 'QUEUED',
    blocker: { message: 'the operation first holds the lock' },
  });
  expect(await holder()).toBe('first');
});

test('[extended] a paused operation that cannot delete its Lease keeps no other waiting', async () => {
  const lift = await forbidRestarts(kafka);
  const refused = { status: 503, body: '{"message": "not just now"}' };
  const proxy = await startProxy(({ label }) =>
    label === 'DELETE leases' && kafka.deleted().length === 0 ? refused : undefined,
  );
  const pawl = installation();
  await pawl.serve(['--no-leader-election', '--kubeconfig', proxy.kubeconfig]);
  await pawl.run(roll('first', 'kafka-0', '--detach'));
  await pawl.until('first', ({ state }) => state === 'WAITING');
  await pawl.run(['ops', 'pause', 'first']);
  await pawl.until('first', ({ state }) => state === 'PAUSED');
  await lift();
  expect(await holder()).toBe('first');

  expect(await pawl.run(roll('second', 'kafka-1'))).toExitWith(0);
  expect(kafka.deleted()).toEqual(['kafka-1']);
});
