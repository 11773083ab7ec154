// The process that runs Temporal, forwards its owner's connections to it, and ends it when nobody needs it.
// It leads a process group, and must import little, as every cold start waits for it.
import { spawn } from 'node:child_process';
import { readSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { isOwnPeer } from '../../clients/local-peer.ts';
import { isLocked, tryLock } from '../file-lock.ts';
import { HOST, type Ports } from './ports.ts';

export interface Settings {
  /** The owner, as known outside the user namespace. */
  readonly uid?: number;
  /** Those on which Temporal listens. */
  readonly inner: Ports;
  readonly listenerFds: readonly number[];
  /** The socket tables of the network namespace in which the listeners were opened. */
  readonly tableFds: readonly number[];
  readonly pidFile: string;
  readonly startLock: string;
  readonly usersLock: string;
}

const IDLE_MS = 3000;
/** The subshell reads a pipe that closes with this process, however that ends, and then kills the process group. */
const WATCHED = '(read -r _ <&3; kill -s KILL 0) & echo $$ >"$0" && exec "$@" 3<&-';

const [json = '', ...command] = process.argv.slice(2);
const { uid, inner, listenerFds, tableFds, pidFile, startLock, usersLock } = JSON.parse(json) as Settings;
let hasServed = false;
let grpcConnections = 0;
let neededAtMs = performance.now();

process.umask(0o077);
// Once clients know the ports, these stay bound until pawl starts Temporal again, so that no other user can take them.
spawn('/bin/sh', ['-c', WATCHED, pidFile, ...command], { stdio: ['ignore', 'inherit', 'inherit', 'pipe'] }).on(
  'exit',
  () => hasServed || end(),
);
forward(listenerFds[0], inner.port);
forward(listenerFds[1], inner.uiPort);
setInterval(endIfIdle, 500);

function forward(fd: number | undefined, port: number): void {
  createServer({ pauseOnConnect: true, noDelay: true }, (client) => {
    const peer = `${client.remoteAddress}:${client.remotePort}`;
    client.on('error', () => undefined);
    isOwnPeer(peer, client.localPort ?? 0, { uid, readTables }).then(
      (isOwn) => (isOwn && !client.destroyed ? relay(client, port) : client.destroy()),
      () => client.destroy(),
    );
  })
    .on('error', (error) => console.error(error.message))
    .listen({ fd });
}

function relay(client: Socket, port: number): void {
  // A browser that is left open must not keep Temporal running.
  const weight = port === inner.port ? 1 : 0;
  const upstream = connect({ host: HOST, port, noDelay: true }, () => {
    hasServed = true;
  });
  grpcConnections += weight;
  upstream.on('error', () => client.destroy());
  client.on('close', () => {
    grpcConnections -= weight;
    upstream.destroy();
  });
  client.pipe(upstream).pipe(client);
}

/** Synchronous, since readers that took turns on one descriptor would make the kernel start over for each piece. */
function readTables(): string {
  const buffer = Buffer.allocUnsafe(65_536);
  const readAll = (fd: number) => {
    for (let text = ''; ; ) {
      const length = readSync(fd, buffer, 0, buffer.length, text.length);
      if (length === 0) return text;
      text += buffer.toString('latin1', 0, length);
    }
  };
  return tableFds.map(readAll).join('');
}

/** Users join under the start lock, so none can come between the look and the end. */
function endIfIdle(): void {
  try {
    const unlock = grpcConnections === 0 && tryLock(startLock, 'exclusive');
    if (!unlock || isLocked(usersLock)) neededAtMs = performance.now();
    else if (performance.now() - neededAtMs >= IDLE_MS) end();
    if (unlock) unlock();
  } catch {
    // The state directory is gone.
    end();
  }
}

function end(): void {
  process.kill(0, 'SIGKILL');
}
