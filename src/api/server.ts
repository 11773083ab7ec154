import { readFileSync } from 'node:fs';
import { fromBinary, type Message, toBinary } from '@bufbuild/protobuf';
import { FileDescriptorProtoSchema, FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import {
  type handleServerStreamingCall,
  type handleUnaryCall,
  logVerbosity,
  Metadata,
  Server,
  ServerCredentials,
  type StatusObject,
  setLogVerbosity,
  status,
} from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { HealthImplementation } from 'grpc-health-check';
import { serviceDefinition } from '../clients/grpc.ts';
import { FailureSchema, Operations, type WatchOperationRequest } from '../gen/pawl/v1/operations_pb.ts';
import { FAILURE_TRAILER, failureToWire, type OperationsApi, type UnaryName } from '../operation/api.ts';
import { describeFailure, FAILURES, failureOf, messageOf, PawlError } from '../operation/failure.ts';

export interface GrpcServer {
  readonly port: number;
  /** Breaks open watches, whose clients then move to another replica. */
  close(): Promise<void>;
}

export async function serve(api: OperationsApi, address: string): Promise<GrpcServer> {
  // The library would also print each failure itself, outside the JSON log.
  if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
  const server = new Server({ 'grpc.max_receive_message_length': 256 << 10 });
  const unary = Operations.methods.filter(({ methodKind }) => methodKind === 'unary');
  server.addService(serviceDefinition(Operations), {
    ...Object.fromEntries(unary.map(({ localName }) => [localName, unaryHandler(api[localName as UnaryName])])),
    watchOperation: watchHandler(api),
  });
  const health = new HealthImplementation({ '': 'SERVING', [Operations.typeName]: 'SERVING' });
  health.addToServer(server);
  reflection().addToServer(server);

  const port = await new Promise<number>((resolve, reject) => {
    server.bindAsync(address, ServerCredentials.createInsecure(), (error, bound) => {
      if (!error) return resolve(bound);
      const reason = /EADDRINUSE/.test(error.message) ? 'the address is in use' : messageOf(error);
      reject(
        new PawlError('CONFLICT', `cannot listen on ${address}: ${reason}`, {
          nextStep: 'Choose another --listen address',
        }),
      );
    });
  });
  return {
    port,
    async close() {
      for (const service of ['', Operations.typeName]) health.setStatus(service, 'NOT_SERVING');
      const impatience = setTimeout(() => server.forceShutdown(), 500);
      await new Promise((resolve) => server.tryShutdown(resolve));
      clearTimeout(impatience);
    },
  };
}

function unaryHandler(call: (request: never) => Promise<Message>): handleUnaryCall<never, Message> {
  return ({ request }, reply) => {
    call(request).then(
      (response) => reply(null, response),
      (error: unknown) => reply(toStatus(error)),
    );
  };
}

function watchHandler(api: OperationsApi): handleServerStreamingCall<WatchOperationRequest, Message> {
  return (call) => {
    const gone = new AbortController();
    call.on('cancelled', () => gone.abort());
    const relay = async () => {
      for await (const operation of api.watchOperation(call.request, gone.signal)) call.write(operation);
      call.end();
    };
    relay().catch((error: unknown) => call.emit('error', toStatus(error)));
  };
}

function toStatus(error: unknown): StatusObject {
  const failure = failureOf(error);
  const metadata = new Metadata();
  metadata.set(FAILURE_TRAILER, Buffer.from(toBinary(FailureSchema, failureToWire(failure))));
  return { code: status[FAILURES[failure.type].status], details: describeFailure(failure), metadata };
}

/**
 * The library's documented input, proto-loader's descriptors, breaks grpcurl on imports of well-known types. This
 * gives it buf's descriptors through a shape that it does not document, so its version is pinned and tested.
 */
function reflection(): ReflectionService {
  const set = fromBinary(FileDescriptorSetSchema, readFileSync(new URL('../../dist/api.binpb', import.meta.url)));
  const fileDescriptorProtos = set.file.map((file) => Buffer.from(toBinary(FileDescriptorProtoSchema, file)));
  return new ReflectionService({
    api: { format: 'Protocol Buffer 3 DescriptorProto', type: {}, fileDescriptorProtos },
  } as never);
}
