// Asks every broker what it stores, and plans the moves from that.
import { setImmediate as nextLoop } from 'node:timers/promises';
import type { LogDirectory } from '../../../clients/kafka/answers.ts';
import { ifAnswered, KafkaError } from '../../../clients/kafka/error.ts';
import type { Link } from '../../../clients/kafka/session.ts';
import { topicsOf } from '../../../kafka/assignments.ts';
import { idsWith } from '../../../kafka/declared/ledger.ts';
import { type Broker, keyOf, type Sliced } from '../../../kafka/rebalance/moves.ts';
import { roomIn, type Surveyed } from '../../../kafka/rebalance/readiness.ts';
import { troubleOf } from '../../../kafka/snapshot.ts';
import type { Cluster } from '../cluster.ts';
import { currentBroker, type Site } from '../entities/site.ts';
import { readLedger } from '../inventory.ts';

const SLICE_MS = 20;

export async function inSlices<T>(work: Sliced<T>): Promise<T> {
  for (let untilMs = performance.now() + SLICE_MS; ; ) {
    const next = work.next();
    if (next.done) return next.value;
    if (performance.now() < untilMs) continue;
    await nextLoop();
    untilMs = performance.now() + SLICE_MS;
  }
}

/** A partition that is moving counts as having arrived. */
export async function surveyReplicas(site: Site, cluster: Cluster): Promise<Surveyed> {
  const { podSets } = site.target;
  const snapshot = await cluster.quickSnapshot(await cluster.members());
  const [links, ledger] = await Promise.all([
    cluster.brokers(),
    podSets === undefined ? undefined : readLedger(site, podSets),
  ]);
  const { client } = await currentBroker(cluster);
  const sizes = new Map<string, number[]>();
  const offline: number[] = [];
  const registered = new Set((await client.brokers()).map(({ id }) => id));

  const describe = async ({ client: own, identity: { nodeId: id, rack } }: Link): Promise<Broker> => {
    const cordoned = (await own.admin.option(id, 'cordoned.log.dirs'))?.split(',').map((path) => path.trim()) ?? [];
    const directories = await own.replicas.directories();
    for (const { topic, index, bytes } of directories.flatMap(({ replicas }) => replicas)) {
      const ofTopic = sizes.get(topic) ?? [];
      ofTopic[index] = Math.max(ofTopic[index] ?? 0, bytes);
      sizes.set(topic, ofTopic);
    }
    if (directories.some(({ isOffline }) => isOffline)) offline.push(id);
    const isOpen = ({ path }: LogDirectory) => !cordoned.includes('*') && !cordoned.includes(path);
    // An apply that is held between two batches must not find its brokers filled again.
    const isCordoned = !directories.some(isOpen) || ledger?.retiring.some((each) => each.id === id);
    return { id, rack, isCordoned, ...roomIn(directories.filter(isOpen)) };
  };
  // Disks come before metadata, so that a topic created in between does not look hidden.
  const described = await Promise.all(links.map((link) => ifAnswered(describe(link))));
  const running = await client.replicas.reassignments();
  const { partitions, unreadableTopics } = await client.metadata();
  if (unreadableTopics[0]) throw new KafkaError('rejected', `the brokers cannot describe ${unreadableTopics[0]}`);

  const targets = new Map(running.map((each) => [keyOf(each), each.target]));
  return {
    brokers: described.flatMap((broker) => (broker && registered.has(broker.id) ? [broker] : [])),
    partitions:
      targets.size === 0
        ? partitions
        : partitions.map((each) => ({ ...each, replicas: targets.get(keyOf(each)) ?? each.replicas })),
    sizes,
    running,
    minIsr: await client.minIsr(topicsOf(partitions)),
    offline,
    troubles: [
      ...snapshot.flatMap((node) => troubleOf(node) ?? []),
      ...links.flatMap(({ identity: { nodeId } }, at) =>
        described[at] && registered.has(nodeId) ? [] : `broker ${nodeId} is fenced or slow`,
      ),
    ],
    declared: ledger && idsWith(ledger, 'broker'),
  };
}
