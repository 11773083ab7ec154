// The embedded Temporal's database and processes through kills, a full disk, corruption and a change of the Temporal CLI.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from '@jest/globals';
import { freePorts } from '../../src/worker/dev-server/ports.ts';
import { lock } from '../../src/worker/file-lock.ts';
import { kubeconfigFor } from '../support/kube.ts';
import { offline, PAWL } from '../support/pawl.ts';
import { start, tempDir } from '../support/process.ts';
import { temporal } from '../support/temporal.ts';
import { IS_ROOT } from '../support/users.ts';
import { until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

const LIST = ['ops', 'list'];
const ROLL = ['kafka', 'roll', 'kafka', '--all'];
const failed = (message) => ({ code: 1, stderr: expect.stringContaining(message) });
const databaseOf = ({ stateDir }) => join(stateDir, 'temporal.db');
const sizeOf = (path) => statSync(path, { throwIfNoEntry: false })?.size ?? -1;

function processesOf({ stateDir }) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(stateDir);
    } catch {
      return false;
    }
  });
}

const allEnded = (pawl) => until('every process to end', () => processesOf(pawl).length === 0);

function execute(pawl, sql) {
  const database = new DatabaseSync(databaseOf(pawl), { enableDoubleQuotedStringLiterals: true, timeout: 5000 });
  try {
    database.exec(sql);
  } finally {
    database.close();
  }
}

test('[extended] a first start that is killed again and again, each time later, leaves a state directory that works', async () => {
  const pawl = offline();
  // The finished schema takes about 600 kB.
  for (const bytes of [0, 100_000, 400_000]) {
    rmSync(join(pawl.stateDir, 'temporal.pid'), { force: true });
    const command = pawl.start(LIST);
    await until(`${bytes} bytes`, () => pawl.temporalPid() && sizeOf(databaseOf(pawl)) >= bytes, { intervalMs: 1 });
    command.signal('SIGKILL');
    // Temporal must end with its supervisor.
    process.kill(pawl.supervisorPid(), 'SIGKILL');
    await allEnded(pawl);
  }

  expect(await pawl.json(ROLL)).toMatchObject({ failure: { message: expect.stringContaining('Kubernetes API') } });
});

test('a Temporal that is killed comes back at its address, and ends by itself when its last user is killed', async () => {
  const pawl = offline();
  const server = pawl.start(['server', '--dev', '--listen', '127.0.0.1:0', '--no-leader-election']);
  const [, address] = await server.says(/"temporal":"(.+?)"/);

  process.kill(pawl.temporalPid(), 'SIGKILL');
  await until('Temporal to answer', () => temporal({ temporal: address }, 'operator', 'cluster', 'health'), {
    intervalMs: 1000,
  });
  expect(processesOf(pawl)).toContain(String(pawl.temporalPid()));

  await server.kill();
  await allEnded(pawl);
});

test('[extended] a command waits for its Temporal to come back, also if that takes longer than a call to a server may', async () => {
  const directory = tempDir();
  const [bin, slow, kubeconfig] = ['temporal', 'slow', 'kubeconfig'].map((name) => join(directory, name));
  writeFileSync(bin, `#!/bin/sh\n[ "$1" = server ] && [ -e ${slow} ] && sleep 9\nexec temporal "$@"\n`, {
    mode: 0o755,
  });
  // The command reads its kubeconfig once it has connected, so a pipe holds it just before its first call.
  execFileSync('mkfifo', [kubeconfig]);
  const pawl = offline({ PAWL_TEMPORAL_BIN: bin, KUBECONFIG: kubeconfig });
  const ended = pawl.json(ROLL);
  const pipe = await open(kubeconfig, 'w');

  writeFileSync(slow, '');
  process.kill(pawl.temporalPid(), 'SIGKILL');
  renameSync(kubeconfigFor('https://127.0.0.1:2'), kubeconfig);
  await pipe.writeFile(readFileSync(kubeconfig));
  await pipe.close();

  expect(await ended).toMatchObject({ failure: { message: expect.stringContaining('Kubernetes API') } });
});

test('[extended] a corrupt database is named, and left as it is', async () => {
  const pawl = offline();
  await pawl.run(LIST);
  const whole = readFileSync(databaseOf(pawl));

  for (const damaged of [
    Buffer.from(whole).fill(7, 40_960, 81_920),
    whole.subarray(0, 200_000),
    Buffer.from('text'.repeat(99)),
    Buffer.alloc(0),
  ]) {
    writeFileSync(databaseOf(pawl), damaged);
    expect(await pawl.run(LIST)).toMatchObject(failed(`the database ${databaseOf(pawl)} is corrupt`));
    expect(readFileSync(databaseOf(pawl)).equals(damaged)).toBe(true);
  }
});

