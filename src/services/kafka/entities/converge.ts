// Brings topics or users to what is claimed, for an operation's step and for the leader alike. The ledger says what
// pawl is about to set before Kafka is told, so whatever a crash leaves is known to be pawl's.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Refusal } from '../../../clients/kafka/answers.ts';
import { ifAnswered } from '../../../clients/kafka/error.ts';
import type { Link } from '../../../clients/kafka/session.ts';
import {
  type Claim,
  type Judged,
  ownershipProblem,
  type Problem,
  type Rivals,
  type Verdict,
} from '../../../kafka/entities/claims.ts';
import type { EntityLedger, Owned } from '../../../kafka/entities/ledger.ts';
import { formatList } from '../../../kafka/format-list.ts';
import type { Blocker } from '../../../operations/blocker.ts';
import type { Cluster } from '../cluster.ts';
import { currentBroker, type Site, type StoredEntities, writeEntities } from './site.ts';

/** Without any progress for this long, a change that Kafka has taken and does not show counts as failed. */
const PATIENCE_MS = 60_000;
/** A broker shows nothing of a batch until it has made all its logs, so a large change gets longer. */
const PATIENCE_FOR_EACH_MS = 50;

export interface Guard {
  /** Comes before each batch of writes, and may throw. */
  confirm(): Promise<void>;
  /** Comes before each pause, and may throw. */
  waiting(blocker: Blocker): Promise<void>;
}

export interface Done<Entry> {
  readonly problems: ReadonlyMap<string, Problem>;
  /** Those that the work has changed. */
  readonly entries?: ReadonlyMap<string, Entry>;
  /** The last one of each sort of change. A broker that shows these has got all that came before. */
  readonly last: readonly string[];
}

/** Topics or users. One serves for one pass. */
export interface Entities<C extends Claim, Entry extends Owned, Work> {
  readonly noun: 'topic' | 'user';
  entriesIn(ledger: EntityLedger): ReadonlyMap<string, Entry>;
  /** Without a broker, the cluster is taken to be empty. */
  judge(
    broker: Link | undefined,
    claims: readonly C[],
    entries: ReadonlyMap<string, Entry>,
  ): Promise<Judged<Entry, Work>[]>;
  /** What Kafka would refuse of the work. It changes nothing. */
  rehearse?(broker: Link | undefined, verdicts: readonly Verdict<Entry, Work>[]): Promise<ReadonlyMap<string, Problem>>;
  carryOut(broker: Link, verdicts: readonly Verdict<Entry, Work>[], guard: Guard): Promise<Done<Entry>>;
}

export interface Pass<C extends Claim, Entry extends Owned, Work> {
  readonly entities: Entities<C, Entry, Work>;
  readonly claims: readonly C[];
  readonly ledger: StoredEntities;
  readonly rivals: Rivals;
}

export interface Outcome<Entry, Work> {
  /** As they were before any work. */
  readonly verdicts: readonly Verdict<Entry, Work>[];
  readonly problems: ReadonlyMap<string, Problem>;
}

export function refused(noun: string, name: string, { error, message }: Refusal): Problem {
  return error.endsWith('AUTHORIZATION_FAILED')
    ? {
        type: 'FORBIDDEN',
        message: `pawl's credentials may not change the ${noun} ${name} (${error})`,
        nextStep: 'Give them the ACLs, or name others with the --sasl-* and --tls-* flags',
      }
    : {
        type: 'UNSUPPORTED',
        message: `Kafka refuses the ${noun} ${name}: ${message}`,
        nextStep: 'Correct its document',
      };
}

async function judgeAll<C extends Claim, Entry extends Owned, Work>(
  broker: Link | undefined,
  { entities, claims, ledger, rivals }: Pass<C, Entry, Work>,
) {
  const [entries, problems] = [entities.entriesIn(ledger), new Map<string, Problem>()];
  for (const claim of claims) {
    const problem = ownershipProblem(entities.noun, claim, entries.get(claim.name), rivals);
    if (problem) problems.set(claim.name, problem);
  }
  const free = claims.filter(({ name }) => !problems.has(name));
  return { verdicts: sortOut(await entities.judge(broker, free, entries), problems), problems };
}

/** It writes nothing. */
export async function forecast<C extends Claim, Entry extends Owned, Work>(
  broker: Link | undefined,
  pass: Pass<C, Entry, Work>,
): Promise<Outcome<Entry, Work>> {
  if (pass.claims.length === 0) return { verdicts: [], problems: new Map() };
  const { verdicts, problems } = await judgeAll(broker, pass);
  const refusals = (await pass.entities.rehearse?.(broker, verdicts)) ?? new Map<string, Problem>();
  return {
    verdicts: verdicts.filter(({ name }) => !refusals.has(name)),
    problems: new Map([...problems, ...refusals]),
  };
}

