import { GRACE_MS } from './deletions.ts';

/** Deletions that never pause must not hold one up for ever. */
const LONGEST_MS = 120_000;

/**
 * Holds back what a deleted KafkaTopic or KafkaUser asks for until a cluster's deletions have paused. kubectl deletes
 * the resources of a file one by one, and the Kafka, whose deletion keeps the data, may come last.
 */
export class Grace {
  readonly #lastMs = new Map<string, number>();
  readonly #sinceMs = new Map<string, ReadonlyMap<string, number>>();

  sawDeletion(key: string): void {
    this.#lastMs.set(key, performance.now());
  }

  /** `going` must be all of that noun in the cluster, since one that is left out begins its wait again. */
  due(key: string, noun: 'topic' | 'user', going: readonly string[]): Set<string> {
    const [own, nowMs] = [`${key} ${noun}`, performance.now()];
    const sinceMs = new Map(going.map((each) => [each, this.#sinceMs.get(own)?.get(each) ?? nowMs]));
    if (going.length > 0) this.#sinceMs.set(own, sinceMs);
    else this.#sinceMs.delete(own);
    const hasPaused = nowMs - (this.#lastMs.get(key) ?? -Infinity) >= GRACE_MS;
    if (hasPaused) this.#lastMs.delete(key);
    return new Set(
      [...sinceMs].flatMap(([each, ms]) => (nowMs - ms >= (hasPaused ? GRACE_MS : LONGEST_MS) ? each : [])),
    );
  }
}
