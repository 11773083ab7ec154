import {
  apiVersionsV3,
  describeConfigsV4,
  incrementalAlterConfigsV1,
  unregisterBrokerV0,
  updateFeaturesV1,
} from '@platformatic/kafka';
import type { Option, Source } from './answers.ts';
import { nameOfError } from './batches.ts';
import { CLUSTER_AUTHORIZATION_FAILED, expectSuccess, KafkaError } from './error.ts';
import { addVoter, removeVoter, type Voter, type VoterEndpoint } from './voters.ts';
import { type Wire, WORK_TIMEOUT_MS } from './wire.ts';

const [TOPIC, BROKER] = [2, 4] as const;
/** The resource name that stands for every node. */
const ALL_NODES = '';
const SET_ON_TOPIC = 1;
const SOURCES: Readonly<Record<number, Source>> = { 2: 'node', 3: 'cluster', 4: 'file', 5: 'default' };
const TYPES: Readonly<Record<number, string>> = {
  1: 'true or false',
  2: 'text',
  3: 'a whole number',
  4: 'a whole number',
  5: 'a whole number',
  6: 'a number',
  7: 'a list',
  8: 'a class',
  9: 'a password',
};
const [INVALID_CONFIG, INVALID_REQUEST, INVALID_UPDATE_VERSION, BROKER_ID_NOT_REGISTERED] = [40, 42, 95, 102];
const METADATA_VERSION = 'metadata.version';

/** The calls that look after a cluster's nodes. A controller answers only `options` and `metadataLevel`. */
export class Admin {
  readonly #wire: Wire;

  constructor(wire: Wire) {
    this.#wire = wire;
  }

  async options(nodeId: number): Promise<Option[]> {
    return (await this.#describe(String(nodeId))).map(
      ({ name, value, readOnly, isSensitive, configType, synonyms }) => ({
        name,
        value: value ?? undefined,
        readOnly,
        isSensitive,
        type: TYPES[configType],
        sources: Object.fromEntries(
          synonyms.flatMap((each) => (each.name === name ? [[SOURCES[each.source] ?? '', each.value ?? '']] : [])),
        ),
      }),
    );
  }

  /** Undefined for an option that is not set, or that this release lacks. */
  async option(nodeId: number, name: string): Promise<string | undefined> {
    return (await this.#describe(String(nodeId), [name]))[0]?.value ?? undefined;
  }

  /** Those of the named options that are in force on this very broker by an override of its own. */
  async ownOverrides(nodeId: number, names: string[]): Promise<Map<string, string>> {
    const own = (await this.#describe(String(nodeId), names)).filter(
      ({ configSource }) => SOURCES[configSource] === 'node',
    );
    return new Map(own.map(({ name, value }) => [name, value ?? '']));
  }

  /** Those of `topics` that do not set the option themselves. */
  async topicsInheriting(option: string, topics: readonly string[]): Promise<Set<string>> {
    const resources = topics.map((resourceName) => ({
      resourceType: TOPIC,
      resourceName,
      configurationKeys: [option],
    }));
    const { results } = await this.#wire.ask(
      (c) => describeConfigsV4.api.async(c, resources, false, false),
      WORK_TIMEOUT_MS,
    );
    return new Set(
      results.flatMap((each) => (each.configs[0]?.configSource === SET_ON_TOPIC ? [] : [each.resourceName])),
    );
  }

  /** The options that were set for all nodes while they ran. */
  async overrides(): Promise<Record<string, string>> {
    return Object.fromEntries((await this.#describe(ALL_NODES)).map(({ name, value }) => [name, value ?? '']));
  }

  /**
   * Sets options for all nodes, or removes those without a value. With `nodeId`, which must be this broker's own, for
   * it alone. Returns Kafka's reason if it will not.
   */
  async alter(
    changes: readonly { name: string; value?: string }[],
    { validateOnly = false, nodeId }: { validateOnly?: boolean; nodeId?: number } = {},
  ): Promise<string | undefined> {
    const configs = changes.map(({ name, value }) =>
      value === undefined ? { name, configOperation: 1 as const } : { name, configOperation: 0 as const, value },
    );
    const resources = [{ resourceType: BROKER, resourceName: String(nodeId ?? ALL_NODES), configs } as const];
    const { responses } = await this.#wire.ask(
      (c) => incrementalAlterConfigsV1.api.async(c, resources, validateOnly),
      WORK_TIMEOUT_MS,
    );
    return refusalIn(responses[0], [INVALID_CONFIG, INVALID_REQUEST], 'AlterConfigs');
  }

  /** Undefined while the node has not read the metadata log. */
  async metadataLevel(): Promise<number | undefined> {
    const { finalizedFeatures } = await this.#wire.ask((c) => apiVersionsV3.api.async(c, 'pawl', '1'), WORK_TIMEOUT_MS);
    return finalizedFeatures?.find(({ name }) => name === METADATA_VERSION)?.maxVersionLevel;
  }

  /** Returns Kafka's reason if it will not. */
  async raiseFeature(
    feature: 'metadata.version' | 'kraft.version',
    maxVersionLevel: number,
    { validateOnly = false } = {},
  ): Promise<string | undefined> {
    const update = { feature, maxVersionLevel, upgradeType: 1 } as const;
    const answer = await this.#wire.ask(
      (c) => updateFeaturesV1.api.async(c, WORK_TIMEOUT_MS, [update], validateOnly),
      WORK_TIMEOUT_MS,
    );
    return refusalIn(
      [answer, ...answer.results].find(({ errorCode }) => errorCode !== 0),
      [INVALID_UPDATE_VERSION, INVALID_REQUEST],
    );
  }

  /** With an endpoint it adds the voter, and without one removes it. Returns Kafka's reason if it has not, which may pass. */
  async changeVoter(voter: Voter, endpoint?: VoterEndpoint): Promise<string | undefined> {
    const answer = await this.#wire.ask(
      (c) => (endpoint ? addVoter.async(c, voter, endpoint, WORK_TIMEOUT_MS / 2) : removeVoter.async(c, voter)),
      WORK_TIMEOUT_MS,
    );
    return answer.errorCode === 0 ? undefined : nameOfError(answer);
  }

  async unregister(brokerId: number): Promise<void> {
    refusalIn(await this.#wire.ask((c) => unregisterBrokerV0.api.async(c, brokerId), WORK_TIMEOUT_MS), [
      BROKER_ID_NOT_REGISTERED,
    ]);
  }

  async #describe(resourceName: string, configurationKeys: string[] | null = null) {
    const resources = [{ resourceType: BROKER, resourceName, configurationKeys } as const];
    const { results } = await this.#wire.ask(
      (c) => describeConfigsV4.api.async(c, resources, true, false),
      WORK_TIMEOUT_MS,
    );
    refusalIn(results[0], [], 'DescribeConfigs');
    return results[0]?.configs ?? [];
  }
}

/** The message of an error that is `final`. Any other is thrown, to be tried again. */
function refusalIn(
  answer: { errorCode: number; errorMessage?: string | null } | undefined,
  final: readonly number[],
  right = 'Alter',
): string | undefined {
  if (!answer?.errorCode) return undefined;
  if (answer.errorCode === CLUSTER_AUTHORIZATION_FAILED) expectSuccess(answer.errorCode, right);
  const name = nameOfError(answer);
  if (final.includes(answer.errorCode)) return (answer.errorMessage ?? name).replace(/\.\s*$/, '');
  throw new KafkaError('rejected', name);
}
