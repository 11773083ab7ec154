import { Client, Connection } from '@temporalio/client';
import { messageOf, PawlError } from '../operation/failure.ts';
import { SEARCH_ATTRIBUTES } from '../operation/protocol.ts';

export interface TemporalAddress {
  readonly address: string;
  readonly namespace: string;
}

export interface Temporal extends TemporalAddress {
  readonly client: Client;
  /** The namespace's UUID. */
  readonly installation: string;
  close(): Promise<void>;
}

const KEYWORD = 2;

/** Connects, and registers pawl's search attributes if they are missing. */
export async function connectTemporal({ address, namespace }: TemporalAddress): Promise<Temporal> {
  const connection = Connection.lazy({
    address,
    channelArgs: {
      // gRPC would otherwise wait up to two minutes before it notices that Temporal is back.
      'grpc.max_reconnect_backoff_ms': 2000,
      ...(address.startsWith('127.') && { 'grpc.enable_http_proxy': 0 }),
    },
  });
  try {
    const installation = await connection.withDeadline(Date.now() + 5000, () =>
      prepare(connection, { address, namespace }),
    );
    const client = new Client({ connection, namespace, workflow: { queryRejectCondition: 'NOT_OPEN' } });
    return { address, namespace, client, installation, close: () => connection.close() };
  } catch (error) {
    await connection.close();
    throw error;
  }
}

async function prepare(connection: Connection, { address, namespace }: TemporalAddress): Promise<string> {
  const { namespaceInfo } = await connection.workflowService
    .describeNamespace({ namespace })
    .catch((error: unknown) => {
      if (/not found/i.test(messageOf(error))) {
        throw new PawlError('NOT_FOUND', `Temporal at ${address} has no namespace ${namespace}`, {
          nextStep: 'Create it, or correct TEMPORAL_NAMESPACE',
        });
      }
      throw new PawlError('UNREACHABLE', `Temporal at ${address} does not answer`, {
        nextStep: 'Set TEMPORAL_ADDRESS, or run "pawl server --dev", which brings its own',
      });
    });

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
    throw new PawlError('FORBIDDEN', `cannot register search attributes in Temporal: ${messageOf(error)}`, {
      nextStep: `Create these with the type Keyword: ${Object.values(SEARCH_ATTRIBUTES).join(', ')}`,
    });
  }
  return namespaceInfo?.id ?? '';
}
