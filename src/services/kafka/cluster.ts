import { expectKafkaError, ifAnswered, isTurnedAway, KafkaError, mostTelling } from '../../clients/kafka/error.ts';
import { type Link, type NoLink, Session } from '../../clients/kafka/session.ts';
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import { PodDisruptionBudget } from '../../clients/kube/apis/policy-v1.ts';
import { isReady, isTerminating } from '../../clients/kube/status.ts';
import { asDeclared } from '../../kafka/declared/budget.ts';
import { downReason, type Member } from '../../kafka/members.ts';
import type { Situation } from '../../kafka/restart.ts';
import type { Answer, NodeEvidence, Snapshot } from '../../kafka/snapshot.ts';
import { vouchFor } from '../../kafka/voters.ts';
import { witnessCount } from '../../kafka/witnesses.ts';
import type { Namespaced } from '../namespace.ts';
import { collectNodeState, type Questions } from './node-state.ts';
import { podSetSource } from './podsets.ts';
import { statefulSetSource } from './statefulsets.ts';
import { strimziSource } from './strimzi.ts';
import type { Source, Target } from './target.ts';

export interface Evidence extends Situation {
  /** The time since the first question was sent. */
  ageMs(): number;
}

type Contacts = readonly { readonly pod: Pod; readonly contact: Link | NoLink }[];

/** So that a frozen bystander does not slow every quick snapshot. */
const RETRY_BYSTANDERS_AFTER_MS = 3000;

/** One reader's view of a Kafka cluster. */
export class Cluster {
  readonly target: Target;
  readonly #place: Namespaced;
  readonly #source: Source;
  readonly #session: Session;
  #partitions?: number;

  /** The caller closes the session. */
  constructor(place: Namespaced, target: Target, session: Session, source = sourceOf(place, target)) {
    this.target = target;
    this.#place = place;
    this.#source = source;
    this.#session = session;
    this.#partitions = target.partitions;
  }

  /** For reading only. It shares no connection with an operation's steps, and creates no pod. */
  static async observe<T>(
    place: Namespaced,
    target: Target,
    use: (cluster: Cluster) => Promise<T>,
    source?: Source,
  ): Promise<T> {
    const session = new Session(place.kube, place.namespace);
    const close = () => session.close();
    place.signal?.addEventListener('abort', close);
    try {
      return await use(new Cluster(place, target, session, source));
    } finally {
      place.signal?.removeEventListener('abort', close);
      close();
    }
  }

  members(): Promise<Member[]> {
    return this.#source.members();
  }

