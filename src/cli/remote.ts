import { fromBinary, type Message } from '@bufbuild/protobuf';
import { Client, credentials, Metadata, type ServiceError, status } from '@grpc/grpc-js';
import { methodDefinition } from '../clients/grpc.ts';
import { tlsFaultIn } from '../clients/network-error.ts';
import { FailureSchema, type Operation, Operations } from '../gen/pawl/v1/operations_pb.ts';
import { FAILURE_TRAILER, failureFromWire, type OperationsApi } from '../operations/api.ts';
import { PawlError } from '../operations/failure.ts';

const CONNECT_TIMEOUT_MS = 5000;
const CALL_TIMEOUT_MS = 30_000;

export interface ConnectOptions {
  /** Implied by `ca` and by `token`. */
  readonly tls?: boolean;
  /** In PEM. By default the system's. */
  readonly ca?: string | Buffer;
  /** A Kubernetes token, or what gives the present one for each call. */
  readonly token?: string | (() => string);
}

export type PawlClient = OperationsApi & { close(): void };

/** The API of the pawl server at HOST:PORT. */
export function connect(address: string, { tls, ca, token }: ConnectOptions = {}): PawlClient {
  const metadata = () => {
    const headers = new Metadata();
    const text = (typeof token === 'function' ? token() : token)?.trim();
    // The library's own error would quote it.
    if (text && !/^[!-~]+$/.test(text))
      throw new PawlError('INVALID_REQUEST', 'the token is not one word of ASCII', { nextStep: 'Correct it' });
    if (text) headers.set('authorization', `Bearer ${text}`);
    return headers;
  };
  const security =
    tls || ca || token ? credentials.createSsl(ca ? Buffer.from(ca) : null) : credentials.createInsecure();
  const client = new Client(address, security, {
    'grpc.max_reconnect_backoff_ms': 2000,
    // Without pings, a watch on a server that froze or was cut off would wait for ever.
    'grpc.keepalive_time_ms': 10_000,
    'grpc.keepalive_timeout_ms': 10_000,
    'grpc.max_receive_message_length': 64 << 20,
    ...(/^(127\.|localhost:|\[::1\])/.test(address) && { 'grpc.enable_http_proxy': 0 }),
  });

  const unary = Operations.methods.map((method) => {
    const { path, requestSerialize, responseDeserialize } = methodDefinition(method);
    const call = (request: Message) =>
      new Promise((resolve, reject) => {
        const options = { deadline: Date.now() + CALL_TIMEOUT_MS };
        const pending = client.makeUnaryRequest(
          path,
          requestSerialize,
          responseDeserialize,
          request,
          metadata(),
          options,
          (error, response) => (error ? reject(toPawlError(error, address)) : resolve(response)),
        );
        // A refused connection fails the call by itself, but an address that swallows packets does not.
        client.waitForReady(Date.now() + CONNECT_TIMEOUT_MS, (error) => error && pending.cancel());
      });
    return [method.localName, call] as const;
  });

  return {
    ...(Object.fromEntries(unary) as unknown as OperationsApi),
    close: () => client.close(),
    async *watchOperation(request, signal) {
      const { path, requestSerialize, responseDeserialize } = methodDefinition(Operations.method.watchOperation);
      const stream = client.makeServerStreamRequest(
        path,
        requestSerialize,
        responseDeserialize,
        request as Message,
        metadata(),
      );
      const cancel = () => stream.on('error', () => undefined).cancel();
      signal.addEventListener('abort', cancel);
      try {
        if (!signal.aborted) yield* stream as AsyncIterable<Operation>;
      } catch (error) {
        if (!signal.aborted) throw toPawlError(error as ServiceError, address);
      } finally {
        signal.removeEventListener('abort', cancel);
        cancel();
      }
    },
  };
}

function toPawlError(error: ServiceError, address: string): PawlError {
  const [trailer] = error.metadata?.get(FAILURE_TRAILER) ?? [];
  if (trailer instanceof Buffer) {
    const { type, message, ...advice } = failureFromWire(fromBinary(FailureSchema, trailer));
    return new PawlError(type, message, advice);
  }
  const nextStep = 'Check --server or PAWL_SERVER, and that "pawl server" is running';
  if (error.code === status.UNIMPLEMENTED)
    return new PawlError('UNSUPPORTED', `${address} does not serve this call of ${Operations.typeName}`, { nextStep });
  if (error.code === status.RESOURCE_EXHAUSTED)
    return new PawlError('INVALID_REQUEST', `the server refuses the call: ${error.details}`, { nextStep: 'Send less' });
  const tlsFault = tlsFaultIn(error.details);
  if (tlsFault)
    return new PawlError('UNREACHABLE', `TLS to the pawl server at ${address} fails: ${tlsFault}`, {
      nextStep: "Name the server's CA in PAWL_SERVER_CA, and use a host name that its certificate has",
    });
  const reason = /ECONNREFUSED/.test(error.details)
    ? 'connection refused'
    : /Name resolution/.test(error.details)
      ? 'no such host'
      : 'no answer, as also when only one side uses TLS';
  return new PawlError('UNREACHABLE', `cannot reach the pawl server at ${address}: ${reason}`, {
    nextStep: `${nextStep}. With no server, "pawl ops" asks the Temporal at TEMPORAL_ADDRESS itself`,
  });
}
