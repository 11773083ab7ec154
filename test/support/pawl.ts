// Runs the built command, as a user does.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { toJson } from '@bufbuild/protobuf';
import { connect } from '../../src/cli/remote.ts';
import { OperationSchema } from '../../src/gen/pawl/v1/operations_pb.ts';
import { lock } from '../../src/worker/file-lock.ts';
import { kubeconfigFor } from './kube.ts';
import { start, tempDir } from './process.ts';
import { expectNoSecret, expectNoSecretInState } from './secrets.ts';
import { later, until } from './wait.ts';

export const PAWL = fileURLToPath(new URL('../../bin/pawl', import.meta.url));

/** One user's pawl: a state directory, and so an embedded Temporal, of its own. After the test, its output and histories are searched for secrets. */
export function installation(
  env = {},
  stateDir = tempDir(),
  { mayHoldSecrets = false, keepTemporal = false, program = PAWL } = {},
) {
  const base = { PAWL_STATE_DIR: stateDir, PAWL_SERVER: '', ...env };
  const temporalPid = () => Number(readFileSync(join(stateDir, 'temporal.pid'), 'utf8'));
  const supervisorPid = () => JSON.parse(readFileSync(join(stateDir, 'temporal.json'), 'utf8')).supervisorPid;
  const commands = [];
  later(() => {
    if (mayHoldSecrets) return;
    for (const { stdout, stderr } of commands) expectNoSecret("pawl's output", stdout + stderr);
    // Whoever keeps a Temporal searches it once, at its end.
    if (!keepTemporal) expectNoSecretInState(stateDir);
  });
  // A command that was killed leaves its Temporal running for a few seconds.
  const holds = [];
  later(async () => {
    for (const unlock of await Promise.all(holds)) unlock?.();
    try {
      if (!keepTemporal && readFileSync(`/proc/${supervisorPid()}/cmdline`, 'utf8').includes(stateDir))
        process.kill(-supervisorPid(), 'SIGKILL');
    } catch {}
  });

  const pawl = {
    stateDir,
    temporalPid,
    supervisorPid,
    start(args, options = {}) {
      commands.push(start(program, args, { cwd: '/', ...options, env: { ...base, ...options.env } }));
      return commands.at(-1);
    },
    run: (args, options = {}) => pawl.start(args, options).ended,
    async json(args) {
      const { stdout, stderr } = await pawl.run([...args, '-o', 'json']);
      if (!stdout) throw new Error(`pawl ${args.join(' ')} printed no result:\n${stderr}`);
      return JSON.parse(stdout);
    },
    /** Starts `pawl server` or `pawl worker`, and adds to its handle the fields of its "ready" line. */
    async replica(args, options = {}) {
      const handle = pawl.start(args, options);
      const [line] = await handle.says(/^.*"msg":"ready".*$/m);
      const { grpc, temporal, ui, metricsPort } = JSON.parse(line);
      // Tests go on using the Temporal of a server that they have killed.
      if (ui)
        holds.push(handle.ended.then(({ signal }) => signal && lock(join(stateDir, 'users.lock'), 'shared', 5000)));
      return Object.assign(handle, { grpc, temporal, ui, metricsPort });
    },
    /** A server on this state directory's Temporal. From then on, commands go to it. */
    async serve(args = ['--no-leader-election'], options = {}) {
      const server = await pawl.replica(
        ['server', '--dev', '--listen', base.PAWL_SERVER || '127.0.0.1:0', ...args],
        options,
      );
      Object.assign(base, { PAWL_SERVER: server.grpc, TEMPORAL_ADDRESS: server.temporal });
      return server;
    },
    /** The same without --dev, as in production. Its Temporal is kept by another server, which takes no work. */
    async serveWithoutDev(args) {
      await pawl.serve(undefined, { env: { PAWL_TASK_QUEUE: 'idle' } });
      const server = await pawl.replica(['server', '--listen', '127.0.0.1:0', ...args]);
      base.PAWL_SERVER = server.grpc;
      return server;
    },
    /** Waits for an operation for which `wanted` holds. A server is asked directly, as a command for each look would keep a core busy. */
    async until(id, wanted) {
      const api = base.PAWL_SERVER && connect(base.PAWL_SERVER);
      const look = async () =>
        api ? toJson(OperationSchema, await api.getOperation({ id })) : pawl.json(['ops', 'get', id]);
      let last;
      const describe = () => `${String(wanted)} in ${JSON.stringify(last)}`;
      return until(describe, async () => wanted((last = await look())) && last, { intervalMs: 300 });
    },
    /** Cancels a command's operation once it waits with this message. A short timeout could pass before it gets there. */
    async cancelAt(message, args) {
      const { id } = await pawl.json([...args, '--detach']);
      const { blocker } = await pawl.until(id, ({ blocker }) => blocker?.message.includes(message));
      await pawl.run(['ops', 'cancel', id]);
      return { blocker, failure: (await pawl.until(id, ({ state }) => state === 'CANCELLED')).failure };
    },
  };
  return pawl;
}

/** An installation whose cluster refuses every connection. */
export function offline(env = {}, options = {}) {
  return installation({ KUBECONFIG: kubeconfigFor('https://127.0.0.1:2'), ...env }, undefined, options);
}
