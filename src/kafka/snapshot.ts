import type { Identity, Metadata, Quorum } from '../clients/kafka/answers.ts';

/** One pod, and what its Kafka process said just now. */
export interface NodeEvidence {
  readonly pod: string;
  /** Why Kubernetes counts the pod as down, such as "is terminating". */
  readonly down?: string;
  /** Why there is no answer. */
  readonly silence?: string;
  readonly answer?: Answer;
}

export interface Answer {
  readonly identity: Identity;
  /** From brokers. */
  readonly metadata?: Metadata;
  readonly minIsr?: ReadonlyMap<string, number>;
  readonly quorum?: Quorum;
  /** Topics with a reassignment running. Undefined if the node could not tell. */
  readonly reassigning?: readonly string[];
}

export type Snapshot = readonly NodeEvidence[];

export interface Consent {
  readonly allowUnavailable: readonly string[];
  readonly allowQuorumLoss: boolean;
}

export function answersIn(snapshot: Snapshot): Answer[] {
  return snapshot.flatMap(({ answer }) => answer ?? []);
}

/** The word of the newest leader that answered. */
export function quorumIn(snapshot: Snapshot): Quorum | undefined {
  return answersIn(snapshot)
    .flatMap(({ quorum }) => quorum ?? [])
    .toSorted((a, b) => b.epoch - a.epoch)[0];
}

export function nodeIdsOf(snapshot: Snapshot, pods: readonly string[]): number[] {
  return snapshot.flatMap(({ pod, answer }) => (answer && pods.includes(pod) ? [answer.identity.nodeId] : []));
}

/** "kafka-1 is terminating", or undefined if the node is up and answers. */
export function troubleOf({ pod, down, silence, answer }: NodeEvidence): string | undefined {
  if (down) return `${pod} ${down}`;
  return answer ? undefined : `${pod} is silent (${silence ?? 'it was not asked'})`;
}

/** "a, b, c and 4 more" */
export function some(names: readonly string[], shown = 3): string {
  const more = names.length > shown ? ` and ${names.length - shown} more` : '';
  return names.slice(0, shown).join(', ') + more;
}
