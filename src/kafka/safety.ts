// Whether a restart is safe just now. Metadata lists a frozen broker as in sync for 9 s or more, so nothing is
// counted on that did not itself answer, and "cannot tell" is never safe.
import type { Partition } from '../clients/kafka/answers.ts';
import type { Finding } from '../clients/kube/status.ts';
import { answersIn, type Consent, nodeIdsOf, quorumIn, type Snapshot, some, troubleOf } from './snapshot.ts';

export type Verdict = { readonly kind: 'safe' } | { readonly kind: 'blocked'; readonly blocker: Finding };

/** A partition as all answering brokers see it together. */
interface Agreed {
  readonly topic: string;
  /** Listed by any broker. */
  readonly replicas: readonly number[];
  /** Listed by every broker. */
  readonly isr: readonly number[];
  /** The highest that any broker reports. */
  readonly minIsr: number | undefined;
}

export function judgeRestart(snapshot: Snapshot, pod: string, consent: Consent): Verdict {
  const node = snapshot.find((other) => other.pod === pod) ?? { pod, down: 'is not part of the cluster' };
  // A silent node may be recovering its logs, which a restart would begin again.
  if (!node.answer)
    return blocked('NodeSilent', `${troubleOf({ ...node, down: undefined })}, and may be recovering its logs`, pod);

  const { identity } = node.answer;
  const others = snapshot.filter((other) => other !== node);
  const troubled = others.filter(troubleOf);
  const alive = nodeIdsOf(
    others,
    others.filter((other) => !troubleOf(other)).map((other) => other.pod),
  ).filter((id) => id !== identity.nodeId);
  const problem =
    quorumProblem(snapshot, identity, alive, consent) ??
    (identity.broker ? partitionProblem(snapshot, identity.nodeId, alive, consent) : undefined);
  if (!problem) return { kind: 'safe' };

  const causes = troubled.length > 0 ? `${some(troubled.flatMap((other) => troubleOf(other) ?? []))}; ` : '';
  return blocked(problem.reason, `${causes}${problem.message}`, troubled[0]?.pod ?? pod);
}

/** What no amount of waiting makes safe: the topics that need consent, and whether the quorum does. */
export function findUnsafe(
  snapshot: Snapshot,
  pods: readonly string[],
  consent: Consent,
): { topics: string[]; quorumOf?: number } {
  const ids = nodeIdsOf(snapshot, pods);
  const topics = agreedPartitions(snapshot)
    .filter(({ replicas, minIsr = 0 }) => replicas.length <= minIsr && replicas.some((id) => ids.includes(id)))
    .map(({ topic }) => topic)
    .filter((topic) => !consent.allowUnavailable.includes(topic));
  const voters = quorumIn(snapshot)?.voters ?? [];
  const losesQuorum = voters.length <= 2 && !consent.allowQuorumLoss && voters.some(({ id }) => ids.includes(id));
  return { topics: [...new Set(topics)].sort(), quorumOf: losesQuorum ? voters.length : undefined };
}

function quorumProblem(
  snapshot: Snapshot,
  node: { nodeId: number; fetchTimeoutMs: number },
  alive: readonly number[],
  consent: Consent,
): Finding | undefined {
  const quorum = quorumIn(snapshot);
  const nowMs = quorum?.voters.find(({ id }) => id === quorum.leader)?.lastCaughtUpMs;
  if (!quorum || nowMs === undefined)
    return { reason: 'NoQuorumLeader', message: 'no leader of the controller quorum answers' };
  const { voters } = quorum;
  if (!voters.some(({ id }) => id === node.nodeId)) return undefined;

  const counted = voters.filter(
    ({ id, lastCaughtUpMs }) =>
      alive.includes(id) && lastCaughtUpMs >= 0 && nowMs - lastCaughtUpMs < node.fetchTimeoutMs,
  );
  const majority = Math.floor(voters.length / 2) + 1;
  const needed = consent.allowQuorumLoss ? Math.min(majority, voters.length - 1) : majority;
  if (counted.length >= needed) return undefined;
  const lost = voters.filter((voter) => voter.id !== node.nodeId && !counted.includes(voter)).map(({ id }) => id);
  const detail = lost.length > 0 ? ` (not counted: node ${lost.join(', ')})` : '';
  return {
    reason: 'ControllerQuorum',
    message: `the restart would leave ${counted.length} of ${voters.length} controllers up and caught up, and the quorum needs ${needed}${detail}`,
  };
}

