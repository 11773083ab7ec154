// What Kafka nodes say, as plain data.

export interface Identity {
  readonly clusterId: string;
  readonly nodeId: number;
  readonly broker: boolean;
  readonly controller: boolean;
  /** `controller.quorum.fetch.timeout.ms`: a voter that trails its leader by this much has not caught up. */
  readonly fetchTimeoutMs: number;
  readonly rack?: string;
  /** Where it keeps its data. Empty if it did not say. */
  readonly directories: readonly string[];
}

export interface Partition {
  readonly topic: string;
  readonly index: number;
  readonly leader: number;
  /** The first is the preferred leader. */
  readonly replicas: readonly number[];
  readonly isr: readonly number[];
}

/** Where a node says that it can be reached. It is only ever matched against pods, never dialled. */
export interface Address {
  readonly id: number;
  readonly host: string;
}

/** One broker's own view, which may be stale. */
export interface Metadata {
  readonly partitions: readonly Partition[];
  /** Topics whose partitions the broker could not list. */
  readonly unreadableTopics: readonly string[];
}

/** Times are on the leader's clock, and -1 if unknown. The leader's own is the time of its answer. */
export interface Follower {
  readonly id: number;
  readonly lastFetchMs: number;
  readonly lastCaughtUpMs: number;
}

export interface Quorum {
  readonly leader: number;
  readonly epoch: number;
  readonly voters: readonly Follower[];
  /** Brokers, which follow the metadata log from their start, before they load their own logs. */
  readonly observers: readonly Follower[];
  readonly addresses: readonly Address[];
}

export interface Setting {
  readonly name: string;
  /** Undefined if it is sensitive or unset. */
  readonly value?: string;
  /** Only a restart changes it. */
  readonly readOnly: boolean;
}

export interface Option extends Setting {
  /** In words. Undefined for an option that Kafka does not know. */
  readonly type?: string;
  /** Whether the file that the process started with sets it. */
  readonly isInFile: boolean;
  /** Whether it was set while the cluster ran. */
  readonly isOverridden: boolean;
  readonly defaultValue?: string;
}
