import { fromBinary, type Message } from '@bufbuild/protobuf';
import { Client, credentials, Metadata, type ServiceError, status } from '@grpc/grpc-js';
import { methodDefinition } from '../clients/grpc.ts';
import { FailureSchema, type Operation, Operations } from '../gen/pawl/v1/operations_pb.ts';
import { FAILURE_TRAILER, failureFromWire, type OperationsApi } from '../operation/api.ts';
import { PawlError } from '../operation/failure.ts';

const CONNECT_TIMEOUT_MS = 5000;
const CALL_TIMEOUT_MS = 30_000;

/** The API of a pawl server. */
export function connect(address: string): OperationsApi {
  const client = new Client(address, credentials.createInsecure(), {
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
          new Metadata(),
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
    async *watchOperation(request, signal) {
      const { path, requestSerialize, responseDeserialize } = methodDefinition(Operations.method.watchOperation);
      const stream = client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, request as Message);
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
  const reason = /ECONNREFUSED/.test(error.details)
    ? 'connection refused'
    : /Name resolution/.test(error.details)
      ? 'no such host'
      : 'no answer';
  return new PawlError('UNREACHABLE', `cannot reach the pawl server at ${address}: ${reason}`, {
    nextStep: `${nextStep}. With no server, "pawl ops" asks the Temporal at TEMPORAL_ADDRESS itself`,
  });
}
