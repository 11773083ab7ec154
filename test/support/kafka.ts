// A Kafka cluster in the lab, seen through connections of the tests' own.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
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

/** An edit for `createKafka`. A restarted broker may have to wait out its old session, which by default takes 9 s. */
export const quickSessions = (yaml) =>
  yaml.replace(
    /^( +)min.insync.replicas=2$/m,
    '$&\n$1broker.session.timeout.ms=6000\n$1broker.heartbeat.interval.ms=500',
  );

/** Three nodes and a topic with three replicas. Unless `keep` is set, they are removed after the test. */
export async function createKafka({ keep = false, edit = (yaml) => yaml } = {}) {
  const namespace = await createNamespace({ keep });
  await namespace.apply(edit(readFileSync(new URL('../lab/statefulset.yaml', import.meta.url), 'utf8')));
  return kafkaIn(namespace, { brokers: PODS, firstId: 100 }).started();
}

/** `brokers` have consecutive ids, and a plaintext listener on `port`. `size` counts the other pods too. */
export function kafkaIn(
  namespace,
  { name = 'kafka', service = 'kafka', brokers, firstId, port = 9092, size = brokers.length },
) {
  const viewsOfAll = () => Promise.all(brokers.map((pod) => kafka.ask(pod, metadataV12.api, null, false, false)));
  const allBrokers = async (holds) =>
    (await viewsOfAll()).every(({ topics }) => holds(topics.map((topic) => topic.name)));
  const kafka = {
    namespace,
    brokers,
    port,
    roll: ['kafka', 'roll', name, '-n', namespace.name],
    host: (pod) => `${pod}.${service}.${namespace.name}.svc.cluster.local`,
    podOf: (nodeId) => brokers[nodeId - firstId],

    async started() {
      await kafka.healthy();
      await kafka.createTopic(TOPIC, { partitions: PARTITIONS, replicas: 3 });
      return kafka;
    },

    /** One call on a new connection. The answer is returned also if it holds error codes. */
    async ask(pod, api, ...args) {
      const connection = new Connection('test', { connectTimeout: 1000, requestTimeout: 20_000 }).on('error', () => {});
      try {
        await connection.connect(kafka.host(pod), port);
        return await api.async(connection, ...args);
      } catch (error) {
        if (error instanceof ResponseError) return error.response;
        throw error;
      } finally {
        connection.socket?.destroy();
      }
    },

    async partitions(pod = brokers[0]) {
      return (await kafka.ask(pod, metadataV12.api, null, false, false)).topics.flatMap((topic) => topic.partitions);
    },

    async misplacedLeaders() {
      return (await kafka.partitions()).filter(({ leaderId, replicaNodes }) => leaderId !== replicaNodes[0]).length;
    },

    async activeController() {
      const { topics } = await kafka.ask(brokers[0], describeQuorumV1.api, [
        { topicName: '__cluster_metadata', partitions: [{ partitionIndex: 0 }] },
      ]);
      return kafka.podOf(topics[0].partitions[0].leaderId);
    },

    /** Waits until every pod is ready, and every broker sees all brokers and every replica in sync. */
    healthy: () =>
      until(
        'a healthy Kafka cluster',
        async () => {
          const pods = await namespace.list('pods');
          const ready = pods.filter(
            ({ metadata, status }) =>
              !metadata.deletionTimestamp && status.containerStatuses?.every((each) => each.ready),
          );
          if (ready.length < size) return false;
          const views = await viewsOfAll();
          const inSync = ({ isrNodes, replicaNodes }) => isrNodes.length === replicaNodes.length;
          return views.every(
            (view) =>
              view.brokers.length === brokers.length && view.topics.every((topic) => topic.partitions.every(inSync)),
          );
        },
        { intervalMs: 300, timeoutMs: 300_000 },
      ),

    async createTopic(name, { partitions = 1, replicas = -1, on }) {
      const assignments = on ? [{ partitionIndex: 0, brokerIds: on }] : [];
      const topic = {
        name,
        numPartitions: on ? -1 : partitions,
        replicationFactor: replicas,
        assignments,
        configs: [],
      };
      const { topics } = await kafka.ask(brokers[0], createTopicsV7.api, [topic], 20_000, false);
      if (topics[0].errorCode !== 0) throw new Error(`cannot create ${name}: ${topics[0].errorMessage}`);
      await until(`every broker to know ${name}`, () => allBrokers((names) => names.includes(name)));
    },

    async deleteTopic(name) {
      await kafka.ask(brokers[0], deleteTopicsV6.api, [{ name }], 20_000);
      await until(`every broker to forget ${name}`, () => allBrokers((names) => !names.includes(name)));
    },

    kill: (pod) => process.kill(brokerPid(namespace.name, pod), 'SIGKILL'),

    /** Stops a broker's process as a hung disk or VM would: its port still accepts, and its pod stays ready. */
    freeze(pod) {
      const pid = brokerPid(namespace.name, pod);
      process.kill(pid, 'SIGSTOP');
      let frozen = true;
      const thaw = () => {
        // It may have been replaced while it was frozen.
        if (frozen && existsSync(`/proc/${pid}`)) process.kill(pid, 'SIGCONT');
        frozen = false;
      };
      later(thaw);
      return thaw;
    },
  };
  return kafka;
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
    if (!/^\d+$/.test(entry) || !read(entry, 'cmdline').includes('kafka.Kafka')) return false;
    // The kubelet writes a pod's full name there.
    return read(entry, 'root/etc/hosts')[0]?.match(new RegExp(`\\s${pod}\\.[^.]+\\.${namespace}\\.`));
  });
  if (!pid) throw new Error(`${pod} has no Kafka process`);
  return Number(pid);
}
