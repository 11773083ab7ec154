// What another user of the same machine gets from the embedded Temporal, `pawl server --dev` and the state directory.
import { once } from 'node:events';
import { chmodSync, chownSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { runId } from '../../src/operations/schedule.ts';
import { offline } from '../support/pawl.ts';
import { run, tempDir } from '../support/process.ts';
import { temporal } from '../support/temporal.ts';
import { IS_ROOT, user } from '../support/users.ts';
import { later, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

const [OWNER, NEIGHBOUR] = [4244, 4245];
const ROLL = ['kafka', 'roll', 'kafka', '--all'];
const portOf = (address) => Number(address.split(':').at(-1));

if (IS_ROOT) {
  test('only its owner and root reach the embedded Temporal and its UI', async () => {
    const [owner, neighbour] = [user(OWNER), user(NEIGHBOUR)];
    const server = await owner.pawl.serve();
    const flags = ['--address', server.temporal, '--command-timeout', '20s'];
    const startWorkflow = (who, id) =>
      who.run('temporal', 'workflow', 'start', '--type', 'any', '--task-queue', 'idle', '--workflow-id', id, ...flags);
    const browse = (who) =>
      who.run('curl', '-sS', '--noproxy', '*', `${server.ui}/api/v1/namespaces/default/workflows`);

    expect(await startWorkflow(owner, 'of-the-owner')).toExitWith(0);
    expect(await startWorkflow(neighbour, 'of-the-neighbour')).toExitWith(1);

    expect((await browse(owner)).stdout).toContain('of-the-owner');
    expect(await browse(neighbour)).toMatchObject({ stdout: '', stderr: expect.stringMatching(/reset|Empty reply/) });
    const listed = await temporal(server, 'workflow', 'list');
    expect([listed.includes('of-the-owner'), listed.includes('of-the-neighbour')]).toEqual([true, false]);
    // Temporal's other ports, such as that of its history service, must not be on this network at all.
    const listening = (await run('ss', ['-Hltne'])).split('\n').filter((line) => line.includes(`uid:${OWNER} `));
    expect(new Set(listening.map((line) => portOf(line.split(/ +/)[3])))).toEqual(
      new Set([server.grpc, server.temporal, server.ui].map(portOf)),
    );
  });

  test('a server without --auth serves only its owner, unless it is --insecure', async () => {
    const [owner, neighbour] = [user(OWNER), user(NEIGHBOUR)];
    const list = (who, { grpc }) => who.pawl.json(['ops', 'list', '--server', grpc]);
    const server = await owner.pawl.serve();

    expect(await list(owner, server)).toEqual({ operations: [] });
    expect(await list(neighbour, server)).toMatchObject({ failure: { type: 'FORBIDDEN' } });

    const open = await owner.pawl.replica([
      'server',
      '--dev',
      '--listen',
      '127.0.0.1:0',
      '--no-leader-election',
      '--insecure',
    ]);
    expect(await list(neighbour, open)).toEqual({ operations: [] });
  });

  test.each(['temporal.db', '.'])(
    '%s in the state directory is refused if it belongs to another user',
    async (name) => {
      const pawl = offline();
      writeFileSync(join(pawl.stateDir, 'temporal.db'), '');
      chownSync(join(pawl.stateDir, name), NEIGHBOUR, NEIGHBOUR);

      expect(await pawl.run(['ops', 'list'])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(`${join(pawl.stateDir, name)} belongs to another user (uid ${NEIGHBOUR})`),
      });
    },
  );
}

test('[extended] state files are private, also those that were there before, and the directory keeps its mode', async () => {
  const pawl = offline();
  const modeOf = (name) => statSync(join(pawl.stateDir, name)).mode & 0o777;
  for (const name of ['users.lock', 'temporal.log', 'notes']) writeFileSync(join(pawl.stateDir, name), '');
  for (const name of ['users.lock', 'temporal.log', 'notes', '.']) chmodSync(join(pawl.stateDir, name), 0o755);

  await pawl.run(ROLL);

  const names = readdirSync(pawl.stateDir, { recursive: true });
  expect(names).toEqual(expect.arrayContaining(['temporal.db', 'commands', 'running']));
  expect(['.', ...names].filter((name) => modeOf(name) & 0o077)).toEqual(['.', 'notes']);
});

test('[extended] where no network namespace can be made, doctor warns of it, and only signals that pawl has signed count', async () => {
  const PATH = tempDir();
  for (const tool of ['dirname', 'node', 'temporal'])
    symlinkSync((await run('sh', ['-c', `command -v ${tool}`])).trim(), join(PATH, tool));
  const pawl = offline();
  const server = await pawl.serve(undefined, { env: { PATH } });

  const { stdout } = await pawl.run(['doctor'], { env: { PAWL_SERVER: '', TEMPORAL_ADDRESS: '' } });

  expect(stdout).toMatch(/^warning +Temporal .*other users of this machine can read and terminate/m);

  // With no cluster, a schedule's run stays open.
  const { opensAtMs, flags } = windowIn(-60, 3600);
  const id = runId('nightly', opensAtMs);
  await pawl.run(['schedule', 'create', 'nightly', ...ROLL, ...flags]);
  await pawl.until(id, ({ blocker }) => blocker);
  await temporal(server, 'workflow', 'signal', '-w', id, '--name', 'cancel');
  await temporal(server, 'workflow', 'cancel', '-w', id);
  await pawl.run(['ops', 'pause', id]);

  const { actions } = await pawl.until(id, ({ state }) => state === 'PAUSED');
  const ignored = expect.stringContaining('cancel (ignored, as other users');
  expect(actions.map(({ verb }) => verb).toSorted()).toEqual([ignored, ignored, 'pause']);
});

test('[extended] a server whose Temporal has lost its port to another program exits', async () => {
  const pawl = offline();
  const server = await pawl.serve();
  server.signal('SIGSTOP');
  process.kill(pawl.supervisorPid(), 'SIGKILL');
  const other = createServer((socket) => socket.destroy());
  later(() => other.close());
  await until('the port', () => once(other.listen(portOf(server.temporal), '127.0.0.1'), 'listening'));

  server.signal('SIGCONT');

  expect(await server.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot be started as before') });
});
