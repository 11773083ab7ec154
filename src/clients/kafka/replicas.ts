import {
  alterPartitionReassignmentsV0,
  describeLogDirsV4,
  listPartitionReassignmentsV0,
  metadataV12,
} from '@platformatic/kafka';
import type { LogDirectory, Partition, Reassignment, Refusal } from './answers.ts';
import { BATCH_TIMEOUT_MS, refusalOf } from './batches.ts';
import { expectSuccess } from './error.ts';
import { ANSWER_TIMEOUT_MS, type Wire, WORK_TIMEOUT_MS } from './wire.ts';

/** With these, there is nothing left to move or to cancel. */
const GONE = ['NO_REASSIGNMENT_IN_PROGRESS', 'UNKNOWN_TOPIC_OR_PARTITION'];

/** Brokers only. Where replicas are, and moving them. */
export class Replicas {
  readonly #wire: Wire;

  constructor(wire: Wire) {
    this.#wire = wire;
  }

  /** The active controller answers this, so it is never stale. */
  async reassignments(timeoutMs = ANSWER_TIMEOUT_MS): Promise<Reassignment[]> {
    const { errorCode, topics } = await this.#wire.ask(
      (c) => listPartitionReassignmentsV0.api.async(c, timeoutMs, null),
      timeoutMs,
    );
    expectSuccess(errorCode, 'Describe');
    return topics.flatMap(({ name: topic, partitions }) =>
      partitions.map(({ partitionIndex: index, replicas, addingReplicas, removingReplicas }) => ({
        topic,
        index,
        origin: replicas.filter((id) => !addingReplicas.includes(id)),
        target: replicas.filter((id) => !removingReplicas.includes(id)),
      })),
    );
  }

  /** Without `replicas`, it cancels the partition's move. Returns the first of Kafka's refusals. */
  async reassign(
    changes: readonly { topic: string; index: number; replicas?: readonly number[] }[],
  ): Promise<(Refusal & { topic?: string }) | undefined> {
    const topics = [...Map.groupBy(changes, ({ topic }) => topic)].map(([name, own]) => ({
      name,
      partitions: own.map(({ index, replicas }) => ({
        partitionIndex: index,
        replicas: replicas ? [...replicas] : null,
      })),
    }));
    const answer = await this.#wire.ask(
      (c) => alterPartitionReassignmentsV0.api.async(c, BATCH_TIMEOUT_MS, true, topics),
      BATCH_TIMEOUT_MS,
    );
    expectSuccess(answer.errorCode, 'Alter');
    return answer.responses
      .flatMap(({ name: topic, partitions }) =>
        partitions.flatMap((each) => refusalOf(each, ...GONE) ?? []).map((each) => ({ ...each, topic })),
      )
      .at(0);
  }

  /** This broker's own view. It leaves out the topics that do not exist. */
  async partitionsOf(topics: readonly string[]): Promise<Partition[]> {
    const answer = await this.#wire.ask(
      (c) => metadataV12.api.async(c, [...new Set(topics)], false, false),
      WORK_TIMEOUT_MS,
    );
    return answer.topics.flatMap((each) => {
      if (refusalOf(each, ...GONE)) expectSuccess(each.errorCode, 'Describe');
      return each.partitions.map(
        ({ partitionIndex: index, leaderId: leader, replicaNodes: replicas, isrNodes: isr }) => ({
          topic: each.name ?? '',
          index,
          leader,
          replicas,
          isr,
        }),
      );
    });
  }

  /** By default with every replica that the broker has, whether or not the caller may describe its topic. */
  async directories(only?: readonly { topic: string; index: number }[]): Promise<LogDirectory[]> {
    const topics =
      only &&
      [...Map.groupBy(only, ({ topic }) => topic)].map(([name, own]) => ({
        name,
        partitions: own.map(({ index }) => index),
      }));
    const { errorCode, results } = await this.#wire.ask(
      (c) => describeLogDirsV4.api.async(c, topics ?? null),
      WORK_TIMEOUT_MS,
    );
    expectSuccess(errorCode, 'Describe');
    return results.map((directory) => ({
      path: directory.logDir,
      isOffline: directory.errorCode !== 0,
      totalBytes: Number(directory.totalBytes),
      usableBytes: Number(directory.usableBytes),
      replicas: directory.topics.flatMap(({ name: topic, partitions }) =>
        partitions.map(({ partitionIndex: index, partitionSize }) => ({ topic, index, bytes: Number(partitionSize) })),
      ),
    }));
  }
}
