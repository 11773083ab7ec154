import { Connection, metadataV12, produceV11, ResponseError } from '@platformatic/kafka';
import { sleep } from './wait.ts';

/** As in Kafka's Java producer. */
const RETRY_BACKOFF_MS = 100;
const DELIVERY_TIMEOUT_MS = 120_000;

/** One kept connection to each broker. A call that gets no answer closes it; one with error codes returns them. */
export function connectionsTo(kafka, requestTimeout) {
  const known = new Map();
  function open(pod) {
    const connection = new Connection('load', { connectTimeout: 1000, requestTimeout }).on('error', () => {});
    const entry = { connection, connected: connection.connect(kafka.host(pod), kafka.port) };
    known.set(pod, entry);
    return entry;
  }
  return {
    async ask(pod, api, ...args) {
      const entry = known.get(pod) ?? open(pod);
      try {
        await entry.connected;
        return await api.async(entry.connection, ...args);
      } catch (error) {
        if (error instanceof ResponseError) return error.response;
        entry.connection.socket?.destroy();
        if (known.get(pod) === entry) known.delete(pod);
        throw error;
      }
    },
    close: () => known.forEach(({ connection }) => connection.socket?.destroy()),
  };
}

/**
 * Writes with acks=all, one batch at a time for each partition. The library's Producer retries each record by
 * itself, so that a pause of some seconds becomes a storm of requests which outlasts it.
 */
export function createProducer(kafka, topic) {
  const [data, control] = [connectionsTo(kafka, 5000), connectionsTo(kafka, 1000)];
  const queues = new Map();
  let leaders;
  let refreshing;
  let closed = false;

  const readLeaders = () =>
    Promise.any(
      kafka.brokers.map(async (pod) => {
        const { topics } = await control.ask(pod, metadataV12.api, [topic], false, false);
        if (topics[0].partitions.length === 0) throw new Error(`${pod} does not know ${topic}`);
        return new Map(topics[0].partitions.map((each) => [each.partitionIndex, each.leaderId]));
      }),
    );

  async function sendBatch(partition, batch) {
    leaders ??= await (refreshing ??= readLeaders().finally(() => (refreshing = undefined)));
    const pod = kafka.podOf(leaders.get(partition));
    if (!pod) throw new Error('there is no leader');
    const records = batch.map(({ value }) => ({ topic, partition, value: Buffer.from(value) }));
    const { responses } = await data.ask(pod, produceV11.api, -1, 4000, records);
    const [{ errorCode }] = responses[0].partitionResponses;
    if (errorCode !== 0) throw new Error(`${pod} answers with error ${errorCode}`);
  }

  async function drain(partition, queue) {
    while (queue.length > 0) {
      const batch = [...queue];
      try {
        await sendBatch(partition, batch);
        for (const { resolve } of queue.splice(0, batch.length)) resolve();
      } catch (error) {
        while (queue.length > 0 && (closed || Date.now() - queue[0].atMs > DELIVERY_TIMEOUT_MS))
          queue.shift().reject(error);
        await sleep(RETRY_BACKOFF_MS);
        leaders = undefined;
      }
    }
    queues.delete(partition);
  }

  return {
    send: (partition, value) =>
      new Promise((resolve, reject) => {
        const record = { value, atMs: Date.now(), resolve, reject };
        if (queues.has(partition)) queues.get(partition).push(record);
        else void drain(partition, queues.set(partition, [record]).get(partition));
      }),
    /** Writes that fail from now on are not tried again. */
    close() {
      closed = true;
      for (const connections of [data, control]) connections.close();
    },
  };
}
