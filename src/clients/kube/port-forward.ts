import { type EventEmitter, once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type KubeConfig, PortForward } from '@kubernetes/client-node';

/** A loopback port that leads one connection to a pod. */
export interface Tunnel {
  readonly port: number;
  /** Whether the node found nothing listening on the pod's port. The connection then just closes. */
  wasRefused(): boolean;
  close(): void;
}

/** client-node's declarations refer to types of `ws` that it does not ship. */
type WebSocket = EventEmitter & { terminate(): void };

const OPEN_TIMEOUT_MS = 5000;

export async function openTunnel(
  config: KubeConfig,
  { namespace, pod, port }: { namespace: string; pod: string; port: number },
): Promise<Tunnel> {
  const [toPod, fromPod, errors] = [new PassThrough(), new PassThrough(), new PassThrough()];
  let refused = false;
  errors.on('data', (text: Buffer) => (refused ||= text.includes('connection refused')));
  const opening = new PortForward(config).portForward(
    namespace,
    pod,
    [port],
    fromPod,
    errors,
    toPod,
  ) as Promise<WebSocket>;
  const webSocket = await Promise.race([opening, sleep(OPEN_TIMEOUT_MS, undefined, { ref: false })]).catch(
    (error: unknown) => {
      // The WebSocket rejects with an event, which is no Error.
      throw new Error(error instanceof Object && 'message' in error ? String(error.message) : 'it was refused');
    },
  );
  if (!webSocket) {
    opening.then((late) => late.terminate()).catch(() => undefined);
    throw new Error('timed out');
  }

  let client: Socket | undefined;
  const close = () => {
    server.close();
    client?.destroy();
    toPod.destroy();
    webSocket.terminate();
  };
  const server = createServer((socket) => {
    server.close();
    client = socket.setNoDelay().on('error', close).on('close', close);
    fromPod.pipe(socket).pipe(toPod);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  webSocket.on('error', close).on('close', close);
  return { port: (server.address() as AddressInfo).port, wasRefused: () => refused, close };
}
