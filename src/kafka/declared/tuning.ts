// Where pawl's defaults differ from Kafka's. They are no part of a pod's revision, so a node takes them up whenever
// it next restarts.
import type { Options } from './options.ts';

/**
 * A follower that asks a new leader a moment too early backs off, and one that is waiting for other partitions adds
 * the new one only afterwards. A write with acks=all waits for both, which by Kafka's defaults is up to 1.5 s.
 */
export const TUNING: Options = { 'replica.fetch.backoff.ms': '100', 'replica.fetch.wait.max.ms': '100' };
