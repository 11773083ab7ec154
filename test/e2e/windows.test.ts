// Windows, schedules and rescue, with real brokers under the stand-in for Strimzi's operator.
import { expect, test } from '@jest/globals';
import { forbidRestarts } from '../support/budget.ts';
import { installation } from '../support/pawl.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { createStrimzi, NODES } from '../support/strimzi.ts';
import { offerHistory } from '../support/temporal.ts';
import { sleep, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

const kafka = useKafka({ create: createStrimzi });
const roll = (...args) => [...kafka.roll, '--settle', '0', ...args];
const closed = ({ blocker }) => blocker?.reason === 'WindowClosed';
/** The lock, and the marks of a pause. */
const held = async () => [
  ...(await kafka.namespace.names('leases')),
  ...Object.keys((await kafka.namespace.get('kafkas', 'shop')).metadata.annotations ?? {}).filter((key) =>
    /pause/.test(key),
  ),
];

test('[extended] a window that closes mid-roll holds it between brokers, with nothing held, until the next one', async () => {
  const pawl = installation();
  const server = await pawl.serve();
  const [first, second] = [windowIn(-100, 30), windowIn(100, 3600)];

  // Settling makes the first restart outlast the window.
  const flags = ['--pod', `${NODES[0]},${NODES[1]}`, '--settle', '28s', ...first.flags, ...second.flags];
  await pawl.run(roll(...flags, '--detach', '--request-id', 'roll'));

  const { blocker } = await pawl.until('roll', closed);
  expect(blocker.message).toContain(new Date(second.opensAtMs).toISOString().slice(11, 16));
  expect(await held()).toEqual([]);
  await kafka.healthy();
  await sleep(second.opensAtMs - 1000 - Date.now());
  expect(kafka.deleted()).toHaveLength(1);

  expect(await pawl.run(['ops', 'watch', 'roll'])).toExitWith(0);
  expect([kafka.deleted().toSorted(), await held()]).toEqual([NODES.slice(0, 2), []]);
  await offerHistory(server, 'roll', 'roll-kafka-window');
});

test('[extended] a restart that becomes safe only after the window has closed is not made', async () => {
  const lift = await forbidRestarts(kafka);
  const pawl = installation();
  await pawl.serve();
  const window = windowIn(-100, 30);
  await pawl.run(roll('--all', ...window.flags, '--detach', '--request-id', 'roll'));
  await pawl.until('roll', ({ blocker }) => blocker?.reason === 'DisruptionBudget');

  await sleep(window.closesAtMs - Date.now());
  await lift();

  await pawl.until('roll', closed);
  expect([kafka.deleted(), await held()]).toEqual([[], []]);
  await pawl.run(['ops', 'cancel', 'roll']);
  await pawl.until('roll', ({ state }) => state === 'CANCELLED');
});

test("[extended] the cluster's own windows can be used, and a freeze overrides them", async () => {
  const pawl = installation();
  await pawl.serve();
  const useWindows = (maintenanceTimeWindows) =>
    kafka.namespace.patch('kafkas', 'shop', { spec: { maintenanceTimeWindows } });
  const waitsFor = async (id, ...args) => {
    await pawl.run(roll('--all', '--window', 'cluster', '--detach', '--request-id', id, ...args));
    return (await pawl.until(id, closed)).blocker.message;
  };

  expect((await pawl.run(roll('--all', '--window', 'cluster'))).stderr).toContain('has no maintenanceTimeWindows');
  await useWindows(['* * 3 1 1 ? 2050']);
  expect(await waitsFor('later', '--time-zone', 'Asia/Tokyo')).toContain('until 2050-01-01 12:00 Asia/Tokyo');
  await useWindows(['* * * ? * *']);
  expect(await waitsFor('frozen', '--freeze', '2020-01-01..2049-12-31')).toMatch(/the freeze .* 2050-01-01 00:00 UTC/);

  expect([kafka.deleted(), await held()]).toEqual([[], []]);
  await useWindows(null);
});

test('[extended] a schedule whose window opens while the worker is down fires when it returns, and once only', async () => {
  const pawl = installation();
  const first = await pawl.serve();
  const window = windowIn(15, 3600);
  expect(await pawl.run(['schedule', 'create', 'nightly', ...roll('--pod', NODES[2], ...window.flags)])).toExitWith(0);
  await first.kill();
  process.kill(pawl.temporalPid(), 'SIGKILL');
  await sleep(window.opensAtMs + 3000 - Date.now());
  expect(kafka.deleted()).toEqual([]);

  const second = await pawl.serve();
  await until('the run', () => kafka.deleted().length > 0);
  await second.kill();
  await pawl.serve();
  const runs = async () => (await pawl.json(['schedule', 'describe', 'nightly'])).runs;
  const [{ id }] = await runs();
  expect((await pawl.run(['schedule', 'trigger', 'nightly'])).stderr).toContain('runs never overlap');

  expect(await pawl.run(['ops', 'watch', id])).toExitWith(0);
  expect([(await runs()).length, kafka.deleted(), await held()]).toEqual([1, [NODES[2]], []]);
});

test('[extended] release frees the lock and the pause with Temporal down, but not while a worker holds them', async () => {
  await forbidRestarts(kafka);
  const pawl = installation();
  const server = await pawl.serve();
  const release = () => pawl.run(['release', 'shop', '-n', kafka.namespace.name]);
  await pawl.run(roll('--all', '--detach', '--request-id', 'roll'));
  await pawl.until('roll', ({ blocker }) => blocker?.reason === 'DisruptionBudget');

  expect(await release()).toMatchObject({ code: 1, stderr: expect.stringContaining('still renews the lock for roll') });
  expect(await held()).toHaveLength(3);

  await server.kill();
  process.kill(pawl.temporalPid(), 'SIGKILL');
  expect((await release()).stdout).toMatch(/^Released lease\/.*, which roll held\nReleased kafka\/shop/);
  expect(await held()).toEqual([]);
  expect(await release()).toMatchObject({ code: 0, stdout: 'pawl holds nothing of shop\n' });
});
