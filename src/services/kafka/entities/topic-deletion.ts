import { setTimeout as sleep } from 'node:timers/promises';
import type { Problem } from '../../../kafka/entities/claims.ts';
import type { Owned } from '../../../kafka/entities/ledger.ts';
import type { Cluster } from '../cluster.ts';
import { type Guard, refused } from './converge.ts';
import { currentBroker, type Site, type StoredEntities, writeEntities } from './site.ts';

export interface Doomed {
  readonly name: string;
  /** Absent for a topic that does not exist, of which only the ledger's entry goes. */
  readonly id?: string;
}

/** It returns once a broker no longer has those that Kafka did not refuse. `owner` must have been checked against the ledger. */
export async function deleteTopics(
  site: Site,
  cluster: Cluster,
  { doomed, ledger, owner, guard }: { doomed: readonly Doomed[]; ledger: StoredEntities; owner: Owned; guard: Guard },
): Promise<{ problems: Map<string, Problem>; ledger: StoredEntities }> {
  const { client } = await currentBroker(cluster);
  const existing = doomed.flatMap(({ name, id }) => (id ? [{ name, id }] : []));
  await guard.confirm();
  const refusals = await client.topics.delete(existing);
  const going = existing.filter(({ name }) => !refusals.has(name));
  for (;;) {
    const found = await client.topics.describe(going.map(({ name }) => name));
    if (!going.some(({ name, id }) => (found.get(name) as Doomed | undefined)?.id === id)) break;
    await guard.waiting({ reason: 'Deleting', message: 'the brokers are deleting the topics' });
    await sleep(100);
  }
  // An entry with another id is that of a later topic.
  const gone = doomed.filter(
    ({ name, id }) => !refusals.has(name) && (!id || (ledger.topics.get(name)?.id ?? id) === id),
  );
  const topics = new Map([...ledger.topics, ...gone.map(({ name }) => [name, owner] as const)]);
  const nextStep = 'Remove the cause, such as delete.topic.enable=false or a missing ACL';
  return {
    problems: new Map([...refusals].map(([name, each]) => [name, { ...refused('topic', name, each), nextStep }])),
    ledger: await writeEntities(site, ledger, { ...ledger, topics }),
  };
}
