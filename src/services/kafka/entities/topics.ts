import type { Refusal } from '../../../clients/kafka/answers.ts';
import type { Link } from '../../../clients/kafka/session.ts';
import type { Judged, Problem, Verdict } from '../../../kafka/entities/claims.ts';
import type { EntityLedger, TopicEntry } from '../../../kafka/entities/ledger.ts';
import {
  foreseenProblem,
  judgeTopic,
  renamesAmong,
  type TopicClaim,
  type TopicWork,
} from '../../../kafka/entities/topics.ts';
import { keyOf } from '../../../kafka/rebalance/moves.ts';
import { type Done, type Entities, type Guard, refused } from './converge.ts';

type Verdicts = readonly Verdict<TopicEntry, TopicWork>[];

/** What a cluster will be once its own documents are applied. */
export interface Coming {
  readonly brokers: number;
  readonly knowsRelease: boolean;
}

export class Topics implements Entities<TopicClaim, TopicEntry, TopicWork> {
  readonly noun = 'topic';
  readonly #coming?: Coming;
  readonly #isPlan: boolean;
  #renames?: ReadonlyMap<string, Problem>;

  constructor({ coming, isPlan = false }: { coming?: Coming; isPlan?: boolean } = {}) {
    this.#isPlan = isPlan;
    this.#coming = coming;
  }

  entriesIn({ topics }: EntityLedger): ReadonlyMap<string, TopicEntry> {
    return topics;
  }

  async judge(
    broker: Link | undefined,
    claims: readonly TopicClaim[],
    entries: ReadonlyMap<string, TopicEntry>,
  ): Promise<Judged<TopicEntry, TopicWork>[]> {
    // Only the first call has all the claims.
    const renames = (this.#renames ??= renamesAmong(claims, entries));
    const found = await broker?.client.topics.describe(claims.map(({ name }) => name));
    const wanted = claims.flatMap(({ name, document }) => {
      const options = Object.keys({ ...document.spec.config, ...entries.get(name)?.options });
      return options.length > 0 && 'id' in (found?.get(name) ?? {}) ? [{ name, options }] : [];
    });
    const options = await broker?.client.topics.options(wanted);
    const countsReplicas = claims.some(({ name, document }) => document.spec.replicas && found?.has(name));
    const running = countsReplicas ? await broker?.client.replicas.reassignments() : undefined;
    const moving = new Map(running?.map((each) => [keyOf(each), each.origin.length]));
    const brokers = this.#coming?.brokers ?? (countsReplicas ? (await broker?.client.brokers())?.length : undefined);

    return claims.map((claim) => {
      const { name } = claim;
      const [topic, own = new Map(), problem] = [found?.get(name), options?.get(name), renames.get(name)];
      if (problem) return { name, problem };
      if (topic && 'error' in topic) return { name, problem: refused('topic', name, topic) };
      if ('error' in own) return { name, problem: refused('topic', name, own) };
      // While replicas move, a partition counts with those that it had.
      const replicas = topic?.replicas.map((count, index) => moving.get(keyOf({ topic: name, index })) ?? count) ?? [];
      const live = topic && { id: topic.id, replicas, options: own };
      return judgeTopic(claim, live, broker && entries.get(name), { isPlan: this.#isPlan, brokers });
    });
  }

  async rehearse(broker: Link | undefined, verdicts: Verdicts): Promise<ReadonlyMap<string, Problem>> {
    const coming = this.#coming;
    const refusals = broker ? await send(broker, verdicts, true) : new Map<string, Refusal>();
    // Kafka counts only the brokers that it has now.
    const isAnswered = ({ error }: Refusal) => !coming || error !== 'INVALID_REPLICATION_FACTOR';
    const foreseen = verdicts.flatMap(({ name, work }) => {
      const problem =
        coming && work?.create && foreseenProblem(name, work.create, coming.brokers, coming.knowsRelease && !broker);
      return problem ? [[name, problem] as const] : [];
    });
    return new Map([...problemsOf([...refusals].filter(([, each]) => isAnswered(each))), ...foreseen]);
  }

  async carryOut(broker: Link, verdicts: Verdicts, guard: Guard): Promise<Done<TopicEntry>> {
    const problems = problemsOf([...(await send(broker, verdicts, false, guard))]);
    const lastWith = (has: (work: TopicWork) => unknown) =>
      verdicts.findLast(({ name, work }) => work && has(work) && !problems.has(name))?.name ?? [];
    const last = [
      lastWith((work) => work.create),
      lastWith((work) => work.partitions),
      lastWith((work) => work.changes[0]),
    ];
    return { problems, last: [...new Set(last.flat())] };
  }
}

/** Options come before partitions, which cannot be taken back if the options are refused. */
async function send(
  { client, identity }: Link,
  verdicts: Verdicts,
  validateOnly: boolean,
  guard?: Guard,
): Promise<Map<string, Refusal>> {
  const refusals = new Map<string, Refusal>();
  const each = async <T>(
    pick: (name: string, work: TopicWork) => T[],
    call: (items: T[]) => Promise<Map<string, Refusal>>,
  ) => {
    const items = verdicts.flatMap(({ name, work }) => (work && !refusals.has(name) ? pick(name, work) : []));
    if (items.length === 0) return;
    await guard?.confirm();
    for (const [name, refusal] of await call(items)) refusals.set(name, refusal);
  };
  const needsDefault = verdicts.some(({ work }) => work?.create && work.create.partitions === undefined);
  const settings = needsDefault ? await client.admin.options(identity.nodeId) : [];
  const fallback = Number(settings.find(({ name }) => name === 'num.partitions')?.value ?? 1);
  await each(
    (name, { changes }) => (changes.length > 0 ? [{ name, changes }] : []),
    (topics) => client.topics.alter(topics, validateOnly),
  );
  await each(
    (name, { partitions: count }) => (count ? [{ name, count }] : []),
    (topics) => client.topics.grow(topics, validateOnly),
  );
  await each(
    (name, { create }) =>
      create ? [{ ...create, name, partitions: create.partitions ?? fallback, config: create.config ?? {} }] : [],
    (topics) => client.topics.create(topics, validateOnly),
  );
  return refusals;
}

function problemsOf(refusals: readonly (readonly [string, Refusal])[]): Map<string, Problem> {
  return new Map(refusals.map(([name, refusal]) => [name, refused('topic', name, refusal)]));
}
