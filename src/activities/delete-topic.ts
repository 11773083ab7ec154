// The steps that delete topics.
import { ownershipProblem, type Problem } from '../kafka/entities/claims.ts';
import { isInternal } from '../kafka/entities/topics.ts';
import { formatList } from '../kafka/format-list.ts';
import { type DeleteTopicPlan, outlineTopicDeletion } from '../operations/delete-topic.ts';
import { abridged } from '../operations/lines.ts';
import type { Outcome } from '../operations/protocol.ts';
import type { Cluster } from '../services/kafka/cluster.ts';
import { refused } from '../services/kafka/entities/converge.ts';
import { currentBroker, readEntities, type Site } from '../services/kafka/entities/site.ts';
import { type Doomed, deleteTopics as remove } from '../services/kafka/entities/topic-deletion.ts';
import { readOffsets, readPartitions, readPositions } from '../services/kafka/offsets.ts';
import type { Reach } from '../services/kafka/target.ts';
import { defineStep } from './define-step.ts';
import { expectNoProblem, guardOf, readRivals, requestBy } from './entities/request.ts';
import { ENTITIES, TOPICS } from './entities/rights.ts';
import { expectNoOperator, findTarget, siteOf } from './entities/target.ts';
import { withCluster } from './kafka/with-cluster.ts';
import type { Step } from './step.ts';

/** The topics as they were when the operation first looked. Any later one of such a name is not meant. */
export interface Pinned {
  readonly target: Site['target'];
  readonly doomed: readonly Doomed[];
  readonly clusterWindows?: string[];
}

type Deletion = Pinned & { readonly timeMs: number };

export const identifyTopics = defineStep({ disruptive: false, rights: [ENTITIES] }, pin);
export const planTopicDeletion = defineStep({ disruptive: false, rights: [ENTITIES] }, plan);
export const deleteTopics = defineStep({ disruptive: true, rights: [TOPICS] }, carryOut);

async function pin(step: Step, { topics, reach }: { topics: readonly string[]; reach: Reach }): Promise<Pinned> {
  const nextStep = "Leave it out. A group's offsets are deleted with kafka-consumer-groups.sh";
  expectNoProblem(
    topics
      .filter(isInternal)
      .map((name) => ({ type: 'UNSAFE', message: `the topic ${name} is Kafka's own`, nextStep })),
  );
  const { target, clusterWindows } = await findTarget(step, reach);
  const found = await withCluster(step, target, (cluster) => describe(cluster, topics));
  return { target, clusterWindows, doomed: [...new Set(topics)].map((name) => ({ name, id: found.get(name)?.id })) };
}

function plan(step: Step, deletion: Deletion) {
  return withCluster(step, deletion.target, async (cluster) => {
    const { found, ledger } = await check(step, cluster, deletion);
    const brokers = await cluster.brokers();
    const partitions = await readPartitions(brokers, new Set(found.keys()));
    const [starts, ends] = [
      await readOffsets(brokers, 'start', partitions),
      await readOffsets(brokers, 'end', partitions),
    ];
    const { positions } = await readPositions(cluster);
    const topics = [...found].map(([name, { id, replicas }]) => ({ name, id, partitions: replicas.length }));
    const plan: DeleteTopicPlan = {
      name: step.operation.target,
      topics,
      missing: deletion.doomed.flatMap(({ name }) => (found.has(name) ? [] : [name])),
      warnings: [
        ...abridged(
          topics.flatMap(({ name, partitions }) => {
            const keys = Array.from({ length: partitions }, (_, index) => `${name}/${index}`);
            const isEmpty = keys.every((key) => ends.has(key) && ends.get(key) === starts.get(key));
            const groups = [
              ...new Set(positions.filter(({ topic }) => topic === name).map(({ group }) => group)),
            ].sort();
            // A count would change with every record, and so void an approval.
            return [
              ...(isEmpty ? [] : [`the topic ${name} holds records, which cannot be brought back`]),
              ...(groups.length > 0 ? [`the topic ${name} is read by the group ${formatList(groups)}`] : []),
              ...(ledger.topics.get(name)?.request
                ? [`the topic ${name} comes back, empty, if its document is applied again`]
                : []),
            ];
          }),
        ),
      ],
    };
    return {
      plan,
      outline: abridged(outlineTopicDeletion(plan)),
      outcome: `delete ${formatList([...found.keys()], 10) || 'no topic'}`,
    };
  });
}

function carryOut(step: Step, deletion: Deletion): Promise<Outcome> {
  const { target, doomed } = deletion;
  return withCluster(step, target, async (cluster) => {
    const { ledger, owner } = await check(step, cluster, deletion, { mayBeReplaced: step.isRetry });
    // A topic that was never pawl's needs no entry once it is missing.
    const meant = doomed.filter(({ name, id }) => id ?? ledger.topics.get(name)?.digest);
    const { problems } = await remove(siteOf(step, target), cluster, {
      doomed: meant,
      ledger,
      owner,
      guard: guardOf(step),
    });
    expectNoProblem(problems.values());
    return { outcome: meant.some(({ id }) => id) ? 'they are gone' : undefined };
  });
}

/** After an earlier attempt has deleted a topic, a client may well have made it again. */
async function check(
  step: Step,
  cluster: Cluster,
  { target, doomed, timeMs }: Deletion,
  { mayBeReplaced = false } = {},
) {
  await expectNoOperator(step, target, 'topic');
  const [site, owner] = [siteOf(step, target), requestBy(step, '', timeMs)];
  const ledger = await readEntities(site);
  const rivals = await readRivals(site, 'topic', doomed, ledger.topics);
  const found = await describe(
    cluster,
    doomed.map(({ name }) => name),
  );
  const problems = doomed.flatMap(({ name, id }): Problem | [] => {
    if (!mayBeReplaced && (found.get(name)?.id ?? id) !== id)
      return {
        type: 'CONFLICT',
        message: `someone has created the topic ${name} since this operation was asked for`,
        nextStep: 'Nothing was deleted. If the new topic is to go too, run the command again',
      };
    return ownershipProblem('topic', { name, owner }, ledger.topics.get(name), rivals) ?? [];
  });
  expectNoProblem(problems);
  return { found, ledger, owner };
}

async function describe(cluster: Cluster, names: readonly string[]) {
  const answers = [...(await (await currentBroker(cluster)).client.topics.describe(names))];
  expectNoProblem(answers.flatMap(([name, answer]) => ('error' in answer ? [refused('topic', name, answer)] : [])));
  return new Map(answers.flatMap(([name, answer]) => ('id' in answer ? [[name, answer] as const] : [])));
}
