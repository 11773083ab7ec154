// Starts, finds and stops the supervisor and Temporal of a state directory. Whoever starts or stops must hold the start lock.
import { execFileSync, spawn } from 'node:child_process';
import { closeSync, existsSync, openSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { extname, isAbsolute } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { SOCKET_TABLES } from '../../clients/local-peer.ts';
import { SEARCH_ATTRIBUTES } from '../../operations/protocol.ts';
import { findIsolation } from './isolation.ts';
import { freePorts, HOST, type Listeners } from './ports.ts';
import type { StateDir } from './state-dir.ts';
import type { Settings } from './supervisor.ts';

export const START_TIMEOUT_MS = 30_000;

const SUPERVISOR = fileURLToPath(new URL(`supervisor${extname(import.meta.url)}`, import.meta.url));

/** What temporal.json holds. Format 1 has only the ports, and its Temporal is open to all users, so it does not count. */
const Launch = z.object({
  port: z.int(),
  uiPort: z.int(),
  innerUiPort: z.int(),
  supervisorPid: z.int(),
  isIsolated: z.boolean(),
  database: z.string(),
});
export type Launch = z.output<typeof Launch>;

export class Processes {
  readonly #state: StateDir;
  readonly #temporalBin: string;

  constructor(state: StateDir, temporalBin: string) {
    this.#state = state;
    this.#temporalBin = temporalBin;
  }

  /** The last launch, which may have ended since. */
  recorded(): Launch | undefined {
    try {
      return Launch.parse(JSON.parse(this.#state.read('temporal.json')));
    } catch {
      return undefined;
    }
  }

  /** Takes over the listeners. `database` must begin with "temporal.db", by which both processes are recognised. */
  async start(database: string, listeners: Listeners): Promise<Launch> {
    const state = this.#state;
    const opened: number[] = [];
    try {
      const isolation = findIsolation(
        [process.execPath, SUPERVISOR, state.path(), this.#temporalBin].filter(isAbsolute),
      );
      const inner = isolation ? listeners.ports : await freePorts();
      rmSync(state.path('temporal.pid'), { force: true });
      const log = openSync(state.path('temporal.log'), 'w', 0o600);
      const tables = SOCKET_TABLES.filter((path) => existsSync(path)).map((path) => openSync(path, 'r'));
      opened.push(log, ...tables);
      const settings: Settings = {
        uid: process.geteuid?.(),
        inner,
        listenerFds: [3, 4],
        tableFds: tables.map((_, index) => 5 + index),
        pidFile: state.path('temporal.pid'),
        startLock: state.path('start.lock'),
        usersLock: state.path('users.lock'),
      };
      const temporal = [
        this.#temporalBin,
        'server',
        'start-dev',
        `--ip=${HOST}`,
        `--port=${inner.port}`,
        `--ui-port=${inner.uiPort}`,
        '--log-level=error',
        `--db-filename=${state.realPath(database)}`,
        // By default, the server holds back every activity for 100 ms.
        '--dynamic-config-value=history.transferProcessorMaxPollRPS=1000',
        '--dynamic-config-value=matching.numTaskqueueReadPartitions=1',
        '--dynamic-config-value=matching.numTaskqueueWritePartitions=1',
        ...Object.values(SEARCH_ATTRIBUTES).map((name) => `--search-attribute=${name}=Keyword`),
      ];
      const supervisor = [...(isolation ?? []), process.execPath, SUPERVISOR, JSON.stringify(settings), ...temporal];
      // The shell waits until its pid is on record, so nothing runs that the next command could not find.
      const child = spawn('/bin/sh', ['-c', 'read -r _ && exec "$@"', 'sh', ...supervisor], {
        detached: true,
        stdio: ['pipe', log, log, ...listeners.fds, ...tables],
        env: temporalEnvironment(),
      });
      child.on('error', () => undefined).unref();
      child.stdin?.on('error', () => undefined);
      try {
        const launch = {
          ...listeners.ports,
          innerUiPort: inner.uiPort,
          supervisorPid: child.pid ?? 0,
          isIsolated: isolation !== undefined,
          database,
        };
        state.write('temporal.json', JSON.stringify(launch));
        child.stdin?.write('\n');
        return launch;
      } finally {
        child.stdin?.end();
      }
    } finally {
      listeners.close();
      for (const fd of opened) closeSync(fd);
    }
  }

  /** Also while Temporal is still starting. */
  isAlive({ supervisorPid }: Launch): boolean {
    return this.#isOurs(supervisorPid) && (this.#state.read('temporal.pid') === '' || this.temporalPid() !== undefined);
  }

  /** The CLI prints its addresses once the namespace and its search attributes exist. */
  async becomesReady(launch: Launch): Promise<boolean> {
    for (const startedMs = performance.now(); performance.now() - startedMs < START_TIMEOUT_MS; await sleep(30)) {
      if (!this.isAlive(launch)) return false;
      if (new RegExp(`UI: +http://\\S+:${launch.innerUiPort}$`, 'm').test(this.#state.read('temporal.log')))
        return true;
    }
    return false;
  }

  /** Everything that matters is in SQLite's hands, and an orderly stop would cost each command seconds. */
  async stop(): Promise<void> {
    const supervisorPid = this.recorded()?.supervisorPid ?? 0;
    for (;;) {
      const target = this.#isOurs(supervisorPid) ? -supervisorPid : this.temporalPid();
      if (target === undefined) break;
      try {
        process.kill(target, 'SIGKILL');
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
      }
      await sleep(10);
    }
    rmSync(this.#state.path('temporal.pid'), { force: true });
  }

  /** The recorded pid, unless that is no longer the server on our file. */
  temporalPid(): number | undefined {
    const pid = Number(this.#state.read('temporal.pid'));
    return this.#isOurs(pid) ? pid : undefined;
  }

  #isOurs(pid: number): boolean {
    return pid > 0 && runsWith(pid, [this.#state.realPath('temporal.db'), this.#state.path('temporal.db')]);
  }
}

export function temporalEnvironment(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !/^TEMPORAL_|^NODE_OPTIONS$|_proxy$/i.test(name));
  // Without USER, Temporal does not start for a user id that /etc/passwd lacks, as is common in containers.
  return { USER: 'pawl', ...Object.fromEntries(inherited) };
}

function runsWith(pid: number, spellings: readonly string[]): boolean {
  const namesIt = (line: string) => spellings.some((argument) => line.includes(argument));
  try {
    if (process.platform !== 'linux') {
      return namesIt(execFileSync('ps', ['-ww', '-o', 'command=', '-p', String(pid)], { encoding: 'utf8' }));
    }
    // The command line is empty during exec. So is a zombie's or a kernel thread's, but those have no executable.
    const line = readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    return line === '' ? readlinkSync(`/proc/${pid}/exe`) !== '' : namesIt(line);
  } catch {
    return false;
  }
}