  /** Everything that a restart of the `subjects` is judged on, gathered at one moment. With none named, any restart. */
  async safetySnapshot(subjects: readonly string[]): Promise<Evidence> {
    // Connecting can take seconds, so it is over before the clock starts.
    const before = await this.members();
    const contacts = await this.#connect(before, () => 0);
    this.#partitions ??= await countPartitions(contacts);
    const questions = { subjects: uidsOf(before, subjects), witnesses: witnessCount(this.#partitions ?? 0) };

    const { podSets } = this.target;
    const [wallMs, monotonicMs] = [Date.now(), performance.now()];
    const [members, budgets, evidenceFor] = await Promise.all([
      this.members(),
      this.#source.budgets?.() ?? this.#listBudgets(),
      this.#ask(contacts, questions, () => true),
    ]);
    return {
      members,
      budgets: podSets === undefined ? budgets : asDeclared(podSets, budgets, members),
      snapshot: evidenceFor(members),
      nowMs: Date.now(),
      container: this.target.reach.container,
      // The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
      ageMs: () => Math.max(Date.now() - wallMs, performance.now() - monotonicMs),
    };
  }

  /** A cheaper look: who answers, and the quorum. With `subjects`, also their partitions, and less care for the others. */
  async quickSnapshot(members: readonly Member[], subjects?: readonly string[]): Promise<Snapshot> {
    const matters = ({ metadata }: Pod) => subjects?.includes(metadata.name) ?? true;
    const contacts = await this.#connect(members, (pod) => (matters(pod) ? 0 : RETRY_BYSTANDERS_AFTER_MS));
    return (await this.#ask(contacts, { subjects: uidsOf(members, subjects ?? []) }, matters))(members);
  }

  async link(pod: Pod): Promise<Link> {
    const contact = await this.#contact(pod, 0);
    if ('error' in contact) throw contact.error;
    return contact;
  }

  /** The ready brokers that answer. If some turn pawl away and none answers, that is thrown. */
  async brokers(): Promise<Link[]> {
    const ready = (await this.members()).filter(({ pod }) => pod && isReady(pod));
    const contacts = (await this.#connect(ready, () => RETRY_BYSTANDERS_AFTER_MS)).map(({ contact }) => contact);
    const links = contacts.flatMap((contact) => ('error' in contact || !contact.identity.broker ? [] : [contact]));
    const worst = mostTelling(
      contacts.flatMap((contact) => ('error' in contact && !contact.probePort ? [contact.error] : [])),
    );
    if (links.length === 0 && worst && isTurnedAway(worst.problem)) throw worst;
    return links;
  }

  /** The certificates that the pod shows on this port to a new connection, as PEM. */
  async chainAt(pod: Pod, port: number): Promise<string> {
    const [endpoint] = await this.#source.endpoints(pod);
    return this.#session.chainAt(pod, port, endpoint?.security.tls?.context);
  }

  async #listBudgets(): Promise<PodDisruptionBudget[]> {
    return (await this.#place.kube.resource(PodDisruptionBudget, this.#place.namespace).list()).items;
  }

  #connect(members: readonly Member[], retryAfterMs: (pod: Pod) => number): Promise<Contacts> {
    const pods = members.flatMap(({ pod }) => (pod && !isTerminating(pod) ? [pod] : []));
    return Promise.all(pods.map(async (pod) => ({ pod, contact: await this.#contact(pod, retryAfterMs(pod)) })));
  }

  async #contact(pod: Pod, retryAfterMs: number): Promise<Link | NoLink> {
    const { clusterId } = this.target;
    const contact = await this.#session.link(pod, await this.#source.endpoints(pod), retryAfterMs);
    if ('error' in contact || clusterId === undefined || contact.identity.clusterId === clusterId) return contact;
    return { error: new KafkaError('mismatch', `it belongs to the Kafka cluster ${contact.identity.clusterId}`) };
  }

  /** Answers are matched by UID, so an old pod's answer never speaks for its replacement. */
  async #ask(
    contacts: Contacts,
    questions: Questions,
    mayProbe: (pod: Pod) => boolean,
  ): Promise<(members: readonly Member[]) => Snapshot> {
    const links = new Map(
      contacts.flatMap(({ pod, contact }) => ('error' in contact ? [] : [[pod.metadata.uid, contact] as const])),
    );
    const unlinked = new Map<string, KafkaError>();
    const alive = new Set<string>();
    const probes = contacts.map(async ({ pod, contact }) => {
      if (!('error' in contact)) return;
      const { uid } = pod.metadata;
      unlinked.set(uid, contact.error);
      if (contact.probePort === undefined || !mayProbe(pod)) return;
      await this.#session.probe(pod, contact.probePort).then(
        () => alive.add(uid),
        (error: unknown) => unlinked.set(uid, expectKafkaError(error)),
      );
    });
    const [answers] = await Promise.all([collectNodeState(links, questions), Promise.all(probes)]);

    return (members) => {
      const said = (uid = '') =>
        answers.get(uid) ?? unlinked.get(uid) ?? new KafkaError('no-route', 'it has only just appeared');
      const direct = members.map((member) => evidenceOf(member, said(member.pod?.metadata.uid)));
      if (alive.size === 0) return direct;
      return members.map((member) => {
        const { pod } = member;
        return evidenceOf(
          member,
          (pod && alive.has(pod.metadata.uid) && vouchFor(pod, direct)) || said(pod?.metadata.uid),
        );
      });
    };
  }
}

function sourceOf(place: Namespaced, target: Target): Source {
  if (target.strimzi) return strimziSource(place, target.strimzi, target.reach);
  return target.podSets ? podSetSource(place, target.podSets) : statefulSetSource(place, target);
}

function evidenceOf(member: Member, said: Answer | KafkaError): NodeEvidence {
  const node = { pod: member.name, down: downReason(member) };
  return said instanceof KafkaError
    ? { ...node, silence: { problem: said.problem, message: said.message } }
    : { ...node, answer: said };
}

function uidsOf(members: readonly Member[], names: readonly string[]): string[] {
  return members.flatMap(({ name, pod }) => (pod && names.includes(name) ? [pod.metadata.uid] : []));
}

async function countPartitions(contacts: Contacts): Promise<number | undefined> {
  const broker = contacts
    .flatMap(({ contact }) => ('error' in contact ? [] : [contact]))
    .find(({ identity }) => identity.broker);
  return broker && (await ifAnswered(broker.client.metadata()))?.partitions.length;
}
