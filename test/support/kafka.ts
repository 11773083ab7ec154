// A Kafka cluster in the lab, seen through connections of the tests' own.
import { readdirSync, readFileSync } from 'node:fs';
import {
  Connection,
  createTopicsV7,
  deleteTopicsV6,
  describeQuorumV1,
  metadataV12,
  ResponseError,
} from '@platformatic/kafka';
import { createNamespace } from './kube.ts';
import { later, until } from './wait.ts';

export const PODS = ['kafka-0', 'kafka-1', 'kafka-2'];
export const TOPIC = 'orders';
export const PARTITIONS = 12;
export const MIN_ISR = 2;

export const podOf = (nodeId) => `kafka-${nodeId - 100}`;

/** An edit for `createKafka`. A restarted broker may have to wait out its old session, which by default takes 9 s. */
export const quickSessions = (yaml) =>
  yaml.replace(
    /^( +)min.insync.replicas=2$/m,
    '$&\n$1broker.session.timeout.ms=4000\n$1broker.heartbeat.interval.ms=500',
  );

/** Three nodes and a topic with three replicas. Unless `keep` is set, they are removed after the test. */
export async function createKafka({ keep = false, edit = (yaml) => yaml } = {}) {
  const namespace = await createNamespace({ keep });
  await namespace.apply(edit(readFileSync(new URL('../lab/statefulset.yaml', import.meta.url), 'utf8')));
  const kafka = kafkaIn(namespace);
  await kafka.healthy();
  await kafka.createTopic(TOPIC, { partitions: PARTITIONS, replicas: 3 });
  return kafka;
}

function kafkaIn(namespace) {
  const kafka = {
    namespace,
    roll: ['kafka', 'roll', 'kafka', '-n', namespace.name],
    host: (pod) => `${pod}.kafka.${namespace.name}.svc.cluster.local`,

    /** One call on a new connection. The answer is returned also if it holds error codes. */
    async ask(pod, api, ...args) {
      const connection = new Connection('test', { connectTimeout: 1000, requestTimeout: 5000 }).on('error', () => {});
      try {
        await connection.connect(kafka.host(pod), 9092);
        return await api.async(connection, ...args);
      } catch (error) {
        if (error instanceof ResponseError) return error.response;
        throw error;
      } finally {
        connection.socket?.destroy();
      }
    },

    async partitions(pod = 'kafka-0') {
      return (await kafka.ask(pod, metadataV12.api, null, false, false)).topics.flatMap((topic) => topic.partitions);
    },

    async misplacedLeaders() {
      return (await kafka.partitions()).filter(({ leaderId, replicaNodes }) => leaderId !== replicaNodes[0]).length;
    },

    async activeController() {
      const { topics } = await kafka.ask('kafka-0', describeQuorumV1.api, [
        { topicName: '__cluster_metadata', partitions: [{ partitionIndex: 0 }] },
      ]);
      return podOf(topics[0].partitions[0].leaderId);
    },

    /** Waits until every pod is ready, and every broker sees three brokers and every replica in sync. */
    healthy: () =>
      until(
        'a healthy Kafka cluster',
        async () => {
          const pods = await namespace.list('pods');
          const ready = pods.filter(
            ({ metadata, status }) => !metadata.deletionTimestamp && status.containerStatuses?.[0].ready,
          );
          if (ready.length < PODS.length) return false;
          const views = await Promise.all(PODS.map((pod) => kafka.ask(pod, metadataV12.api, null, false, false)));
          const inSync = ({ isrNodes, replicaNodes }) => isrNodes.length === replicaNodes.length;
          return views.every(
            ({ brokers, topics }) =>
              brokers.length === PODS.length && topics.every((topic) => topic.partitions.every(inSync)),
          );
        },
        { intervalMs: 300, timeoutMs: 180_000 },
      ),

    async createTopic(name, { partitions = 1, replicas }) {
      const topic = { name, numPartitions: partitions, replicationFactor: replicas, assignments: [], configs: [] };
      const { topics } = await kafka.ask('kafka-0', createTopicsV7.api, [topic], 5000, false);
      if (topics[0].errorCode !== 0) throw new Error(`cannot create ${name}: ${topics[0].errorMessage}`);
      await until(`every broker to know ${name}`, () => allBrokers(kafka, (names) => names.includes(name)));
    },

    async deleteTopic(name) {
      await kafka.ask('kafka-0', deleteTopicsV6.api, [{ name }], 5000);
      await until(`every broker to forget ${name}`, () => allBrokers(kafka, (names) => !names.includes(name)));
    },

    /** Stops a broker's process as a hung disk or VM would: its port still accepts, and its pod stays ready. */
    freeze(pod) {
      const pid = brokerPid(namespace.name, pod);
      process.kill(pid, 'SIGSTOP');
      let frozen = true;
      const thaw = () => {
        if (frozen) process.kill(pid, 'SIGCONT');
        frozen = false;
      };
      later(thaw);
      return thaw;
    },
  };
  return kafka;
}

async function allBrokers(kafka, holds) {
  const views = await Promise.all(PODS.map((pod) => kafka.ask(pod, metadataV12.api, null, false, false)));
  return views.every(({ topics }) => holds(topics.map(({ name }) => name)));
}

function brokerPid(namespace, pod) {
  const read = (pid, file) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, 'utf8').split('\0');
    } catch {
      return [];
    }
  };
  const pid = readdirSync('/proc').find((entry) => {
    const env = /^\d+$/.test(entry) && read(entry, 'cmdline').includes('kafka.Kafka') ? read(entry, 'environ') : [];
    return env.includes(`POD_NAMESPACE=${namespace}`) && env.includes(`POD_NAME=${pod}`);
  });
  if (!pid) throw new Error(`${pod} has no Kafka process`);
  return Number(pid);
}
