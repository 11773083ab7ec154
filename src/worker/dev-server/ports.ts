import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';

export const HOST = '127.0.0.1';

export interface Ports {
  readonly port: number;
  readonly uiPort: number;
}

export const ANY_PORTS: Ports = { port: 0, uiPort: 0 };

export interface Listeners {
  readonly ports: Ports;
  /** For a child process to inherit: that of `port`, then that of `uiPort`. */
  readonly fds: readonly number[];
  close(): void;
}

/** Listens on the `wanted` ports, or on others in place of those that are taken. */
export async function listenOn(wanted: Ports): Promise<Listeners> {
  const listen = async (port: number) => {
    const server = createServer((socket) => socket.destroy()).listen(port, HOST);
    await once(server, 'listening');
    return server;
  };
  const servers = await Promise.all([wanted.port, wanted.uiPort].map((port) => listen(port).catch(() => listen(0))));
  const [port = 0, uiPort = 0] = servers.map((server) => (server.address() as AddressInfo).port);
  return {
    ports: { port, uiPort },
    // Node listens on a descriptor that it is given, but has no public way to tell a server's.
    fds: servers.map((server) => (server as Server & { _handle: { fd: number } })._handle.fd),
    close: () => servers.forEach((server) => server.close()),
  };
}

export async function freePorts(): Promise<Ports> {
  const listeners = await listenOn(ANY_PORTS);
  listeners.close();
  return listeners.ports;
}
