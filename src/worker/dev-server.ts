// The Temporal server of embedded use and `pawl server --dev`: one for each state directory, shared by all who use it.
import { execFile } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { describeFailure, messageOf, PawlError } from '../operations/failure.ts';
import { fullDisk, tellsOfFullDisk } from '../operations/full-disk.ts';
import type { Config } from './config.ts';
import { checkDatabase, migrate, removeDatabase } from './dev-server/database.ts';
import { ANY_PORTS, HOST, type Listeners, listenOn, type Ports } from './dev-server/ports.ts';
import { type Launch, Processes, START_TIMEOUT_MS, temporalEnvironment } from './dev-server/processes.ts';
import { StateDir } from './dev-server/state-dir.ts';
import { isLocked, lock, tryLock, type Unlock } from './file-lock.ts';

export interface JoinOptions {
  /** Taken if the server has to be started and they are free. */
  readonly ports?: Ports;
  readonly onSpawn?: () => void;
  /** Told, once for each spell, of what keeps the server from working after the join. */
  readonly warn: (message: string) => void;
}

const DATABASE = 'temporal.db';
const SCRATCH = 'temporal.db.new';
/** Names the Temporal CLI that last finished a start on the database. */
const VERSION = 'temporal.version';

export class DevServer {
  readonly #state: StateDir;
  readonly #processes: Processes;
  readonly #temporalBin: string;
  readonly #options: JoinOptions;
  #joined?: Launch;
  #leaveUsers?: Unlock;
  #timer?: NodeJS.Timeout;
  #lastProblem = '';

  private constructor(config: Pick<Config, 'stateDir' | 'temporalBin'>, options: JoinOptions) {
    this.#state = new StateDir(config.stateDir);
    this.#processes = new Processes(this.#state, config.temporalBin);
    this.#temporalBin = config.temporalBin;
    this.#options = options;
  }

