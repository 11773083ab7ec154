import {
  apiVersionsV3,
  describeClusterV1,
  describeConfigsV4,
  describeLogDirsV4,
  describeQuorumV1,
  describeQuorumV2,
  metadataV12,
  saslHandshakeV1,
} from '@platformatic/kafka';
import { Admin } from './admin.ts';
import type { Address, Follower, Identity, Metadata, Partition, Quorum, Setting } from './answers.ts';
import { electLeaders } from './elect-leaders.ts';
import { CLUSTER_AUTHORIZATION_FAILED, expectKafkaError, expectSuccess, KafkaError, NeedsTls } from './error.ts';
import { Offsets } from './offsets.ts';
import { describePartitions } from './partitions.ts';
import { Replicas } from './replicas.ts';
import { Topics } from './topics.ts';
import { Users } from './users.ts';
import { ANSWER_TIMEOUT_MS, type Wire, WORK_TIMEOUT_MS } from './wire.ts';

const API = { produce: 0, describeQuorum: 55, describeCluster: 60 };
const RESOURCE = { topic: 2, broker: 4 } as const;
const CONTROLLER_ENDPOINTS = 2;
const UNSUPPORTED_VERSION = 35;
const ELECTION_NOT_NEEDED = 84;
/** Kafka fails a request for over 10,000 as a whole, and its own balancing moves this many at a time. */
const ELECTIONS_PER_REQUEST = 1000;
const ANONYMOUS = 'a controller describes itself only once it has read a metadata version of 3.7 or later';
/** Introductions come before the evidence's clock starts. */
const INTRODUCTION_TIMEOUT_MS = 2000;
const OWN_SETTINGS = [
  'process.roles',
  'controller.quorum.fetch.timeout.ms',
  'controller.quorum.voters',
  'broker.rack',
  'log.dirs',
  'log.dir',
  'metadata.log.dir',
  'listeners',
  'advertised.listeners',
];

/** Shows that a process is alive without logging in: it answers this one request, or else asks for TLS. */
export async function probe(wire: Wire): Promise<void> {
  try {
    await wire.ask((connection) => apiVersionsV3.api.async(connection, 'pawl', '1'));
  } catch (error) {
    if (!(error instanceof NeedsTls)) throw error;
  }
}

/** The SASL mechanisms that a listener offers. Asking takes no login. */
export async function offeredMechanisms(wire: Wire, mechanism: string): Promise<string[]> {
  return (await wire.ask((connection) => saslHandshakeV1.api.async(connection, mechanism))).mechanisms ?? [];
}

/** The library's low-level calls, as its Admin class caches, hides internal topics and follows advertised addresses. */
export class NodeClient {
  readonly admin: Admin;
  readonly topics: Topics;
  readonly replicas: Replicas;
  readonly users: Users;
  readonly offsets: Offsets;
  readonly #wire: Wire;
  #quorumVersion = 1;
  #staticVoters: Address[] = [];

  constructor(wire: Wire) {
    this.admin = new Admin(wire);
    this.topics = new Topics(wire);
    this.replicas = new Replicas(wire);
    this.users = new Users(wire);
    this.offsets = new Offsets(wire);
    this.#wire = wire;
  }

  /** Must come first. A node describes the configuration only of its own id, which tells which one it is. */
  async identify(podName: string, port: number): Promise<Identity> {
    const { apiKeys } = await this.#wire.ask((c) => apiVersionsV3.api.async(c, 'pawl', '1'), INTRODUCTION_TIMEOUT_MS);
    const served = (key: number) => apiKeys.find(({ apiKey }) => apiKey === key);
    this.#quorumVersion = served(API.describeQuorum)?.maxVersion ?? -1;
    if (this.#quorumVersion < 0) throw new KafkaError('zookeeper', 'it does not run in KRaft mode');
    if (!served(API.produce) && (served(API.describeCluster)?.maxVersion ?? 0) < 1)
      throw new KafkaError('anonymous', ANONYMOUS);

    const { clusterId, nodes } = await this.#cluster(served(API.produce) !== undefined).catch((error: unknown) => {
      // Kafka answers the request above before a login, and hangs up on any other.
      const wantsLogin = expectKafkaError(error).problem === 'closed' && !this.#wire.security.sasl;
      throw wantsLogin ? new KafkaError('mismatch', 'it wants a SASL login, and none was given') : error;
    });
    const likely = [
      ...nodes.filter(({ host }) => host.split('.')[0] === podName).map(({ id }) => id),
      Number(/\d{1,9}$/.exec(podName)?.[0] ?? 0),
    ];
    const own =
      (await this.#ownSettings(likely, OWN_SETTINGS)) ??
      (await this.#ownSettings(
        nodes.map(({ id }) => id),
        OWN_SETTINGS,
      ));
    if (!own || !clusterId) throw new KafkaError('rejected', 'it has not registered with the controller yet');

