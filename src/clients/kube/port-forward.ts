import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { type Duplex, PassThrough } from 'node:stream';
import { type Dispatcher, WebSocket } from 'undici';
import { describeNetworkError } from '../network-error.ts';
import { KubeError, type RestClient, type Route } from './rest.ts';

/** A loopback port that leads one connection to a pod. */
export interface Tunnel {
  readonly port: number;
  /** Whether the node found nothing listening on the pod's port. The connection then just closes. */
  wasRefused(): boolean;
  close(): void;
}

const OPEN_TIMEOUT_MS = 5000;
/** Each message begins with its channel, and each channel with the two bytes of the port. */
const PROTOCOL = 'v4.channel.k8s.io';
const DATA_CHANNEL = 0;

export async function openTunnel(
  rest: RestClient,
  { namespace, pod, port }: { namespace: string; pod: string; port: number },
): Promise<Tunnel> {
  const fromPod = new PassThrough();
  const begun = new Set<number>();
  let refused = false;
  const receive = (message: Buffer) => {
    const [channel = DATA_CHANNEL] = message;
    const data = message.subarray(begun.has(channel) ? 1 : 3);
    begun.add(channel);
    if (channel === DATA_CHANNEL) fromPod.write(data);
    else refused ||= data.includes('connection refused');
  };
  const url = `${rest.server}/api/v1/namespaces/${namespace}/pods/${pod}/portforward?ports=${port}`;
  const { webSocket, terminate } = await rest.upgrade((route) => openWebSocket(url, route, receive));

  let client: Socket | undefined;
  const close = () => {
    server.close();
    client?.destroy();
    terminate();
  };
  const server = createServer((socket) => {
    server.close();
    client = socket.setNoDelay().on('error', close).on('close', close);
    fromPod.pipe(socket);
    socket.on('data', (data: Buffer) => webSocket.send(Buffer.concat([Buffer.of(DATA_CHANNEL), data])));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  webSocket.addEventListener('close', close);
  return { port: (server.address() as AddressInfo).port, wasRefused: () => refused, close };
}

/** A standard WebSocket can neither repeat a header, nor say why it failed, nor drop its connection; its dispatcher can. */
function openWebSocket(
  url: string,
  route: Route,
  receive: (message: Buffer) => void,
): Promise<{ webSocket: WebSocket; terminate: () => void }> {
  return new Promise((resolve, reject) => {
    let connection: Duplex | undefined;
    const terminate = () => {
      clearTimeout(timer);
      if (connection) connection.destroy();
      else webSocket.close();
    };
    const fail = (status: number, message: string) => {
      reject(new KubeError(status, message));
      queueMicrotask(terminate);
    };
    const timer = setTimeout(() => fail(0, 'timed out'), OPEN_TIMEOUT_MS);
    const observe = (handler: Dispatcher.DispatchHandler): Dispatcher.DispatchHandler => ({
      onRequestStart: (controller, context) => handler.onRequestStart?.(controller, context),
      onRequestUpgrade(controller, status, headers, socket) {
        connection = socket;
        handler.onRequestUpgrade?.(controller, status, headers, socket);
      },
      // The WebSocket is not shown a refusal, since it would try a 401 again by itself.
      onResponseStart: (_, status) => fail(status, `the Kubernetes API server answered with HTTP status ${status}`),
      onResponseError(controller, error) {
        fail(0, describeNetworkError(error));
        handler.onResponseError?.(controller, error);
      },
    });
    const dispatcher = route.dispatcher.compose(
      (dispatch) => (options, handler) =>
        dispatch(
          { ...options, headers: { ...(options.headers as Route['headers']), ...route.headers } },
          observe(handler),
        ),
    );

    const webSocket = new WebSocket(url, { protocols: PROTOCOL, dispatcher });
    webSocket.binaryType = 'arraybuffer';
    webSocket.addEventListener('message', ({ data }) => receive(Buffer.from(data as ArrayBuffer)));
    webSocket.addEventListener('error', () => fail(0, 'it was refused'));
    webSocket.addEventListener('open', () => {
      clearTimeout(timer);
      resolve({ webSocket, terminate });
    });
  });
}