  /** Starts the server or joins it. */
  static async join(config: Pick<Config, 'stateDir' | 'temporalBin'>, options: JoinOptions): Promise<DevServer> {
    const server = new DevServer(config, options);
    await server.#alone(async () => {
      server.#joined = await server.#ensureRunning();
      server.#leaveUsers = tryLock(server.#state.path('users.lock'), 'shared');
    });
    server.#watch();
    return server;
  }

  get address(): string {
    return `${HOST}:${this.#joined?.port}`;
  }

  get uiUrl(): string {
    return `http://${HOST}:${this.#joined?.uiPort}`;
  }

  /** False if other users of this machine can reach the server. */
  get isIsolated(): boolean {
    return this.#joined?.isIsolated ?? false;
  }

  /** The last one out stops the server. */
  async leave(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#alone(async () => {
      this.#leaveUsers?.();
      this.#leaveUsers = undefined;
      if (!isLocked(this.#state.path('users.lock'))) await this.#processes.stop();
    });
  }

  #watch(): void {
    const look = async () => {
      const problem = await this.#revive().then(
        () => '',
        (error: unknown) => (error instanceof PawlError ? describeFailure(error.failure) : messageOf(error)),
      );
      if (!this.#leaveUsers) return;
      if (problem && problem !== this.#lastProblem) this.#options.warn(problem);
      this.#lastProblem = problem;
      this.#watch();
    };
    this.#timer = setTimeout(() => void look(), 1000).unref();
  }

  async #revive(): Promise<void> {
    if (this.#state.isFull()) throw fullDisk(this.#state.path());
    if (this.#joined && this.#processes.isAlive(this.#joined)) return;
    await this.#alone(async () => {
      if (!this.#leaveUsers) return;
      const launch = await this.#ensureRunning();
      // Our clients would take whoever has the old port for Temporal, or go on trusting one that others can reach.
      if (launch.port !== this.#joined?.port || (this.isIsolated && !launch.isIsolated)) {
        this.#options.warn(
          `the embedded Temporal server ended, and cannot be started as before at ${this.address}. Run the command again.`,
        );
        process.exit(1);
      }
      this.#joined = launch;
    });
  }

  /** Two servers on one SQLite file crash, so starting and stopping happen under a lock. */
  async #alone(work: () => Promise<unknown>): Promise<void> {
    const unlock = await lock(this.#state.path('start.lock'), 'exclusive', 3 * START_TIMEOUT_MS);
    if (!unlock) {
      throw new PawlError('CONFLICT', `another pawl process is stuck starting Temporal in ${this.#state.path()}`, {
        nextStep: 'End that process',
      });
    }
    try {
      await work();
    } catch (error) {
      throw tellsOfFullDisk(messageOf(error)) ? fullDisk(this.#state.path()) : error;
    } finally {
      unlock();
    }
  }

  async #ensureRunning(): Promise<Launch> {
    const recorded = this.#processes.recorded();
    // One that dies while we wait was only being stopped.
    if (recorded?.database === DATABASE && (await this.#processes.becomesReady(recorded))) return recorded;

    const isInUse = isLocked(this.#state.path('users.lock'));
    if (!recorded && isInUse && !this.#joined && this.#processes.temporalPid() !== undefined) {
      throw new PawlError(
        'CONFLICT',
        `an older pawl is using ${this.#state.path()}, with a Temporal that every user of this machine can reach`,
        {
          nextStep: 'End that pawl command or server, and try again; its operations can be resumed',
        },
      );
    }
    // On the same ports, so that clients and workers find it again by themselves.
    const known = this.#joined ?? (isInUse ? recorded : undefined);
    // Someone may take a port that Temporal has picked, so there is a second try.
    const launch = (await this.#start(known)) ?? (await this.#start(known));
    if (launch) return launch;

    const log = this.#state.read('temporal.log');
    if (this.#state.isFull() || tellsOfFullDisk(log)) throw fullDisk(this.#state.path());
    const said = log.trim().split('\n').at(-1)?.slice(-200) || 'it said nothing';
    throw new PawlError('UNREACHABLE', `the embedded Temporal server did not start: ${said}`, {
      nextStep: `See ${this.#state.path('temporal.log')}. If the Temporal CLI is missing, put it on PATH or in PAWL_TEMPORAL_BIN; in a checkout, "npm run setup" installs it`,
    });
  }

  async #start(known?: Ports): Promise<Launch | undefined> {
    const state = this.#state;
    await this.#processes.stop();
    const listeners = await (known ? listenAgain(known) : listenOn(this.#options.ports ?? ANY_PORTS));
    try {
      removeDatabase(state.path(SCRATCH));
      const version = this.#askVersion();
      checkDatabase(state.path(DATABASE), state.read(VERSION) !== '');
      if (state.isFull()) throw fullDisk(state.path());
      if (!existsSync(state.path(DATABASE))) rmSync(state.path(VERSION), { force: true });
      else if ((await version) !== state.read(VERSION) && !(await this.#migrate())) return undefined;

      const launch = await this.#launch(DATABASE, listeners);
      if (launch && (await version) !== state.read(VERSION)) state.write(VERSION, await version);
      return launch;
    } finally {
      listeners.close();
    }
  }

  /** False if the Temporal CLI does not start. */
  async #migrate(): Promise<boolean> {
    const [database, scratch] = [this.#state.path(DATABASE), this.#state.path(SCRATCH)];
    try {
      if (!(await this.#launch(SCRATCH, await listenOn(ANY_PORTS)))) return false;
      await this.#processes.stop();
      migrate(database, scratch);
      return true;
    } catch (error) {
      throw new PawlError('UNSUPPORTED', `cannot carry ${database} over to this Temporal CLI: ${messageOf(error)}`, {
        nextStep: 'The database is unchanged. Put the Temporal CLI that last used it in PAWL_TEMPORAL_BIN',
      });
    } finally {
      removeDatabase(scratch);
    }
  }

  async #launch(database: string, listeners: Listeners): Promise<Launch | undefined> {
    const launch = await this.#processes.start(database, listeners);
    this.#options.onSpawn?.();
    if (await this.#processes.becomesReady(launch)) return launch;
    await this.#processes.stop();
    return undefined;
  }

  /** If the CLI cannot be run, the start that follows says why. */
  #askVersion(): Promise<string> {
    const options = { env: temporalEnvironment(), timeout: START_TIMEOUT_MS };
    return promisify(execFile)(this.#temporalBin, ['--version'], options).then(
      ({ stdout }) => stdout,
      () => 'unknown',
    );
  }
}

/** A process that was killed frees its ports a moment after it is gone from view. */
async function listenAgain(known: Ports): Promise<Listeners> {
  for (let triesLeft = 50; ; triesLeft--, await sleep(20)) {
    const listeners = await listenOn(known);
    if (triesLeft === 0 || (listeners.ports.port === known.port && listeners.ports.uiPort === known.uiPort))
      return listeners;
    listeners.close();
  }
}