// CI has one Temporal CLI. A database that lacks a table and a column stands in for that of an older one.
test('[extended] a newer Temporal CLI opens the database, with its waiting operation and its schedule', async () => {
  const pawl = offline();
  const { flags } = windowIn(3600, 7200);
  const before = await pawl.serve();
  expect(await pawl.run(['schedule', 'create', 'nightly', ...ROLL, ...flags])).toExitWith(0);
  await temporal(before, 'workflow', 'start', '--type', 'any', '--task-queue', 'idle', '--workflow-id', 'waiting');
  const listed = (server) =>
    until(
      'both',
      async () =>
        (await temporal(server, 'workflow', 'list')).includes('waiting') &&
        (await temporal(server, 'schedule', 'list')).includes('nightly'),
    );
  await listed(before);
  before.signal('SIGTERM');
  await before.ended;
  execute(pawl, 'DROP TABLE tasks_v2; ALTER TABLE executions_visibility DROP COLUMN _version');
  writeFileSync(join(pawl.stateDir, 'temporal.version'), 'an older one');

  const after = await pawl.serve();

  await listed(after);
  expect(await temporal(after, 'workflow', 'describe', '--workflow-id', 'waiting')).toContain('waiting');
  expect(await pawl.run(['schedule', 'describe', 'nightly'])).toExitWith(0);
  expect(await pawl.json(ROLL)).toMatchObject({ failure: { message: expect.stringContaining('Kubernetes API') } });
  // A running Temporal can keep a reader from its lock.
  after.signal('SIGTERM');
  await after.ended;
  expect(() => execute(pawl, 'SELECT _version FROM executions_visibility, tasks_v2')).not.toThrow();
});

test('[extended] a Temporal CLI whose schema has no place for some rows is refused, and no row is lost', async () => {
  const pawl = offline();
  await pawl.run(ROLL);
  execute(pawl, 'DROP TABLE tasks_v2; CREATE TABLE retired (id); INSERT INTO retired VALUES (1)');
  rmSync(join(pawl.stateDir, 'temporal.version'));
  const before = readFileSync(databaseOf(pawl));

  expect(await pawl.run(LIST)).toMatchObject(failed('no place for retired.id'));
  expect(readFileSync(databaseOf(pawl)).equals(before)).toBe(true);
});

test('[extended] a Temporal of format 1 is named while it is in use, and replaced afterwards', async () => {
  const pawl = offline();
  const ports = await freePorts();
  const flags = [`--port=${ports.port}`, `--ui-port=${ports.uiPort}`, `--db-filename=${databaseOf(pawl)}`];
  const old = start('temporal', ['server', 'start-dev', ...flags]);
  writeFileSync(join(pawl.stateDir, 'temporal.json'), JSON.stringify(ports));
  writeFileSync(join(pawl.stateDir, 'temporal.pid'), String(old.pid));
  await until('it to start', () => old.stdout.includes('UI:'));
  const unlock = await lock(join(pawl.stateDir, 'users.lock'), 'shared', 5000);

  expect(await pawl.run(LIST)).toMatchObject(failed('an older pawl is using'));
  unlock();

  expect(await pawl.run(LIST)).toExitWith(0);
  expect(await old.ended).toMatchObject({ signal: 'SIGKILL' });
});

if (IS_ROOT) {
  /** A state directory on a tmpfs that only its commands see. */
  async function onSmallDisk() {
    const [stateDir, program] = [tempDir(), join(tempDir(), 'pawl')];
    const mount = 'mount -t tmpfs -o size=8m tmpfs "$0" && echo mounted >&2 && exec sleep infinity';
    const holder = start('unshare', ['--mount', 'sh', '-c', mount, stateDir]);
    await holder.says(/mounted/);
    writeFileSync(program, `#!/bin/sh\nexec nsenter --target ${holder.pid} --mount "${PAWL}" "$@"\n`, { mode: 0o755 });
    const seen = `/proc/${holder.pid}/root${stateDir}`;
    const pawl = offline({ PAWL_STATE_DIR: stateDir }, { program });
    const fill = () => expect(() => writeFileSync(join(seen, 'ballast'), Buffer.alloc(9e6))).toThrow('ENOSPC');
    return { pawl, fill, free: () => rmSync(join(seen, 'ballast')), database: join(seen, 'temporal.db') };
  }

  test('[extended] a full disk is named before, during and after the first start, and all works once there is room', async () => {
    const { pawl, fill, free, database } = await onSmallDisk();
    const FULL = /the disk that holds the state directory \S+ is full\. Free some space/;
    const refused = { code: 1, stderr: expect.stringMatching(FULL) };

    fill();
    expect(await pawl.run(LIST)).toMatchObject(refused);
    free();

    const first = pawl.start(LIST);
    await until('the database', () => existsSync(database), { intervalMs: 1 });
    fill();
    expect(await first.ended).toMatchObject(refused);
    free();

    const server = await pawl.serve();
    fill();
    await server.says(FULL);
    free();

    expect(await pawl.json(ROLL)).toMatchObject({ failure: { message: expect.stringContaining('Kubernetes API') } });
    server.signal('SIGTERM');
    await server.ended;
  });
}
