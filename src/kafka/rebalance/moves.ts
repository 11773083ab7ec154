// What a plan of moves is made from, and what it consists of.
import type { Partition } from '../../clients/kafka/answers.ts';

export interface Broker {
  readonly id: number;
  readonly rack?: string;
  /** How much it may still take. This is negative once it has used up its reserve. */
  readonly roomBytes: number;
  /** The same for its fullest log directory, since Kafka chooses the directory of a new replica. */
  readonly leastRoomBytes?: number;
  /** It keeps what it has, and gets nothing more. */
  readonly isCordoned?: boolean;
}

export interface ReplicaMap {
  readonly brokers: readonly Broker[];
  readonly partitions: readonly Partition[];
  /** The size of each partition's largest replica, by its topic and index. */
  readonly sizes: ReadonlyMap<string, readonly number[]>;
}

export interface ReplicaCount {
  readonly topic: string;
  readonly count: number;
  /** The most that a partition had when this was decided. Any more are someone else's, and must not be dropped. */
  readonly present?: number;
}

/** Workflow histories hold this. */
export interface Goal {
  /** The brokers to empty. */
  readonly leaving: readonly number[];
  /** The topics that are to have another number of replicas. */
  readonly replicas: readonly ReplicaCount[];
  /** Without it, only the partitions change that must for the other two fields. */
  readonly balances: boolean;
}

export interface Move {
  readonly topic: string;
  readonly index: number;
  readonly bytes: number;
  readonly from: readonly number[];
  readonly to: readonly number[];
  /** The broker that leads it just now, and so sends the copies. */
  readonly leader: number;
  /** The goal cannot be met without it. */
  readonly isRequired: boolean;
  /** It evens out the bytes, on the assumption that the other moves are made. */
  readonly isTraded?: boolean;
}

/** A long computation, which yields wherever other work may get in between. */
export type Sliced<T = void> = Generator<undefined, T>;

export function addedBy({ from, to }: Pick<Move, 'from' | 'to'>): number[] {
  return to.filter((id) => !from.includes(id));
}

export function keyOf({ topic, index }: Pick<Partition, 'topic' | 'index'>): string {
  return `${topic}/${index}`;
}

export function isSameOrder(a: readonly number[], b: readonly number[] | undefined): boolean {
  return a === b || (a.length === b?.length && a.every((id, index) => id === b[index]));
}
