import type { Address, Identity, Metadata, Quorum } from '../clients/kafka/answers.ts';
import type { Problem } from '../clients/kafka/error.ts';
import { formatList } from './format-list.ts';

/** One pod, and what its Kafka process said just now. */
export interface NodeEvidence {
  readonly pod: string;
  /** Why Kubernetes counts the pod as down, such as "is terminating". */
  readonly down?: string;
  /** Why there is no answer. */
  readonly silence?: { readonly problem: Problem; readonly message: string };
  readonly answer?: Answer;
}

/** Every node gives a sign of life. Only a few brokers, the witnesses, are asked for every partition. */
export interface Answer {
  readonly identity: Identity;
  /** From brokers: those that are registered and not fenced. */
  readonly brokers?: readonly Address[];
  /** From brokers. */
  readonly offlineDirectories?: readonly string[];
  /** From witnesses. */
  readonly metadata?: Metadata;
  readonly minIsr?: ReadonlyMap<string, number>;
  /** From witnesses and the brokers to be restarted: the topics on their disks. */
  readonly stored?: readonly string[];
  readonly quorum?: Quorum;
  /** Topics with a reassignment running. Undefined if the node could not tell. */
  readonly reassigning?: readonly string[];
  /** A right that the credentials lack. */
  readonly denial?: string;
}

export type Snapshot = readonly NodeEvidence[];

/** What the request accepts and demands. */
export interface Policy {
  readonly allowUnavailable: readonly string[];
  /** Topics, or "*" for all. A stored request may lack it. */
  readonly allowDataLoss?: readonly string[];
  readonly allowQuorumLoss: boolean;
  readonly isrMargin: number;
  readonly ignorePdb: boolean;
  readonly skip: readonly string[];
  readonly replaceUnresponsive: readonly string[];
}

/** Computes something of a snapshot once, however many verdicts draw on it. */
export function perSnapshot<T>(compute: (snapshot: Snapshot) => T): (snapshot: Snapshot) => T {
  const known = new WeakMap<Snapshot, { value: T }>();
  return (snapshot) => {
    const entry = known.get(snapshot) ?? { value: compute(snapshot) };
    known.set(snapshot, entry);
    return entry.value;
  };
}

const byPod = perSnapshot((snapshot) => new Map(snapshot.map((node) => [node.pod, node])));

export function nodeOf(snapshot: Snapshot, pod: string): NodeEvidence {
  return byPod(snapshot).get(pod) ?? { pod, down: 'is not part of the cluster' };
}

export function identityOf(snapshot: Snapshot, pod: string): Identity | undefined {
  return nodeOf(snapshot, pod).answer?.identity;
}

export function answersIn(snapshot: Snapshot): Answer[] {
  return snapshot.flatMap(({ answer }) => answer ?? []);
}

/** The word of the newest leader that answered. */
export const quorumIn = perSnapshot(
  (snapshot): Quorum | undefined =>
    answersIn(snapshot)
      .flatMap(({ quorum }) => quorum ?? [])
      .toSorted((a, b) => b.epoch - a.epoch)[0],
);

/** The quorum leader's present time, if it answered. */
export function leaderTimeMs(snapshot: Snapshot): number | undefined {
  const quorum = quorumIn(snapshot);
  return quorum?.voters.find(({ id }) => id === quorum.leader)?.lastCaughtUpMs;
}

/** Whether the leader has heard from the node within `withinMs`. Undefined if no leader answers. */
export function isFollowing(snapshot: Snapshot, nodeId: number, withinMs: number): boolean | undefined {
  const [quorum, nowMs] = [quorumIn(snapshot), leaderTimeMs(snapshot)];
  if (!quorum || nowMs === undefined) return undefined;
  return [...quorum.voters, ...quorum.observers].some(
    ({ id, lastFetchMs }) => id === nodeId && nowMs - lastFetchMs < withinMs,
  );
}

/**
 * The brokers that every answering broker lists as registered and not fenced. A broker lists only those that have the
 * listener on which it was asked, so while a listener is added or renamed, its list says nothing of the others.
 */
export const registeredIn = perSnapshot((snapshot): ReadonlySet<number> => {
  const answers = answersIn(snapshot);
  const listenersOf = new Map(answers.map(({ identity }) => [identity.nodeId, identity.listeners]));
  const lists = answers.flatMap(({ identity: { listener }, brokers }) =>
    brokers ? [{ listener, ids: new Set(brokers.map(({ id }) => id)) }] : [],
  );
  const mentioned = new Set(lists.flatMap(({ ids }) => [...ids]));
  return new Set(
    [...mentioned].filter((id) =>
      lists.every(
        ({ listener, ids }) => ids.has(id) || (listener && listenersOf.get(id)?.includes(listener) === false),
      ),
    ),
  );
});

/** The nodes that are up and have just answered. */
export const aliveIn = perSnapshot(
  (snapshot) => new Set(snapshot.flatMap(({ down, answer }) => (answer && !down ? [answer.identity.nodeId] : []))),
);

export function nodeIdsOf(snapshot: Snapshot, pods: readonly string[]): number[] {
  return pods.flatMap((pod) => identityOf(snapshot, pod)?.nodeId ?? []);
}

/** "kafka-1 is terminating", or undefined if the node is up, answers and has all its disks. */
export function troubleOf(node: NodeEvidence): string | undefined {
  const { pod, down, silence, answer } = node;
  if (down) return `${pod} ${down}`;
  return answer ? diskTroubleOf(node) : `${pod} is silent (${silence?.message ?? 'it was not asked'})`;
}

export function hasExpired(snapshot: Snapshot, pod: string): boolean {
  return nodeOf(snapshot, pod).silence?.problem === 'expired';
}

export function diskTroubleOf({ pod, answer }: NodeEvidence): string | undefined {
  const offline = answer?.offlineDirectories ?? [];
  return offline.length > 0 ? `${pod} has the offline log directory ${formatList(offline)}` : undefined;
}
