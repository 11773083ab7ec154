// What Kafka nodes say, as plain data.

export interface Identity {
  readonly clusterId: string;
  readonly nodeId: number;
  readonly broker: boolean;
  readonly controller: boolean;
  /** `controller.quorum.fetch.timeout.ms`: a voter that trails its leader by this much has not caught up. */
  readonly fetchTimeoutMs: number;
}

export interface Partition {
  readonly topic: string;
  readonly index: number;
  readonly leader: number;
  /** The first is the preferred leader. */
  readonly replicas: readonly number[];
  readonly isr: readonly number[];
}

/** One broker's own view, which may be stale. */
export interface Metadata {
  /** The brokers that are registered and not fenced. */
  readonly brokers: readonly number[];
  readonly partitions: readonly Partition[];
  /** Topics whose partitions the broker could not list. */
  readonly unreadableTopics: readonly string[];
}

export interface Quorum {
  readonly leader: number;
  readonly epoch: number;
  /** Times are on the leader's clock, and -1 if unknown. The leader's own is the time of its answer. */
  readonly voters: readonly { readonly id: number; readonly lastCaughtUpMs: number }[];
}
