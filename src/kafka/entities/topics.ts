// What a topic needs so that it is as declared, and why that may be refused.
import type { Topic, TopicOption } from '../../clients/kafka/answers.ts';
import { formatList } from '../format-list.ts';
import type { ReplicaCount } from '../rebalance/moves.ts';
import { type Claim, type Judged, nextOwner, type Problem } from './claims.ts';
import type { TopicEntry } from './ledger.ts';
import type { TopicDocument } from './schema.ts';
import { describeSetting, planSettings, type SettingChange } from './settings.ts';
import { TOPIC_OPTIONS, weakensTopic } from './topic-options.ts';

const INTERNAL = /^__(consumer_offsets|transaction_state|share_group_state|cluster_metadata|remote_log_metadata)$/;

export interface LiveTopic extends Topic {
  /** At least those that are declared or in the ledger. */
  readonly options: ReadonlyMap<string, TopicOption>;
}

export interface TopicWork {
  readonly create?: TopicDocument['spec'];
  readonly partitions?: number;
  /** Moving replicas is the work of an operation, and comes before the rest. */
  readonly replicas?: ReplicaCount;
  readonly changes: readonly SettingChange[];
}

export type TopicClaim = Claim<TopicDocument> & { readonly document: TopicDocument };

export function isInternal(name: string): boolean {
  return INTERNAL.test(name);
}

/** Kafka takes no two names that differ only in dots and underscores. */
export function collisionKeyOf(name: string): string {
  return name.replaceAll('.', '_');
}

export function vanished(name: string): string {
  return `someone has deleted the topic ${name} with its records, so it starts again empty`;
}

/** Another number of replicas is work only in a plan. For whoever writes the topic, the moves must be over. */
export function judgeTopic(
  claim: TopicClaim,
  live: LiveTopic | undefined,
  recorded: TopicEntry | undefined,
  { isPlan = false, brokers = Infinity } = {},
): Judged<TopicEntry, TopicWork> {
  const { name, document } = claim;
  const { partitions, replicas, config = {} } = document.spec;
  if (isInternal(name))
    return refuse(claim, 'UNSUPPORTED', "is Kafka's own", 'Set its options in spec.kafka.config of the cluster');
  // What pawl set on an earlier topic of this name says nothing of the present one.
  const wasReplaced = recorded?.id !== undefined && recorded.id !== live?.id;
  const own = wasReplaced ? undefined : recorded?.options;
  const { changes, values, left } = planSettings(config, (option) => live?.options.get(option)?.own, own);
  const entry = {
    ...nextOwner(claim, recorded),
    document: document.metadata.name,
    id: live?.id,
    replicas,
    options: values,
  };
  const warnings = [
    ...(wasReplaced ? [vanished(name)] : []),
    ...left.map((option) => `${option} of the topic ${name} stays, as someone else has set its present value`),
  ];
  if (!live) {
    const counts = Object.entries({ partitions, replicas }).flatMap(([what, count]) =>
      count ? `${what}: ${count}` : [],
    );
    const details = [...counts, ...changes.map(({ name: option, value }) => `${option}: ${value}`)];
    return { name, entry, warnings, action: 'create', details, work: { create: document.spec, changes: [] } };
  }

  const count = live.replicas.length;
  if (partitions !== undefined && partitions < count)
    return refuse(
      claim,
      'UNSUPPORTED',
      `has ${count} partitions, and Kafka cannot lower that to ${partitions}`,
      `Declare ${count} or more, or move the records to a new topic`,
    );
  for (const { name: option, value, isForeign, ...change } of changes) {
    const { inherited } = live.options.get(option) ?? {};
    const [from, to] = [change.from ?? inherited, value ?? inherited];
    if (from === undefined || !weakensTopic(option, from, to)) continue;
    if (value === undefined)
      return refuse(
        claim,
        'UNSAFE',
        `no longer declares ${option}, which would go from ${from} to the brokers' ${to ?? 'default'} and keep records less safely`,
        `Declare ${option}: ${from} to keep it, or the lower value if that is meant`,
      );
    if (isForeign)
      return refuse(
        claim,
        'UNSAFE',
        `has ${option}=${from}, which someone else has set, and the declared ${value} would keep records less safely`,
        `Declare ${option}: ${from} and apply that. To give it up, then declare ${value}`,
      );
    warnings.push(`the topic ${name} keeps records less safely with ${option}=${value} than with ${from}`);
  }
  const [factors, most] = [[...new Set(live.replicas)].join(' or '), live.replicas.reduce((a, b) => Math.max(a, b), 0)];
  const moves = replicas !== undefined && live.replicas.some((each) => each !== replicas);
  if (moves && replicas < most && (wasReplaced || (recorded?.replicas ?? 0) < most))
    return refuse(
      claim,
      'UNSAFE',
      `has ${factors} replicas, which no document has declared, and the declared ${replicas} would keep records less safely`,
      `Declare replicas: ${most} and apply that. To give them up, then declare ${replicas}`,
    );
  const tooMany = moves && foreseenProblem(name, { replicas }, brokers, false);
  if (tooMany) return { name, problem: tooMany };
  const wanted = moves ? { topic: name, count: replicas, present: most } : undefined;
  if (moves && !isPlan) {
    const { problem } = refuse(
      claim,
      'CONFLICT',
      `has ${factors} replicas just now, and not ${replicas}`,
      'Apply again',
    );
    return { name, problem: { ...problem, replicas: wanted } };
  }
  const grows = partitions !== undefined && partitions > count;
  return {
    name,
    entry,
    action: 'update',
    work:
      grows || moves || changes.length > 0
        ? { partitions: grows ? partitions : undefined, replicas: wanted, changes }
        : undefined,
    details: [
      ...(moves ? [`replicas: ${factors} -> ${replicas}`] : []),
      ...(grows ? [`partitions: ${count} -> ${partitions}`] : []),
      ...changes.map(describeSetting),
    ],
    warnings: [
      ...warnings,
      ...(grows ? [`with more partitions, keys of the topic ${name} go to other ones than before`] : []),
    ],
  };
}

