import {
  apiVersionsV3,
  Connection,
  describeClusterV1,
  describeConfigsV4,
  describeQuorumV1,
  listPartitionReassignmentsV0,
  metadataV12,
  protocolErrorsCodesById,
  ResponseError,
} from '@platformatic/kafka';
import { describeNetworkError } from '../network-error.ts';
import type { Identity, Metadata, Partition, Quorum } from './answers.ts';
import { electLeaders } from './elect-leaders.ts';
import { KafkaError } from './error.ts';

export { KafkaError };

/** A healthy node answers in milliseconds, and evidence is worthless after two seconds. */
const ANSWER_TIMEOUT_MS = 1000;
const ELECTION_TIMEOUT_MS = 10_000;
const API = { produce: 0, describeQuorum: 55 };
const RESOURCE = { topic: 2, broker: 4 } as const;
const CONTROLLER_ENDPOINTS = 2;
const ELECTION_NOT_NEEDED = 84;

/**
 * One connection to one Kafka process, on the library's low-level calls: its Admin class caches, hides internal
 * topics and follows advertised addresses. After any failure but `rejected` the connection is closed.
 */
export class NodeClient {
  readonly #connection = new Connection('pawl', {
    connectTimeout: ANSWER_TIMEOUT_MS,
    requestTimeout: 2 * ELECTION_TIMEOUT_MS,
  });

  static async connect(host: string, port: number): Promise<NodeClient> {
    const client = new NodeClient();
    // Requests report their own failures; an error event with no listener would end the process.
    client.#connection.on('error', () => undefined);
    try {
      await client.#connection.connect(host, port);
    } catch (error) {
      const reason = describeNetworkError(error);
      throw reason === 'connection refused'
        ? new KafkaError('refused', reason)
        : new KafkaError('no-route', 'no route to the pod');
    }
    return client;
  }

  get isOpen(): boolean {
    return this.#connection.isConnected() && !this.#connection.socket.destroyed;
  }

  close(): void {
    this.#connection.socket.destroy();
  }

  /** A node describes the configuration only of its own id, which tells which one it is. `guess` is tried too. */
  async identify(guess: number): Promise<Identity> {
    const { apiKeys } = await this.#ask(() => apiVersionsV3.api.async(this.#connection, 'pawl', '1'));
    const serves = (key: number) => apiKeys.some(({ apiKey }) => apiKey === key);
    if (!serves(API.describeQuorum)) throw new KafkaError('zookeeper', 'it does not run in KRaft mode');

    const { clusterId, ids } = serves(API.produce) ? await this.#brokerIds() : await this.#controllerIds();
    const configurationKeys = ['process.roles', 'controller.quorum.fetch.timeout.ms'];
    const resources = [...new Set([guess, ...ids])].map((id) => ({
      resourceType: RESOURCE.broker,
      resourceName: String(id),
      configurationKeys,
    }));
    const { results } = await this.#ask(() => describeConfigsV4.api.async(this.#connection, resources, false, false));
    const own = results.find(({ errorCode }) => errorCode === 0);
    if (!own || !clusterId) {
      throw new KafkaError('rejected', `it does not say which node it is (${errorName(results[0]?.errorCode ?? -1)})`);
    }
    const [roles = '', fetchTimeout = '2000'] = configurationKeys.map(
      (key) => own.configs.find(({ name }) => name === key)?.value ?? undefined,
    );
    const broker = roles.includes('broker');
    if (broker && !serves(API.produce)) throw new KafkaError('rejected', 'this is its controller listener');
    const controller = roles.includes('controller');
    return { clusterId, nodeId: Number(own.resourceName), broker, controller, fetchTimeoutMs: Number(fetchTimeout) };
  }

  /** Brokers only. Includes internal topics. */
  async metadata(): Promise<Metadata> {
    const { brokers, topics } = await this.#ask(() => metadataV12.api.async(this.#connection, null, false, false));
    return {
      brokers: brokers.map(({ nodeId }) => nodeId),
      unreadableTopics: topics.filter(({ errorCode }) => errorCode !== 0).map(({ name, topicId }) => name ?? topicId),
      partitions: topics.flatMap(({ name, topicId, partitions }) =>
        partitions.map((partition) => ({
          topic: name ?? topicId,
          index: partition.partitionIndex,
          leader: partition.leaderId,
          replicas: partition.replicaNodes,
          isr: partition.isrNodes,
        })),
      ),
    };
  }

  /** Brokers only. The effective `min.insync.replicas` of each topic that the broker can describe. */
  async minIsr(topics: readonly string[]): Promise<Map<string, number>> {
    if (topics.length === 0) return new Map();
    const resources = topics.map((resourceName) => ({
      resourceType: RESOURCE.topic,
      resourceName,
      configurationKeys: ['min.insync.replicas'],
    }));
    const { results } = await this.#ask(() => describeConfigsV4.api.async(this.#connection, resources, false, false));
    return new Map(
      results.flatMap(({ errorCode, resourceName, configs: [config] }) =>
        errorCode === 0 && config?.value ? [[resourceName, Number(config.value)] as const] : [],
      ),
    );
  }

  /** A broker forwards this to the quorum's leader. A controller that is not the leader gives undefined. */
  async quorum(): Promise<Quorum | undefined> {
    const request = [{ topicName: '__cluster_metadata', partitions: [{ partitionIndex: 0 }] }];
    const { errorCode, topics } = await this.#ask(() => describeQuorumV1.api.async(this.#connection, request));
    const log = topics[0]?.partitions[0];
    if (errorCode !== 0 || log?.errorCode !== 0 || log.leaderId < 0) return undefined;
    const voters = log.currentVoters.map((voter) => ({
      id: voter.replicaId,
      lastCaughtUpMs: Number(voter.lastCaughtUpTimestamp),
    }));
    return { leader: log.leaderId, epoch: log.leaderEpoch, voters };
  }

  /** Brokers only. The topics that have a reassignment running. */
  async reassigningTopics(): Promise<string[]> {
    const { errorCode, topics } = await this.#ask(() =>
      listPartitionReassignmentsV0.api.async(this.#connection, ANSWER_TIMEOUT_MS, null),
    );
    if (errorCode !== 0) throw new KafkaError('rejected', errorName(errorCode));
    return topics.map(({ name }) => name);
  }

  /** Brokers only. Throws if any of the partitions does not get its preferred leader. */
  async electPreferred(partitions: readonly Partition[]): Promise<void> {
    const topics = [...Map.groupBy(partitions, ({ topic }) => topic)].map(([topic, members]) => ({
      topic,
      partitions: members.map(({ index }) => index),
    }));
    const codes = await this.#ask(
      () => electLeaders.async(this.#connection, topics, ELECTION_TIMEOUT_MS),
      ELECTION_TIMEOUT_MS,
    );
    const failed = codes.find((code) => code !== 0 && code !== ELECTION_NOT_NEEDED);
    if (failed !== undefined) throw new KafkaError('rejected', errorName(failed));
  }

  async #brokerIds(): Promise<{ clusterId: string; ids: number[] }> {
    const { clusterId, brokers } = await this.#ask(() => metadataV12.api.async(this.#connection, [], false, false));
    return { clusterId: clusterId ?? '', ids: brokers.map(({ nodeId }) => nodeId) };
  }

  async #controllerIds(): Promise<{ clusterId: string; ids: number[] }> {
    const { clusterId, brokers } = await this.#ask(() =>
      describeClusterV1.api.async(this.#connection, false, CONTROLLER_ENDPOINTS),
    );
    return { clusterId, ids: brokers.map(({ brokerId }) => brokerId) };
  }

  /** Returns the answer also when it holds error codes, for which the library throws. Callers must check them. */
  async #ask<T>(call: () => Promise<T>, timeoutMs = ANSWER_TIMEOUT_MS): Promise<T> {
    const { promise: silence, reject } = Promise.withResolvers<never>();
    const timer = setTimeout(() => reject(new KafkaError('silent', 'it does not answer')), timeoutMs);
    try {
      return await Promise.race([call(), silence]);
    } catch (error) {
      if (error instanceof ResponseError) return error.response as T;
      this.close();
      throw error instanceof KafkaError ? error : new KafkaError('closed', 'it closed the connection');
    } finally {
      clearTimeout(timer);
    }
  }
}

function errorName(code: number): string {
  return protocolErrorsCodesById[code] ?? `error ${code}`;
}