    const [roles = '', fetchTimeout = '2000', voters = '', rack, logDirs, logDir = '', metadataDir, bound, advertised] =
      OWN_SETTINGS.map((key) => own.settings.find(({ name }) => name === key)?.value);
    const broker = roles.includes('broker');
    if (broker && !served(API.produce)) throw new KafkaError('refused', 'only its controller listener is there');
    this.#staticVoters = [...voters.matchAll(/(\d+)@([^,]+):\d+/g)].map(([, id, host = '']) => ({
      id: Number(id),
      host,
    }));
    const directories = (logDirs || logDir).split(',').flatMap((path) => path.trim() || []);
    return {
      clusterId,
      nodeId: own.nodeId,
      broker,
      controller: roles.includes('controller'),
      fetchTimeoutMs: Number(fetchTimeout),
      rack: rack || undefined,
      directories,
      metadataDirectory: metadataDir || directories[0],
      listener: listenersIn(bound).find((each) => each.port === port)?.name,
      listeners: listenersIn(advertised || bound).map(({ name }) => name),
      advertised: Object.fromEntries(listenersIn(advertised).map(({ name, address }) => [name, address])),
      validity: this.#wire.validity,
    };
  }

  /** Brokers only. The brokers that it knows to be registered and not fenced. */
  async brokers(): Promise<Address[]> {
    return (await this.#cluster(true, ANSWER_TIMEOUT_MS)).nodes;
  }

  /** Brokers only. Includes internal topics, but not those that the caller may not describe. */
  metadata(): Promise<Metadata> {
    return this.#wire.ask((c) => describePartitions.async(c), WORK_TIMEOUT_MS);
  }

  /** Brokers only. The topics that it has on disk, whether or not the caller may describe them. */
  async storedTopics(): Promise<string[]> {
    const { errorCode, results } = await this.#wire.ask((c) => describeLogDirsV4.api.async(c, null), WORK_TIMEOUT_MS);
    expectSuccess(errorCode, 'Describe');
    const topics = results.flatMap((directory) => directory.topics).filter(({ partitions }) => partitions.length > 0);
    return [...new Set(topics.map(({ name }) => name))];
  }

  /** Brokers only. The log directories that it has given up on, as after a disk's error. */
  async offlineDirectories(): Promise<string[]> {
    return (await this.replicas.directories([])).filter(({ isOffline }) => isOffline).map(({ path }) => path);
  }

  /** Brokers only. The effective `min.insync.replicas` of each topic that the broker can describe. */
  async minIsr(topics: readonly string[]): Promise<Map<string, number>> {
    const results = await this.#describe(RESOURCE.topic, topics, ['min.insync.replicas'], WORK_TIMEOUT_MS);
    return new Map(
      results.flatMap(({ errorCode, resourceName, configs: [config] }) =>
        errorCode === 0 && config?.value ? [[resourceName, Number(config.value)] as const] : [],
      ),
    );
  }

  async settings(nodeId: number): Promise<Setting[]> {
    return (await this.#ownSettings([nodeId], null))?.settings ?? [];
  }

  /** A broker forwards this to the quorum's leader. A controller that is not the leader gives undefined. */
  async quorum(): Promise<Quorum | undefined> {
    const request = [{ topicName: '__cluster_metadata', partitions: [{ partitionIndex: 0 }] }];
    const { api } = this.#quorumVersion >= 2 ? describeQuorumV2 : describeQuorumV1;
    const { errorCode, topics, nodes } = await this.#wire.ask((c) => api.async(c, request));
    const log = topics[0]?.partitions[0];
    if (errorCode === CLUSTER_AUTHORIZATION_FAILED) expectSuccess(errorCode, 'Describe');
    if (errorCode !== 0 || log?.errorCode !== 0 || log.leaderId < 0) return undefined;

    const follower = (replica: (typeof log.observers)[number]): Follower => ({
      id: replica.replicaId,
      directoryId: /[^0-]/.test(replica.replicaDirectoryId ?? '') ? replica.replicaDirectoryId : undefined,
      lastFetchMs: Number(replica.lastFetchTimestamp),
      lastCaughtUpMs: Number(replica.lastCaughtUpTimestamp),
    });
    const listed = nodes.flatMap(({ nodeId: id, listeners }) => listeners.map(({ host }) => ({ id, host })));
    return {
      leader: log.leaderId,
      epoch: log.leaderEpoch,
      voters: log.currentVoters.map(follower),
      observers: log.observers.map(follower),
      addresses: [...listed, ...this.#staticVoters],
    };
  }

  /** Brokers only. Throws if any of the partitions does not get its preferred leader. */
  async electPreferred(partitions: readonly Pick<Partition, 'topic' | 'index'>[]): Promise<void> {
    const codes: number[] = [];
    for (let start = 0; start < partitions.length; start += ELECTIONS_PER_REQUEST) {
      const byTopic = Map.groupBy(partitions.slice(start, start + ELECTIONS_PER_REQUEST), ({ topic }) => topic);
      const topics = [...byTopic].map(([topic, members]) => ({ topic, partitions: members.map(({ index }) => index) }));
      codes.push(...(await this.#wire.ask((c) => electLeaders.async(c, topics, WORK_TIMEOUT_MS), WORK_TIMEOUT_MS)));
    }
    expectSuccess(codes.find((code) => code !== 0 && code !== ELECTION_NOT_NEEDED) ?? 0, 'Alter');
  }

  async #cluster(
    isBroker: boolean,
    timeoutMs = INTRODUCTION_TIMEOUT_MS,
  ): Promise<{ clusterId: string; nodes: Address[] }> {
    if (isBroker) {
      const { clusterId, brokers } = await this.#wire.ask((c) => metadataV12.api.async(c, [], false, false), timeoutMs);
      return { clusterId: clusterId ?? '', nodes: brokers.map(({ nodeId: id, host }) => ({ id, host })) };
    }
    const { errorCode, clusterId, brokers } = await this.#wire.ask(
      (c) => describeClusterV1.api.async(c, false, CONTROLLER_ENDPOINTS),
      timeoutMs,
    );
    if (errorCode === UNSUPPORTED_VERSION) throw new KafkaError('anonymous', ANONYMOUS);
    // Controllers, unlike brokers, want the right to alter for this.
    expectSuccess(errorCode, 'Alter');
    return { clusterId, nodes: brokers.map(({ brokerId: id, host }) => ({ id, host })) };
  }

  /** Undefined if none of `ids` is the node's own. */
  async #ownSettings(
    ids: readonly number[],
    keys: string[] | null,
  ): Promise<{ nodeId: number; settings: Setting[] } | undefined> {
    const results = await this.#describe(RESOURCE.broker, [...new Set(ids)].map(String), keys, INTRODUCTION_TIMEOUT_MS);
    if (results[0]?.errorCode === CLUSTER_AUTHORIZATION_FAILED) expectSuccess(results[0].errorCode, 'DescribeConfigs');
    const own = results.find(({ errorCode }) => errorCode === 0);
    const settings = own?.configs.map(({ name, value, readOnly }) => ({ name, value: value ?? undefined, readOnly }));
    return own && settings && { nodeId: Number(own.resourceName), settings };
  }

  async #describe(
    resourceType: 2 | 4,
    names: readonly string[],
    configurationKeys: string[] | null,
    timeoutMs: number,
  ) {
    if (names.length === 0) return [];
    const resources = names.map((resourceName) => ({ resourceType, resourceName, configurationKeys }));
    return (await this.#wire.ask((c) => describeConfigsV4.api.async(c, resources, false, false), timeoutMs)).results;
  }
}

function listenersIn(text = ''): { name: string; address: string; port: number }[] {
  return [...text.matchAll(/([^\s,]+):\/\/([^,]*:(\d+))/g)].map(([, name = '', address = '', port]) => ({
    name: name.toUpperCase(),
    address,
    port: Number(port),
  }));
}