/** The claims whose document has so far stood for another topic, which none of them declares. */
export function renamesAmong(
  claims: readonly TopicClaim[],
  ledger: ReadonlyMap<string, TopicEntry>,
): Map<string, Problem> {
  const claimed = new Set(claims.map(({ name }) => name));
  const keyOf = (resource: string | undefined, document: string | undefined) => `${resource} ${document}`;
  const former = new Map(
    [...ledger].flatMap(([name, { digest, id, resource, document }]) =>
      digest && id && !claimed.has(name) ? [[keyOf(resource, document), name] as const] : [],
    ),
  );
  return new Map(
    claims.flatMap(({ name, document: { metadata }, owner }) => {
      const before = former.get(keyOf(owner.resource, metadata.name));
      if (before === undefined) return [];
      const problem: Problem = {
        type: 'UNSUPPORTED',
        message: `the KafkaTopic ${metadata.name} stands for the topic ${before}, and Kafka cannot rename that to ${name}`,
        nextStep: 'Keep spec.topicName as it was, and give a new topic a document of another name',
      };
      return [[name, problem] as const];
    }),
  );
}

/** What Kafka would say to creating it, as far as that is known without asking. */
export function foreseenProblem(
  name: string,
  { replicas = 1, config = {} }: TopicDocument['spec'],
  brokers: number,
  knowsRelease: boolean,
): Problem | undefined {
  const unknown = knowsRelease ? Object.keys(config).filter((option) => !TOPIC_OPTIONS.has(option)) : [];
  const why =
    unknown.length > 0
      ? `has the unknown option ${formatList(unknown)}`
      : replicas > brokers &&
        `has ${replicas} replicas, and there ${brokers === 1 ? 'is 1 broker' : `are ${brokers} brokers`}`;
  return why ? refuse({ name }, 'UNSUPPORTED', why, 'Correct its document').problem : undefined;
}

function refuse({ name }: Pick<Claim, 'name'>, type: Problem['type'], why: string, nextStep: string) {
  return { name, problem: { type, message: `the topic ${name} ${why}`, nextStep } };
}
