import { setTimeout as sleep } from 'node:timers/promises';
import {
  Client,
  Connection,
  type ConnectionLike,
  isRetryableError,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';
import { tlsFaultIn } from '../clients/network-error.ts';
import { messageOf, PawlError } from '../operations/failure.ts';
import { SEARCH_ATTRIBUTES } from '../operations/protocol.ts';
import type { TemporalSecurity } from './temporal-security.ts';

export interface TemporalAddress {
  readonly address: string;
  readonly namespace: string;
  /** Read only when it is needed, so that a fault in it cannot stop an embedded command. */
  readonly security?: () => TemporalSecurity;
  /** How long it may be away, if pawl starts it again by itself. Calls are retried for that long. */
  readonly restartMs?: number;
}

export interface Temporal extends TemporalAddress {
  readonly client: Client;
  /** The namespace's UUID. */
  readonly installation: string;
  /** False for the state directory's own Temporal where other users of the machine can reach it. */
  readonly isIsolated?: boolean;
  close(): Promise<void>;
}

const KEYWORD = 2;
const RETRY_MS = 250;
const SEARCH_PATIENCE_MS = 30_000;
const [GRPC_NOT_FOUND, GRPC_PERMISSION_DENIED, GRPC_UNAUTHENTICATED] = [5, 7, 16];

/** For clients and workers alike. A gateway that checks an API key finds the namespace in a header. */
export function connectionOptions({ address, namespace, security }: TemporalAddress) {
  return { address, ...security?.(), metadata: { 'temporal-namespace': namespace } };
}

/** Connects, and registers pawl's search attributes if they are missing. */
export async function connectTemporal(where: TemporalAddress): Promise<Temporal> {
  const { address, namespace, restartMs } = where;
  const connection = Connection.lazy({
    ...connectionOptions(where),
    channelArgs: channelArgsFor(address),
    ...(restartMs && { interceptors: [retryFor(restartMs)] }),
  });
  try {
    const installation = await connection.withDeadline(Date.now() + (restartMs ?? 5000), () =>
      prepare(connection, where),
    );
    const client = new Client({ connection, namespace, workflow: { queryRejectCondition: 'NOT_OPEN' } });
    return { ...where, client, installation, close: () => connection.close() };
  } catch (error) {
    await connection.close();
    throw error;
  }
}

function retryFor(ms: number) {
  return makeGrpcRetryInterceptor({
    delayFunction: () => RETRY_MS,
    retryableDecider: (attempt, status) => attempt * RETRY_MS < ms && isRetryableError(status),
  });
}

async function prepare(connection: Connection, where: TemporalAddress): Promise<string> {
  const { namespace } = where;
  const { namespaceInfo } = await connection.workflowService
    .describeNamespace({ namespace })
    .catch(async () => Promise.reject(await whyNot(where)));

  const { operatorService } = connection;
  const findMissing = async () => {
    const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
    return Object.values(SEARCH_ATTRIBUTES).filter((name) => !(name in customAttributes));
  };
  try {
    const missing = await findMissing();
    if (missing.length > 0) {
      const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
      await operatorService.addSearchAttributes({ namespace, searchAttributes }).catch(async (error: unknown) => {
        // Another replica may have been quicker.
        if ((await findMissing()).length > 0) throw error;
      });
    }
  } catch (error) {
    // A hosted Temporal denies the operator service, also once an admin has registered them.
    if (!(await canSearch(connection, namespace)))
      throw new PawlError(
        'FORBIDDEN',
        `Temporal lacks pawl's search attributes, which lists and schedules need, and they cannot be registered: ${messageOf(error)}`,
        {
          nextStep: `Create these with the type Keyword: ${Object.values(SEARCH_ATTRIBUTES).join(', ')}`,
        },
      );
  }
  return namespaceInfo?.id ?? '';
}

/** A Temporal server knows new search attributes only after some seconds, and until then refuses a list or a start. */
export async function awaitSearchAttributes({ client, namespace }: Temporal): Promise<void> {
  const deadlineMs = Date.now() + SEARCH_PATIENCE_MS;
  while (!(await canSearch(client.connection, namespace)) && Date.now() < deadlineMs) await sleep(500);
}

function canSearch({ workflowService }: ConnectionLike, namespace: string): Promise<boolean> {
  const query = Object.values(SEARCH_ATTRIBUTES)
    .map((name) => `${name} = 'none'`)
    .join(' AND ');
  return workflowService.countWorkflowExecutions({ namespace, query }).then(
    () => true,
    () => false,
  );
}

/** Asks once more without retries, which hide the cause behind their deadline. */
async function whyNot(where: TemporalAddress): Promise<PawlError> {
  const { address, namespace } = where;
  const connection = Connection.lazy({
    ...connectionOptions(where),
    channelArgs: channelArgsFor(address),
    interceptors: [],
  });
  const error: unknown = await connection
    .withDeadline(Date.now() + 2000, () => connection.workflowService.describeNamespace({ namespace }))
    .catch((reason: unknown) => reason)
    .finally(() => connection.close());
  const { code = 0 } = error as { code?: number };
  if (code === GRPC_NOT_FOUND) {
    return new PawlError('NOT_FOUND', `Temporal at ${address} has no namespace ${namespace}`, {
      nextStep: 'Create it, or correct TEMPORAL_NAMESPACE',
    });
  }
  if (code === GRPC_PERMISSION_DENIED || code === GRPC_UNAUTHENTICATED) {
    return new PawlError('FORBIDDEN', `Temporal at ${address} refuses these credentials for namespace ${namespace}`, {
      nextStep: 'Check TEMPORAL_API_KEY, or the client certificate',
    });
  }
  const tlsFault = tlsFaultIn(messageOf(error));
  return tlsFault
    ? new PawlError('UNREACHABLE', `TLS to Temporal at ${address} fails: ${tlsFault}`, {
        nextStep: 'Check the TEMPORAL_TLS variables',
      })
    : new PawlError('UNREACHABLE', `Temporal at ${address} does not answer`, {
        nextStep:
          'Check TEMPORAL_ADDRESS and the TEMPORAL_TLS variables, or run "pawl server --dev", which brings its own',
      });
}

function channelArgsFor(address: string) {
  return {
    // gRPC would otherwise wait up to two minutes before it notices that Temporal is back.
    'grpc.max_reconnect_backoff_ms': 2000,
    ...(address.startsWith('127.') && { 'grpc.enable_http_proxy': 0 }),
  };
}
