// The Temporal server of embedded use and `pawl server --dev`: one for each state directory, shared by all who use it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, readFileSync, readlinkSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { messageOf, PawlError } from '../operation/failure.ts';
import { SEARCH_ATTRIBUTES } from '../operation/protocol.ts';
import type { Config } from './config.ts';
import { isLocked, lock, tryLock } from './file-lock.ts';

const Ports = z.object({ port: z.int(), uiPort: z.int() });
export type Ports = z.output<typeof Ports>;

const START_TIMEOUT_MS = 30_000;
const ANY_PORTS: Ports = { port: 0, uiPort: 0 };
const HOST = '127.0.0.1';

export class DevServer {
  readonly #config: Pick<Config, 'stateDir' | 'temporalBin'>;
  #ports = ANY_PORTS;
  #leaveUsers?: () => void;
  #supervisor?: NodeJS.Timeout;

  private constructor(config: Pick<Config, 'stateDir' | 'temporalBin'>) {
    this.#config = config;
  }

  /** Starts the server or joins it. `wanted` ports are taken if it has to be started and they are free. */
  static async join(
    config: Pick<Config, 'stateDir' | 'temporalBin'>,
    wanted = ANY_PORTS,
    onSpawn?: () => void,
  ): Promise<DevServer> {
    const server = new DevServer(config);
    try {
      mkdirSync(config.stateDir, { recursive: true, mode: 0o700 });
      isLocked(server.#path('start.lock'));
    } catch (error) {
      throw new PawlError('INVALID_REQUEST', `cannot use the state directory ${config.stateDir}: ${messageOf(error)}`, {
        nextStep: 'Set PAWL_STATE_DIR to a directory that you can write',
      });
    }
    await server.#alone(async () => {
      await server.#ensureRunning(wanted, onSpawn);
      server.#leaveUsers = tryLock(server.#path('users.lock'), 'shared');
    });
    // On the same ports, so that clients and workers find it again by themselves.
    server.#supervisor = setInterval(() => {
      void accepts(server.#ports.port).then(async (up) => {
        if (!up)
          await server
            .#alone(async () => server.#leaveUsers && server.#ensureRunning(server.#ports))
            .catch(() => undefined);
      });
    }, 2000).unref();
    return server;
  }

  get address(): string {
    return `${HOST}:${this.#ports.port}`;
  }

  get uiUrl(): string {
    return `http://${HOST}:${this.#ports.uiPort}`;
  }

  /** The last one out stops the server. */
  async leave(): Promise<void> {
    clearInterval(this.#supervisor);
    await this.#alone(async () => {
      this.#leaveUsers?.();
      this.#leaveUsers = undefined;
      if (!isLocked(this.#path('users.lock'))) await this.#stop();
    });
  }

  /** Two servers on one SQLite file crash, so starting and stopping happen under a lock. */
  async #alone(work: () => Promise<unknown>): Promise<void> {
    const unlock = await lock(this.#path('start.lock'), 'exclusive', 2 * START_TIMEOUT_MS);
    if (!unlock) {
      throw new PawlError('CONFLICT', `another pawl process is stuck starting Temporal in ${this.#config.stateDir}`, {
        nextStep: 'End that process',
      });
    }
    await work().finally(unlock);
  }

  async #ensureRunning(wanted: Ports, onSpawn?: () => void): Promise<void> {
    const recorded = Ports.safeParse(readJson(this.#path('temporal.json'))).data;
    if (recorded && this.#pid() !== undefined) {
      this.#ports = recorded;
      // One that dies while we wait was only being stopped.
      if (await this.#becomesReady()) return;
      await this.#stop();
    }
    // Someone may take a port between our look and the server's start, so the second try is on others.
    for (const ports of [wanted, this.#leaveUsers ? wanted : ANY_PORTS]) {
      this.#ports = await freePorts(ports);
      this.#spawn();
      onSpawn?.();
      if (await this.#becomesReady(true)) return;
      await this.#stop();
    }
    const said = readText(this.#path('temporal.log')).trim().split('\n').at(-1)?.slice(-200) || 'it said nothing';
    throw new PawlError('UNREACHABLE', `the embedded Temporal server did not start: ${said}`, {
      nextStep: `See ${this.#path('temporal.log')}. If the Temporal CLI is missing, put it on PATH or in PAWL_TEMPORAL_BIN; in a checkout, "npm run setup" installs it`,
    });
  }

  #spawn(): void {
    const { port, uiPort } = this.#ports;
    writeFileSync(this.#path('temporal.json.new'), JSON.stringify(this.#ports));
    renameSync(this.#path('temporal.json.new'), this.#path('temporal.json'));
    rmSync(this.#path('temporal.pid'), { force: true });
    const flags = [
      `--ip=${HOST}`,
      `--port=${port}`,
      `--ui-port=${uiPort}`,
      '--log-level=error',
      `--db-filename=${this.#path('temporal.db')}`,
      // By default, the server holds back every activity for 100 ms.
      '--dynamic-config-value=history.transferProcessorMaxPollRPS=1000',
      '--dynamic-config-value=matching.numTaskqueueReadPartitions=1',
      '--dynamic-config-value=matching.numTaskqueueWritePartitions=1',
      ...Object.values(SEARCH_ATTRIBUTES).map((name) => `--search-attribute=${name}=Keyword`),
    ];
    const inherited = Object.entries(process.env).filter(([name]) => !/^TEMPORAL_|_proxy$/i.test(name));
    const log = openSync(this.#path('temporal.log'), 'w');
    // The server records its own pid, so that it is found also if we are killed just now. It outlives us and Ctrl-C.
    spawn(
      '/bin/sh',
      [
        '-c',
        'echo $$ >"$0" && exec "$@"',
        this.#path('temporal.pid'),
        this.#config.temporalBin,
        'server',
        'start-dev',
        ...flags,
      ],
      {
        detached: true,
        stdio: ['ignore', log, log],
        // Without USER, Temporal does not start for a user id that /etc/passwd lacks, as is common in containers.
        env: { USER: 'pawl', ...Object.fromEntries(inherited) },
      },
    ).unref();
    closeSync(log);
  }

  /** The CLI prints its addresses once the namespace and its search attributes exist. */
  async #becomesReady(justSpawned = false): Promise<boolean> {
    for (const startedMs = performance.now(); performance.now() - startedMs < START_TIMEOUT_MS; await sleep(30)) {
      if (readText(this.#path('temporal.log')).includes(`:${this.#ports.uiPort}`) && (await accepts(this.#ports.port)))
        return true;
      const mayBeComing = justSpawned && readText(this.#path('temporal.pid')) === '';
      if (!mayBeComing && this.#pid() === undefined) return false;
    }
    return false;
  }

  /** Everything that matters is in SQLite's hands, and an orderly stop would cost each command seconds. */
  async #stop(): Promise<void> {
    for (let pid = this.#pid(); pid !== undefined; pid = this.#pid()) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
      }
      await sleep(10);
    }
    rmSync(this.#path('temporal.pid'), { force: true });
  }

  /** The recorded pid, unless that is no longer the server on our file. */
  #pid(): number | undefined {
    const pid = Number(readText(this.#path('temporal.pid')));
    return pid > 0 && runsWith(pid, this.#path('temporal.db')) ? pid : undefined;
  }

  #path(name: string): string {
    return join(this.#config.stateDir, name);
  }
}

function runsWith(pid: number, argument: string): boolean {
  try {
    if (process.platform !== 'linux') {
      return execFileSync('ps', ['-ww', '-o', 'command=', '-p', String(pid)], { encoding: 'utf8' }).includes(argument);
    }
    // The command line is empty during exec. So is a zombie's or a kernel thread's, but those have no executable.
    const line = readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    return line === '' ? readlinkSync(`/proc/${pid}/exe`) !== '' : line.includes(argument);
  } catch {
    return false;
  }
}

function readText(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

function readJson(path: string): unknown {
  try {
    return JSON.parse(readText(path));
  } catch {
    return undefined;
  }
}

async function accepts(port: number): Promise<boolean> {
  const socket = connect(port, HOST);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

async function freePorts(wanted: Ports): Promise<Ports> {
  const listen = async (port: number) => {
    const server = createServer().listen(port, HOST);
    await once(server, 'listening');
    return server;
  };
  const servers = await Promise.all([wanted.port, wanted.uiPort].map((port) => listen(port).catch(() => listen(0))));
  const [port = 0, uiPort = 0] = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return { port, uiPort };
}
