import type { ListenerEndpoint } from '../../clients/kafka/session.ts';
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import type { PodDisruptionBudget } from '../../clients/kube/apis/policy-v1.ts';
import type { Member } from '../../kafka/members.ts';
import type { RollKafkaRequest } from '../../operations/roll-kafka.ts';

export interface StrimziRef {
  readonly name: string;
  readonly apiVersion: string;
  /** The roll deals with a pod that is down, so it must not wait for Strimzi to report the cluster as ready. */
  readonly mending?: boolean;
}

/** The request's word on how to connect. It names Secrets and holds none. */
export type Reach = Pick<
  RollKafkaRequest,
  'port' | 'controllerPort' | 'container' | 'brokerCredentials' | 'controllerCredentials'
>;

/** A whole Kafka cluster, as history holds it. */
export interface Target {
  readonly strimzi?: StrimziRef;
  /** The name of a cluster that runs in pawl's own PodSets. */
  readonly podSets?: string;
  /** Without either: the StatefulSets, also those that the roll only watches. */
  readonly sets: readonly string[];
  readonly reach: Reach;
  /** Known once the roll is planned. A node that belongs to another cluster counts as silent. */
  readonly clusterId?: string;
  /** About how many there are, which bounds how many brokers are asked for all of them. */
  readonly partitions?: number;
}

export function podSetsTarget(cluster: string): Target {
  return { podSets: cluster, sets: [], reach: {} };
}

/** The roll sees this, and not what kind of object has the pods. */
export interface Source {
  members(): Promise<Member[]>;
  endpoints(pod: Pod): Promise<ListenerEndpoint[]>;
  /** By default, those of the namespace are listed. */
  budgets?(): PodDisruptionBudget[];
}

/** Keeps a result for a while, so that a step that looks five times a second does not read it each time. */
export function cached<T>(maxAgeMs: number, read: () => Promise<T>): () => Promise<T> {
  let last: { value: Promise<T>; atMs: number } | undefined;
  return () => {
    if (!last || performance.now() - last.atMs >= maxAgeMs) last = { value: read(), atMs: performance.now() };
    return last.value;
  };
}
