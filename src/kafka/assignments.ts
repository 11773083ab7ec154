// The partitions as all witnesses see them together. A broker that has just thawed still reports the ISR of before.
import { answersIn, type Policy, perSnapshot, type Snapshot } from './snapshot.ts';

export interface Agreed {
  readonly topic: string;
  /** Listed by any witness. */
  replicas: readonly number[];
  /** Listed by every witness. */
  isr: readonly number[];
  /** The highest that any witness reports. */
  readonly minIsr: number | undefined;
}

/** The partitions of each node that holds any. */
export const assignmentsIn = perSnapshot((snapshot): ReadonlyMap<number, readonly Agreed[]> => {
  const witnesses = answersIn(snapshot).flatMap(({ metadata, minIsr }) => (metadata ? [{ metadata, minIsr }] : []));
  const topics = new Map<string, { minIsr: number | undefined; partitions: (Agreed & { seen: number })[] }>();
  const topicOf = (name: string) => {
    let topic = topics.get(name);
    if (!topic) {
      const reported = witnesses.flatMap(({ minIsr }) => minIsr?.get(name) ?? []);
      topics.set(name, (topic = { minIsr: reported.length > 0 ? Math.max(...reported) : undefined, partitions: [] }));
    }
    return topic;
  };

  for (const { metadata } of witnesses) {
    for (const { topic, index, replicas, isr } of metadata.partitions) {
      const { minIsr, partitions } = topicOf(topic);
      const agreed = (partitions[index] ??= { topic, replicas, isr, minIsr, seen: 0 });
      agreed.seen++;
      if (!isSame(agreed.replicas, replicas)) agreed.replicas = [...new Set([...agreed.replicas, ...replicas])];
      if (!isSame(agreed.isr, isr)) agreed.isr = agreed.isr.filter((id) => isr.includes(id));
    }
  }

  const hosted = new Map<number, Agreed[]>();
  for (const { partitions } of topics.values()) {
    // Unlike a loop, forEach skips the holes that a partial view leaves.
    partitions.forEach((partition) => {
      if (partition.seen < witnesses.length) partition.isr = [];
      for (const id of partition.replicas) if (!hosted.get(id)?.push(partition)) hosted.set(id, [partition]);
    });
  }
  return hosted;
});

export function hostedBy(snapshot: Snapshot, nodeId: number): readonly Agreed[] {
  return assignmentsIn(snapshot).get(nodeId) ?? [];
}

/** How many replicas must stay in sync. Consent covers only what cannot be helped: the loss of one replica. */
export function replicasNeeded({
  allowUnavailable,
  allowDataLoss = [],
  isrMargin,
}: Pick<Policy, 'allowUnavailable' | 'allowDataLoss' | 'isrMargin'>): (partition: Agreed) => number {
  const allowed = new Set([...allowUnavailable, ...allowDataLoss]);
  return ({ topic, replicas, minIsr = Infinity }) =>
    allowed.has(topic) ? Math.min(minIsr + isrMargin, replicas.length - 1) : minIsr + isrMargin;
}

export function topicsOf(partitions: readonly { readonly topic: string }[]): string[] {
  return [...new Set(partitions.map(({ topic }) => topic))].sort();
}

function isSame(a: readonly number[], b: readonly number[]): boolean {
  return a === b || (a.length === b.length && a.every((id, index) => id === b[index]));
}
