import { randomUUID } from 'node:crypto';
import { metadataV12 } from '@platformatic/kafka';
import { MIN_ISR, PARTITIONS, TOPIC } from './kafka.ts';
import { connectionsTo, createProducer } from './producer.ts';
import { readAll } from './records.ts';
import { later, sleep } from './wait.ts';

const WRITE_EVERY_MS = 20;
const SAMPLE_EVERY_MS = 200;

export const NO_HARM = { lostWrites: 0, failedWrites: 0, errors: [], samplesUnderMinIsr: 0 };

/** Writes 50 records a second with acks=all, and samples every broker's view of the ISR, until `stop`. */
export function startLoad(kafka, { single = [] } = {}) {
  const producer = createProducer(kafka, TOPIC);
  const run = randomUUID();
  const acknowledged = new Set();
  const pending = new Set();
  const measured = { samples: 0, samplesUnderMinIsr: 0, slowestWriteMs: 0, failedWrites: 0 };
  let count = 0;
  const errors = new Set();

  async function write(number) {
    const value = `${run} ${number}`;
    const started = Date.now();
    try {
      await producer.send(number % PARTITIONS, value);
      acknowledged.add(value);
      measured.slowestWriteMs = Math.max(measured.slowestWriteMs, Date.now() - started);
    } catch (error) {
      measured.failedWrites++;
      errors.add(error.message);
    }
  }

  const samplers = connectionsTo(kafka, 2000);
  const partitionsAt = (pod) =>
    samplers.ask(pod, metadataV12.api, null, false, false).then(
      ({ topics }) => topics.flatMap(({ name, partitions }) => partitions.map((each) => ({ ...each, topic: name }))),
      () => [],
    );

  const asking = new Set();
  async function sample(pod) {
    if (asking.has(pod)) return;
    asking.add(pod);
    const partitions = await partitionsAt(pod);
    asking.delete(pod);
    if (partitions.length > 0) measured.samples++;
    // A test may have topics of one replica beside the load's.
    if (partitions.some(({ topic, isrNodes }) => isrNodes.length < MIN_ISR && !single.includes(topic)))
      measured.samplesUnderMinIsr++;
  }

  const track = (work) => pending.add(work) && work.finally(() => pending.delete(work));
  const timers = [
    setInterval(() => void track(write(count++)), WRITE_EVERY_MS),
    setInterval(() => kafka.brokers.forEach((pod) => void track(sample(pod))), SAMPLE_EVERY_MS),
  ];
  const halt = async () => {
    timers.forEach(clearInterval);
    await Promise.all(pending);
    samplers.close();
    producer.close();
  };
  later(() => {
    producer.close();
    return halt();
  });

  return {
    /** Leaves the writes of the first seconds, which wait for connections and a cold JVM, out of `slowestWriteMs`. */
    async warmUp(ms) {
      await sleep(ms);
      await Promise.all(pending);
      measured.slowestWriteMs = 0;
    },

    /** Reads the topic back, and reports. */
    async stop() {
      await halt();
      const stored = await readAll(kafka, TOPIC);
      const lostWrites = [...acknowledged].filter((value) => !stored.has(value)).length;
      return { ...measured, acknowledgedWrites: acknowledged.size, lostWrites, errors: [...errors] };
    },
  };
}
