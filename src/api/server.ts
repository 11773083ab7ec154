import { readFileSync } from 'node:fs';
import { fromBinary, type Message, toBinary } from '@bufbuild/protobuf';
import { FileDescriptorProtoSchema, FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import {
  type handleServerStreamingCall,
  type handleUnaryCall,
  logVerbosity,
  Server,
  type ServerUnaryCall,
  setLogVerbosity,
} from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { HealthImplementation } from 'grpc-health-check';
import type { Logger } from 'pino';
import { serviceDefinition } from '../clients/grpc.ts';
import { isOwnPeer } from '../clients/local-peer.ts';
import { Operations, type WatchOperationRequest } from '../gen/pawl/v1/operations_pb.ts';
import type { OperationsApi, UnaryName } from '../operations/api.ts';
import { failureOf, messageOf, PawlError } from '../operations/failure.ts';
import type { ReplicaOptions } from '../operations/host.ts';
import type { Audit } from './audit.ts';
import type { Bearer } from './caller.ts';
import { credentialsOf } from './certificate.ts';
import { expectFitting, MAX_DOCUMENTS_BYTES, withSizeLimits } from './message-size.ts';
import { createRateLimit } from './rate-limit.ts';
import { toStatus } from './status.ts';

export interface GrpcServer {
  readonly port: number;
  /** Breaks open watches, whose clients then move to another replica. */
  close(): Promise<void>;
}

type Call = Pick<ServerUnaryCall<object, unknown>, 'metadata' | 'getPeer' | 'request'>;
type Handle = <Response extends object | undefined>(
  name: string,
  call: Call,
  use: (api: OperationsApi) => Promise<Response>,
) => Promise<Response>;

/** `apiFor` gives the API as the bearer of a token may use it. Health and reflection are open to all. */
export async function serve(
  apiFor: (bearer: Bearer) => OperationsApi,
  address: string,
  {
    audit,
    log,
    auth,
    insecure,
    ...tls
  }: Pick<ReplicaOptions, 'auth' | 'insecure' | 'tlsCert' | 'tlsKey'> & { audit?: Audit; log?: Logger } = {},
): Promise<GrpcServer> {
  const credentials = credentialsOf(tls, log);
  const limit = createRateLimit({ auth });
  const handle: Handle = async (name, call, use) => {
    const bearer: Bearer = { token: /^Bearer +(\S+)$/i.exec(String(call.metadata.get('authorization')[0] ?? ''))?.[1] };
    const known = { name, peer: call.getPeer(), request: call.request };
    try {
      // This comes first, or another user would spend the rate limit of the address that both have.
      if (!auth && !insecure && !(await isOwnPeer(known.peer, port))) throw notTheOwner();
      expectFitting(call.request);
      const counts = name === 'watchOperation' ? 'watches' : 'calls';
      const response = await limit({ peer: known.peer, bearer, counts }, () => use(apiFor(bearer)));
      audit?.({ ...known, user: bearer.user, response });
      return response;
    } catch (error) {
      audit?.({ ...known, user: bearer.user, failure: failureOf(error) });
      throw error;
    }
  };
  // The library would also print each failure itself, outside the JSON log.
  if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
  const server = new Server({ 'grpc.max_receive_message_length': MAX_DOCUMENTS_BYTES });
  const unary = Operations.methods.filter(({ methodKind }) => methodKind === 'unary');
  server.addService(withSizeLimits(serviceDefinition(Operations)), {
    ...Object.fromEntries(unary.map(({ localName }) => [localName, unaryHandler(handle, localName as UnaryName)])),
    watchOperation: watchHandler(handle),
  });
  const health = new HealthImplementation({ '': 'SERVING', [Operations.typeName]: 'SERVING' });
  health.addToServer(server);
  reflection().addToServer(server);

  const port: number = await new Promise<number>((resolve, reject) => {
    server.bindAsync(address, credentials, (error, bound) => {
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

function notTheOwner(): PawlError {
  return new PawlError('FORBIDDEN', 'this server takes calls only from the user who started it', {
    nextStep: 'Call it as that user, or have it started with --auth',
  });
}

function unaryHandler(handle: Handle, name: UnaryName): handleUnaryCall<never, Message> {
  return (call, reply) => {
    handle(name, call, (api) => (api[name] as (request: never) => Promise<Message>)(call.request)).then(
      (response) => reply(null, response),
      (error: unknown) => reply(toStatus(error)),
    );
  };
}

function watchHandler(handle: Handle): handleServerStreamingCall<WatchOperationRequest, Message> {
  return (call) => {
    const gone = new AbortController();
    call.on('cancelled', () => gone.abort());
    const relay = async (api: OperationsApi): Promise<undefined> => {
      for await (const operation of api.watchOperation(call.request, gone.signal)) call.write(operation);
      call.end();
    };
    handle('watchOperation', call, relay).catch((error: unknown) => call.emit('error', toStatus(error)));
  };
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