/** With `isAllOrNothing`, one claim that is refused beforehand keeps all from being written. */
export async function converge<C extends Claim, Entry extends Owned, Work>(
  site: Site,
  cluster: Cluster,
  pass: Pass<C, Entry, Work>,
  { guard, isAllOrNothing }: { guard: Guard; isAllOrNothing: boolean },
): Promise<Outcome<Entry, Work> & { ledger: StoredEntities }> {
  const { entities } = pass;
  let { ledger } = pass;
  if (pass.claims.length === 0) return { verdicts: [], problems: new Map(), ledger };
  const broker = await currentBroker(cluster);
  const { verdicts, problems } = await judgeAll(broker, pass);
  if (isAllOrNothing && problems.size > 0) return { verdicts: [], problems, ledger };
  const entries = new Map([
    ...entities.entriesIn(ledger),
    ...verdicts.map(({ name, entry }) => [name, entry] as const),
  ]);
  const save = async (beforeWrite?: () => Promise<void>) => {
    ledger = await writeEntities(site, ledger, { ...ledger, [`${entities.noun}s`]: new Map(entries) }, beforeWrite);
  };
  const working = verdicts.filter(({ work }) => work);
  // Taking note of what is so needs no open window.
  await save(working.length > 0 ? () => guard.confirm() : undefined);
  if (working.length === 0) return { verdicts, problems, ledger };
  const done = await entities.carryOut(broker, working, guard);
  for (const [name, problem] of done.problems) problems.set(name, problem);
  for (const [name, entry] of done.entries ?? []) entries.set(name, entry);

  const claims = new Map(pass.claims.map((claim) => [claim.name, claim]));
  const unseenBy = async (link: Link, names: readonly string[]) => {
    const asked = names.flatMap((name) => (problems.has(name) ? [] : (claims.get(name) ?? [])));
    const again = sortOut(await entities.judge(link, asked, entries), problems);
    if (link === broker) for (const { name, entry, work } of again) if (!work) entries.set(name, entry);
    return again.flatMap(({ name, work }) => (work ? [name] : []));
  };
  const patienceMs = PATIENCE_MS + working.length * PATIENCE_FOR_EACH_MS;
  const awaitOn = async (link: Link, names: readonly string[]) => {
    let [left, sinceMs] = [await unseenBy(link, names), performance.now()];
    for (let pauseMs = 20; left.length > 0 && performance.now() - sinceMs < patienceMs; pauseMs *= 2) {
      const message = `broker ${link.identity.nodeId} does not show all changes to ${entities.noun}s yet`;
      if (pauseMs > 500) await guard.waiting({ reason: 'Verifying', message });
      await sleep(Math.min(pauseMs, 500));
      const still = await unseenBy(link, left);
      [left, sinceMs] = [still, still.length < left.length ? performance.now() : sinceMs];
    }
    for (const name of left) problems.set(name, unseen(entities.noun, name, link, verdicts));
  };
  await awaitOn(broker, done.last);
  await awaitOn(
    broker,
    working.map(({ name }) => name),
  );
  await save();
  // A client may begin at any broker. One that is down reads the changes before it serves again.
  const others = (await cluster.brokers()).filter(({ identity }) => identity.nodeId !== broker.identity.nodeId);
  await Promise.all(others.map((link) => ifAnswered(awaitOn(link, done.last))));
  return { verdicts, problems, ledger };
}

function sortOut<Entry, Work>(
  judged: readonly Judged<Entry, Work>[],
  problems: Map<string, Problem>,
): Verdict<Entry, Work>[] {
  return judged.filter((each): each is Verdict<Entry, Work> => {
    if ('problem' in each) problems.set(each.name, each.problem);
    return !('problem' in each);
  });
}

function unseen(
  noun: string,
  name: string,
  { identity }: Link,
  verdicts: readonly Verdict<unknown, unknown>[],
): Problem {
  const details = formatList(verdicts.find((each) => each.name === name)?.details ?? []);
  return {
    type: 'CONFLICT',
    message: `Kafka has taken the change to the ${noun} ${name} (${details}), and broker ${identity.nodeId} does not show it`,
    nextStep: "See that broker's log, and whether something else keeps changing it back",
  };
}
