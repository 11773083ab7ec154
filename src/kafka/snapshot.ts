import type { Address, Identity, Metadata, Quorum } from '../clients/kafka/answers.ts';
import type { Problem } from '../clients/kafka/error.ts';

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

/** The brokers that every answering broker lists as registered and not fenced. */
export const registeredIn = perSnapshot((snapshot): ReadonlySet<number> => {
  const lists = answersIn(snapshot).flatMap(({ brokers }) => (brokers ? [brokers] : []));
  const mentions = new Map<number, number>();
  for (const list of lists) for (const { id } of list) mentions.set(id, (mentions.get(id) ?? 0) + 1);
  return new Set([...mentions].filter(([, count]) => count === lists.length).map(([id]) => id));
});

export function nodeIdsOf(snapshot: Snapshot, pods: readonly string[]): number[] {
  return pods.flatMap((pod) => identityOf(snapshot, pod)?.nodeId ?? []);
}

/** "kafka-1 is terminating", or undefined if the node is up and answers. */
export function troubleOf({ pod, down, silence, answer }: NodeEvidence): string | undefined {
  if (down) return `${pod} ${down}`;
  return answer ? undefined : `${pod} is silent (${silence?.message ?? 'it was not asked'})`;
}

/** "a, b, c and 4 more" */
export function some(names: readonly (string | number)[], shown = 3): string {
  const more = names.length > shown ? ` and ${names.length - shown} more` : '';
  return names.slice(0, shown).join(', ') + more;
}
