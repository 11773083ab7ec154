import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { later, until } from './wait.ts';

/** A child process, killed after the test if it is still there. */
export function start(command, args, { env = {}, input = '', echo = false, ...options } = {}) {
  const child = spawn(command, args, { ...options, env: { ...process.env, ...env } });
  child.stdin.on('error', () => {}).end(input);
  const handle = {
    pid: child.pid,
    stdout: '',
    stderr: '',
    running: true,
    /** Resolves to `{ code, signal, stdout, stderr }`. */
    ended: once(child, 'close').then(([code, signal]) => {
      handle.running = false;
      return { code, signal, stdout: handle.stdout, stderr: handle.stderr };
    }),
    signal: (name) => child.kill(name),
    kill() {
      child.kill('SIGKILL');
      return handle.ended;
    },
    /** Waits for a line on stderr, and fails if the process ends without it. */
    async says(pattern) {
      const describe = () => `${pattern} in:\n${handle.stderr}`;
      await until(describe, () => pattern.test(handle.stderr) || !handle.running, { intervalMs: 20 });
      const match = pattern.exec(handle.stderr);
      if (!match) throw new Error(`the process ended without ${describe()}`);
      return match;
    },
  };
  child.stdout.setEncoding('utf8').on('data', (text) => (handle.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (handle.stderr += text));
  if (echo) for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => process.stdout.write(text));
  later(() => handle.kill());
  return handle;
}

/** Runs a command that must succeed, and returns its output. */
export async function run(command, args, options = {}) {
  const { code, stdout, stderr } = await start(command, args, options).ended;
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} exited with ${code}:\n${stderr}`);
  return stdout;
}

export function tempDir() {
  const path = mkdtempSync(join(tmpdir(), 'pawl-test-'));
  // The supervisor of an embedded Temporal may create its lock files again meanwhile.
  later(() => rmSync(path, { recursive: true, force: true, maxRetries: 5 }));
  return path;
}