function partitionProblem(
  snapshot: Snapshot,
  nodeId: number,
  alive: readonly number[],
  consent: Consent,
): Finding | undefined {
  const brokers = answersIn(snapshot).filter(({ identity }) => identity.broker);
  const unreadable = brokers.flatMap(({ metadata }) => metadata?.unreadableTopics ?? ['any topic']);
  const hosted = agreedPartitions(snapshot).filter(({ replicas }) => replicas.includes(nodeId));
  const unknown = [
    ...new Set([...unreadable, ...hosted.filter(({ minIsr }) => minIsr === undefined).map(({ topic }) => topic)]),
  ];
  if (unknown.length > 0)
    return { reason: 'MetadataUnreadable', message: `the brokers cannot describe ${some(unknown)}` };

  // A move that completes while the broker is down changes the ISR that was judged.
  const reports = brokers.flatMap(({ reassigning }) => (reassigning ? [reassigning] : []));
  if (reports.length === 0)
    return { reason: 'MetadataUnreadable', message: 'no broker can tell whether a reassignment is running' };
  const moving = [...new Set(reports.flat())].sort();
  if (moving.length > 0) return { reason: 'Reassignment', message: `a reassignment of ${some(moving)} is running` };

  const short = hosted.filter(({ topic, replicas, isr, minIsr = Infinity }) => {
    // Consent covers only what cannot be helped: every other replica must still be in sync.
    const needed = consent.allowUnavailable.includes(topic) ? Math.min(minIsr, replicas.length - 1) : minIsr;
    return isr.filter((id) => alive.includes(id)).length < needed;
  });
  if (short.length === 0) return undefined;
  const lost = new Set(
    short.flatMap(({ replicas, isr }) =>
      replicas.filter((id) => id !== nodeId && !(isr.includes(id) && alive.includes(id))),
    ),
  );
  const detail =
    lost.size > 0 ? `not counted: node ${[...lost].sort((a, b) => a - b).join(', ')}` : 'they have too few replicas';
  const topics = some([...new Set(short.map(({ topic }) => topic))].sort());
  return {
    reason: 'InSyncReplicas',
    message: `the restart would take partitions of ${topics} under min.insync.replicas (${detail})`,
  };
}

function agreedPartitions(snapshot: Snapshot): Agreed[] {
  const brokers = answersIn(snapshot).filter(({ metadata }) => metadata);
  const nameOf = ({ topic, index }: Partition) => `${topic}-${index}`;
  const views = Map.groupBy(
    brokers.flatMap(({ metadata }) => metadata?.partitions ?? []),
    nameOf,
  );
  return [...views.values()].map((seen) => {
    const topic = seen[0]?.topic ?? '';
    const replicas = [...new Set(seen.flatMap((view) => view.replicas))];
    const inEveryView = (id: number) => seen.length === brokers.length && seen.every(({ isr }) => isr.includes(id));
    const minIsrs = brokers.flatMap(({ minIsr }) => minIsr?.get(topic) ?? []);
    return {
      topic,
      replicas,
      isr: replicas.filter(inEveryView),
      minIsr: minIsrs.length > 0 ? Math.max(...minIsrs) : undefined,
    };
  });
}

function blocked(reason: string, message: string, pod: string): Verdict {
  return { kind: 'blocked', blocker: { reason, message, object: `pod/${pod}` } };
}
