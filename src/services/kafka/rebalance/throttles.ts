// Reads, sets and restores the throttles of a batch.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Refusal } from '../../../clients/kafka/answers.ts';
import { ifAnswered, KafkaError } from '../../../clients/kafka/error.ts';
import type { Link } from '../../../clients/kafka/session.ts';
import { addedBy, type Move } from '../../../kafka/rebalance/moves.ts';
import type { MovesRecord } from '../../../kafka/rebalance/record.ts';
import {
  imposedValue,
  listOption,
  listsFor,
  rateOption,
  restoredValue,
  type SavedList,
  type SavedRate,
  SIDES,
  withEntries,
  withoutEntries,
} from '../../../kafka/rebalance/throttles.ts';
import { PawlError } from '../../../operations/failure.ts';
import type { Cluster } from '../cluster.ts';
import { currentBroker } from '../entities/site.ts';

type Saved = Pick<MovesRecord, 'lists' | 'rates'>;
type Rule<T> = (value: string | undefined, saved: T) => string | undefined;

const SHOWN_WITHIN_MS = 10_000;

/** What the throttles of these moves would change. It writes nothing. */
export async function throttlesFor(cluster: Cluster, moves: readonly Move[], rate: number): Promise<Saved> {
  const throttled = rate > 0 ? moves.filter((move) => addedBy(move).length > 0) : [];
  const ids = new Set(throttled.flatMap(({ from, to }) => [...from, ...to]));
  const links = (await cluster.brokers()).filter(({ identity }) => ids.has(identity.nodeId));
  const rates = links.map(async (link) => {
    const own = await readRates(link);
    return SIDES.map((side) => ({
      id: link.identity.nodeId,
      side,
      value: String(rate),
      before: own.get(rateOption(side)),
    }));
  });
  const [saved, options] = await Promise.all([
    Promise.all(rates),
    currentBroker(cluster).then((link) => readOptions(link, throttled)),
  ]);
  return {
    rates: saved.flat(),
    lists: listsFor(throttled, (topic, side) => options.get(topic)?.get(listOption(side))?.own),
  };
}

/** Returns once Kafka shows them, with the brokers that do not answer. */
export async function impose(cluster: Cluster, saved: Saved): Promise<SavedRate[]> {
  const unreached = await setRates(cluster, saved.rates, imposedValue);
  await setLists(cluster, saved.lists, withEntries);
  return unreached;
}

/**
 * Returns the rates that are left, as a broker takes a change of its own only while it answers. With `isBlind` it also
 * writes what looks restored, as a throttle that Kafka has taken may show only later.
 */
export async function restore(cluster: Cluster, saved: Saved, isBlind: boolean): Promise<SavedRate[]> {
  await setLists(cluster, saved.lists, withoutEntries, isBlind);
  return setRates(cluster, saved.rates, restoredValue, isBlind);
}

async function setRates(
  cluster: Cluster,
  rates: readonly SavedRate[],
  rule: Rule<SavedRate>,
  isBlind = false,
): Promise<SavedRate[]> {
  const links = rates.length > 0 ? await cluster.brokers() : [];
  const left = [...Map.groupBy(rates, ({ id }) => id)].map(async ([nodeId, own]) => {
    const link = links.find(({ identity }) => identity.nodeId === nodeId);
    if (!link) return own;
    const read = async (all = false) => {
      const values = await readRates(link);
      return own.flatMap((saved) =>
        changeOf(rateOption(saved.side), values.get(rateOption(saved.side)), saved, rule, all),
      );
    };
    const write = async (changes: Change[]) => {
      const message = await link.client.admin.alter(changes, { nodeId });
      if (message) throw refusedBy(`broker ${nodeId}`, { error: '', message });
    };
    return (await ifAnswered(untilShown(read, write, isBlind))) ? [] : own;
  });
  return (await Promise.all(left)).flat();
}

async function setLists(
  cluster: Cluster,
  lists: readonly SavedList[],
  rule: Rule<SavedList>,
  isBlind = false,
): Promise<void> {
  if (lists.length === 0) return;
  const link = await currentBroker(cluster);
  const read = async (all = false) =>
    [...(await readOptions(link, lists))].flatMap(([name, values]) => {
      const changes = lists
        .filter(({ topic }) => topic === name)
        .flatMap((saved) =>
          changeOf(listOption(saved.side), values.get(listOption(saved.side))?.own, saved, rule, all),
        );
      return changes.length > 0 ? [{ name, changes }] : [];
    });
  const write = async (topics: { name: string; changes: Change[] }[]) => {
    for (const [topic, refusal] of await link.client.topics.alter(topics, false))
      throw refusedBy(`the topic ${topic}`, refusal);
  };
  await untilShown(read, write, isBlind);
}

interface Change {
  readonly name: string;
  readonly value?: string;
}

function changeOf<T>(name: string, present: string | undefined, saved: T, rule: Rule<T>, all: boolean): Change[] {
  const value = rule(present, saved);
  return value === present && !all ? [] : [{ name, value }];
}

/** A broker shows a change a moment after the controller has taken it. */
async function untilShown<T>(
  read: (all?: boolean) => Promise<T[]>,
  write: (changes: T[]) => Promise<void>,
  isBlind: boolean,
): Promise<true> {
  const changes = await read(isBlind);
  if (changes.length === 0) return true;
  await write(changes);
  for (const endMs = performance.now() + SHOWN_WITHIN_MS; performance.now() < endMs; await sleep(30))
    if ((await read()).length === 0) return true;
  throw new KafkaError('rejected', 'Kafka does not show the change of a throttle that it has taken');
}

function readRates({ client, identity }: Link): Promise<Map<string, string>> {
  return client.admin.ownOverrides(identity.nodeId, SIDES.map(rateOption));
}

/** It leaves out the topics that have been deleted. */
async function readOptions({ client }: Link, of: readonly { topic: string }[]) {
  const names = [...(await client.topics.describe([...new Set(of.map(({ topic }) => topic))])).keys()];
  const answers = await client.topics.options(names.map((name) => ({ name, options: SIDES.map(listOption) })));
  return new Map(
    [...answers].map(([topic, answer]) => {
      if ('error' in answer) throw refusedBy(`the topic ${topic}`, answer);
      return [topic, answer];
    }),
  );
}

function refusedBy(what: string, { error, message }: Refusal): PawlError {
  const isDenied = error.endsWith('AUTHORIZATION_FAILED');
  return new PawlError(isDenied ? 'FORBIDDEN' : 'UNSUPPORTED', `Kafka refuses the throttle of ${what}: ${message}`, {
    nextStep: `${isDenied ? 'Give the credentials the ACLs DescribeConfigs and AlterConfigs on it' : 'Remove the cause'}, or move without one by --throttle 0`,
  });
}
