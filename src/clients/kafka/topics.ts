import {
  createPartitionsV3,
  createTopicsV7,
  deleteTopicsV6,
  describeConfigsV4,
  incrementalAlterConfigsV1,
  metadataV12,
} from '@platformatic/kafka';
import type { Refusal, Topic, TopicOption } from './answers.ts';
import { BATCH_TIMEOUT_MS, batchesOf, inBatches, placementRefusalOf, refusalOf } from './batches.ts';
import type { Wire } from './wire.ts';

const TOPIC = 2;
const SET_ON_TOPIC = 1;
const BROKERS_DEFAULT = -1;

export interface NewTopic {
  readonly name: string;
  readonly partitions: number;
  readonly replicas?: number;
  readonly config: Readonly<Record<string, string>>;
}

/** Brokers only. Each change returns Kafka's refusals by the topic's name. */
export class Topics {
  readonly #wire: Wire;

  constructor(wire: Wire) {
    this.#wire = wire;
  }

  /** It leaves out those that do not exist. They are asked for by name, as a list of all hides what is forbidden. */
  async describe(names: readonly string[]): Promise<Map<string, Topic | Refusal>> {
    const found = new Map<string, Topic | Refusal>();
    for (const batch of batchesOf(names, () => 2)) {
      const { topics } = await this.#ask((c) => metadataV12.api.async(c, batch, false, false));
      for (const topic of topics) {
        const replicas = topic.partitions
          .toSorted((a, b) => a.partitionIndex - b.partitionIndex)
          .map(({ replicaNodes }) => replicaNodes.length);
        const id = Buffer.from(topic.topicId.replaceAll('-', ''), 'hex').toString('base64url');
        const answer = topic.errorCode === 0 ? { id, replicas } : refusalOf(topic, 'UNKNOWN_TOPIC_OR_PARTITION');
        if (answer) found.set(topic.name ?? '', answer);
      }
    }
    return found;
  }

  /** Of each topic, those of the named options that Kafka knows. */
  async options(
    wanted: readonly { name: string; options: string[] }[],
  ): Promise<Map<string, Map<string, TopicOption> | Refusal>> {
    const found = new Map<string, Map<string, TopicOption> | Refusal>();
    for (const batch of batchesOf(wanted, ({ options }) => options.length)) {
      const resources = batch.map(
        ({ name, options }) => ({ resourceType: TOPIC, resourceName: name, configurationKeys: options }) as const,
      );
      const { results } = await this.#ask((c) => describeConfigsV4.api.async(c, resources, true, false));
      for (const result of results) {
        const options = result.configs.map(({ name, value, configSource, synonyms }) => {
          const beneath = synonyms.find(({ source }) => source !== SET_ON_TOPIC);
          return configSource === SET_ON_TOPIC
            ? ([name, { own: value ?? '', inherited: beneath && inMilliseconds(beneath) }] as const)
            : ([name, { inherited: value ?? undefined }] as const);
        });
        found.set(result.resourceName, refusalOf(result) ?? new Map<string, TopicOption>(options));
      }
    }
    return found;
  }

  create(topics: readonly NewTopic[], validateOnly: boolean): Promise<Map<string, Refusal>> {
    return inBatches(
      topics,
      ({ partitions, config }) => 1 + partitions + Object.keys(config).length,
      async (batch) => {
        const drafts = batch.map(({ name, partitions, replicas = BROKERS_DEFAULT, config }) => ({
          name,
          numPartitions: partitions,
          replicationFactor: replicas,
          assignments: [],
          configs: Object.entries(config).map(([option, value]) => ({ name: option, value })),
        }));
        const answer = await this.#ask((c) => createTopicsV7.api.async(c, drafts, BATCH_TIMEOUT_MS, validateOnly));
        return answer.topics.map((each) => [each.name, placementRefusalOf(each, validateOnly)]);
      },
    );
  }

  grow(topics: readonly { name: string; count: number }[], validateOnly: boolean): Promise<Map<string, Refusal>> {
    return inBatches(
      topics,
      ({ count }) => count,
      async (batch) => {
        const drafts = batch.map(({ name, count }) => ({ name, count, assignments: null }));
        const answer = await this.#ask((c) => createPartitionsV3.api.async(c, drafts, BATCH_TIMEOUT_MS, validateOnly));
        return answer.results.map((each) => [each.name, placementRefusalOf(each, validateOnly)]);
      },
    );
  }

  /** Sets options, and removes those without a value. Kafka makes all of a topic's changes or none. */
  alter(
    topics: readonly { name: string; changes: readonly { name: string; value?: string }[] }[],
    validateOnly: boolean,
  ): Promise<Map<string, Refusal>> {
    return inBatches(
      topics,
      ({ changes }) => changes.length,
      async (batch) => {
        const resources = batch.map(({ name: resourceName, changes }) => ({
          resourceType: TOPIC as 2,
          resourceName,
          configs: changes.map(({ name, value }) =>
            value === undefined ? { name, configOperation: 1 as const } : { name, configOperation: 0 as const, value },
          ),
        }));
        const { responses } = await this.#ask((c) => incrementalAlterConfigsV1.api.async(c, resources, validateOnly));
        return responses.map((each) => [each.resourceName, refusalOf(each)]);
      },
    );
  }

  /** It goes by id, so that a later topic of the same name is safe. One that is gone counts as deleted. */
  delete(topics: readonly { name: string; id: string }[]): Promise<Map<string, Refusal>> {
    return inBatches(
      topics,
      () => 1,
      async (batch) => {
        const ids = batch.map(({ id }) => ({ name: null, topicId: uuidOf(id) }));
        const { responses } = await this.#ask((c) => deleteTopicsV6.api.async(c, ids, BATCH_TIMEOUT_MS));
        const byId = new Map(responses.map((each) => [each.topicId, each]));
        return batch.map(({ name, id }) => [name, refusalOf(byId.get(uuidOf(id)), 'UNKNOWN_TOPIC_ID')]);
      },
    );
  }

  #ask<T>(call: Parameters<typeof Wire.prototype.ask<T>>[0]): Promise<T> {
    return this.#wire.ask(call, BATCH_TIMEOUT_MS);
  }
}

function uuidOf(id: string): string {
  return Buffer.from(id, 'base64url')
    .toString('hex')
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/** A broker may have the setting under a name with another unit. */
function inMilliseconds({ name, value }: { name: string; value: string | null | undefined }): string | undefined {
  const unit = name.endsWith('.hours') ? 3_600_000 : name.endsWith('.minutes') ? 60_000 : undefined;
  return unit && value ? String(Math.max(Number(value) * unit, -1)) : (value ?? undefined);
}
