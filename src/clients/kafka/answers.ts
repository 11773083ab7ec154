// What Kafka nodes say, as plain data.

export interface Identity {
  readonly clusterId: string;
  readonly nodeId: number;
  readonly broker: boolean;
  readonly controller: boolean;
  /** `controller.quorum.fetch.timeout.ms`: a voter that trails its leader by this much has not caught up. */
  readonly fetchTimeoutMs: number;
  readonly rack?: string;
  /** Where it keeps its partitions. Empty if it did not say. */
  readonly directories: readonly string[];
  readonly metadataDirectory?: string;
  /** The name of the listener on which it was asked, and those of all that it advertises. */
  readonly listener?: string;
  readonly listeners?: readonly string[];
  /** HOST:PORT by the name of the listener. */
  readonly advertised?: Readonly<Record<string, string>>;
  /** Of the certificate that it showed. */
  readonly validity?: Validity;
}

export interface Validity {
  readonly startMs: number;
  readonly endMs: number;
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

/** A move that is running. Until it ends, the partition has the replicas of both lists. */
export interface Reassignment extends Pick<Partition, 'topic' | 'index'> {
  /** In no particular order. */
  readonly origin: readonly number[];
  readonly target: readonly number[];
}

export interface LogDirectory {
  readonly path: string;
  readonly isOffline: boolean;
  /** Of its volume. Both are -1 if the broker cannot tell. */
  readonly totalBytes: number;
  readonly usableBytes: number;
  readonly replicas: readonly (Pick<Partition, 'topic' | 'index'> & { readonly bytes: number })[];
}

/** Times are on the leader's clock, and -1 if unknown. The leader's own is the time of its answer. */
export interface Follower {
  readonly id: number;
  /** That of its metadata log. The voters of a static quorum have none. */
  readonly directoryId?: string;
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

/** Where an option can be set, from the highest rank to the lowest. `file` is the one that the process started with. */
export type Source = 'node' | 'cluster' | 'file' | 'default';

export interface Option extends Setting {
  /** In words. Undefined for an option that Kafka does not know. */
  readonly type?: string;
  /** Kafka does not tell the value of a password, or of an option that it does not know. */
  readonly isSensitive: boolean;
  readonly sources: Readonly<Partial<Record<Source, string>>>;
}

export interface Refusal {
  /** Kafka's name for it, such as INVALID_CONFIG. */
  readonly error: string;
  readonly message: string;
}

export interface Topic {
  /** As Kafka's tools show it. */
  readonly id: string;
  /** The number of replicas of each partition, by its index. */
  readonly replicas: readonly number[];
}

export interface TopicOption {
  /** Undefined unless the topic sets it. */
  readonly own?: string;
  /** What the broker gives a topic that does not. */
  readonly inherited?: string;
}

/** With the numbers of Kafka's protocol. */
export interface Acl {
  readonly principal: string;
  readonly host: string;
  readonly operation: number;
  readonly permissionType: number;
  readonly resourceType: number;
  readonly resourcePatternType: number;
  readonly resourceName: string;
}

export interface ScramCredential {
  readonly isSha512: boolean;
  readonly iterations: number;
}

export interface CommittedOffset {
  readonly group: string;
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
}
