// Whether restarting some nodes together is safe just now. Metadata lists a frozen broker as in sync for 9 s or
// more, so nothing is counted on that did not itself answer, and "cannot tell" is never safe.
import type { Identity } from '../clients/kafka/answers.ts';
import { isTurnedAway } from '../clients/kafka/error.ts';
import type { Blocker } from '../operations/blocker.ts';
import { assignmentsIn, hostedBy, replicasNeeded, topicsOf } from './assignments.ts';
import { formatList } from './format-list.ts';
import {
  aliveIn,
  answersIn,
  isFollowing,
  leaderTimeMs,
  type NodeEvidence,
  nodeOf,
  type Policy,
  perSnapshot,
  quorumIn,
  registeredIn,
  type Snapshot,
  troubleOf,
} from './snapshot.ts';

export type Verdict = { readonly kind: 'safe' } | { readonly kind: 'blocked'; readonly blocker: Blocker };

const SAFE: Verdict = { kind: 'safe' };
const DEFAULT_FETCH_TIMEOUT_MS = 2000;

export function judgeRestart(snapshot: Snapshot, pods: readonly string[], policy: Policy): Verdict {
  const leaving: Identity[] = [];
  for (const node of pods.map((pod) => nodeOf(snapshot, pod))) {
    if (node.answer) leaving.push(node.answer.identity);
    else
      return {
        kind: 'blocked',
        blocker: { reason: 'NodeSilent', message: silenceOf(node), object: `pod/${node.pod}` },
      };
  }
  const problem =
    denial(snapshot) ??
    quorumProblem(snapshot, leaving, policy) ??
    unknownNodes(snapshot) ??
    blindSpot(snapshot, leaving) ??
    shortfall(snapshot, leaving, policy);
  return problem ? blocked(snapshot, pods, problem) : SAFE;
}

/**
 * For a silent pod that the request wants replaced. It counts as down already, unless it is silent only towards us:
 * any node that the quorum's leader still hears from, and that no answering pod claims, may be this one.
 */
export function judgeReplacement(snapshot: Snapshot, pod: string, policy: Policy): Verdict {
  const suspects = unclaimedIds(snapshot)
    .filter((id) => isFollowing(snapshot, id, DEFAULT_FETCH_TIMEOUT_MS))
    .map((nodeId) => ({ nodeId, fetchTimeoutMs: DEFAULT_FETCH_TIMEOUT_MS }));
  const serving = suspects.filter(({ nodeId }) => hostedBy(snapshot, nodeId).some(({ isr }) => isr.includes(nodeId)));
  const problem =
    suspects.length > 0 && (quorumProblem(snapshot, suspects, policy) ?? shortfall(snapshot, serving, policy));
  return problem ? blocked(snapshot, [pod], problem) : SAFE;
}

type Leaving = readonly Pick<Identity, 'nodeId' | 'fetchTimeoutMs'>[];

/** A restart would begin a recovery again, so silence alone is no reason for one. */
function silenceOf(node: NodeEvidence): string {
  if (node.down?.startsWith('does not')) return `${troubleOf(node)}`;
  return `${troubleOf({ ...node, down: undefined })}${isTurnedAway(node.silence?.problem) ? '' : ', and may be recovering its logs'}`;
}

function denial(snapshot: Snapshot): Blocker | undefined {
  const message = answersIn(snapshot).find((answer) => answer.denial)?.denial;
  return message === undefined ? undefined : { reason: 'NotAuthorized', message };
}

function quorumProblem(snapshot: Snapshot, leaving: Leaving, policy: Policy): Blocker | undefined {
  const [quorum, nowMs] = [quorumIn(snapshot), leaderTimeMs(snapshot)];
  if (!quorum || nowMs === undefined)
    return { reason: 'NoQuorumLeader', message: 'no leader of the controller quorum answers' };
  const { voters } = quorum;
  const staying = voters.filter(({ id }) => !leaving.some(({ nodeId }) => nodeId === id));
  if (staying.length === voters.length) return undefined;

  const timeoutMs = Math.min(...leaving.map(({ fetchTimeoutMs }) => fetchTimeoutMs));
  const counted = staying.filter(
    ({ id, lastCaughtUpMs }) => aliveIn(snapshot).has(id) && lastCaughtUpMs >= 0 && nowMs - lastCaughtUpMs < timeoutMs,
  );
  const majority = Math.floor(voters.length / 2) + 1;
  const needed = policy.allowQuorumLoss ? Math.min(majority, voters.length - 1) : majority;
  if (counted.length >= needed) return undefined;
  const lost = staying.filter((voter) => !counted.includes(voter)).map(({ id }) => id);
  const detail = lost.length > 0 ? ` (not counted: node ${lost.join(', ')})` : '';
  return {
    reason: 'ControllerQuorum',
    message: `the restart would leave ${counted.length} of ${voters.length} controllers up and caught up, and the quorum needs ${needed}${detail}`,
  };
}

/** Voters and replicas that no answering pod claims to be. */
export function unclaimedIds(snapshot: Snapshot): number[] {
  const claimed = new Set(answersIn(snapshot).map(({ identity }) => identity.nodeId));
  const ids = new Set([...(quorumIn(snapshot)?.voters ?? []).map(({ id }) => id), ...assignmentsIn(snapshot).keys()]);
  return [...ids].filter((id) => !claimed.has(id)).sort((a, b) => a - b);
}

/** A node outside the roll's pods can be neither asked nor kept from restarting at the same moment. */
function unknownNodes(snapshot: Snapshot): Blocker | undefined {
  const unclaimed = unclaimedIds(snapshot);
  if (unclaimed.length <= snapshot.filter(({ answer }) => !answer).length) return undefined;
  return {
    reason: 'UnknownNode',
    message: `no known pod runs node ${formatList(unclaimed, 10)}, which votes or holds replicas`,
  };
}

/** What keeps the partitions from being judged at all. It holds up controllers too, so that no roll stops halfway for it. */
function blindSpot(snapshot: Snapshot, leaving: readonly Identity[]): Blocker | undefined {
  const answers = answersIn(snapshot);
  if (!answers.some(({ identity }) => identity.broker)) return undefined;
  const unreadable = (message: string): Blocker => ({ reason: 'MetadataUnreadable', message });
  if (!answers.some(({ metadata }) => metadata)) return unreadable('no broker lists the partitions');

  const hidden = hiddenTopics(snapshot);
  if (hidden.length > 0) {
    const message = `the brokers store ${formatList(hidden)} but do not list it, as when the credentials lack the ACL Describe on it`;
    return { reason: 'HiddenTopics', message };
  }
  const unlisted = answers.find(({ identity, stored }) => identity.broker && leaving.includes(identity) && !stored);
  if (unlisted) return unreadable(`node ${unlisted.identity.nodeId} does not list the topics on its disks`);
  const unknown = new Set([
    ...answers.flatMap(({ metadata }) => metadata?.unreadableTopics ?? []),
    ...topicsOf(
      leaving.flatMap(({ nodeId }) => hostedBy(snapshot, nodeId).filter(({ minIsr }) => minIsr === undefined)),
    ),
  ]);
  if (unknown.size > 0)
    return unreadable(`the brokers cannot describe ${formatList([...unknown])}, or its configuration`);

  // A move that completes while the broker is down changes the ISR that was judged.
  const reports = answers.flatMap(({ reassigning }) => (reassigning ? [reassigning] : []));
  if (reports.length === 0) return unreadable('no broker can tell whether a reassignment is running');
  const moving = [...new Set(reports.flat())].sort();
  return moving.length > 0
    ? { reason: 'Reassignment', message: `a reassignment of ${formatList(moving)} is running` }
    : undefined;
}

/** Metadata silently leaves out the topics that the caller may not describe. */
const hiddenTopics = perSnapshot((snapshot) => {
  const hidden = new Set(answersIn(snapshot).flatMap(({ stored }) => stored ?? []));
  for (const { metadata } of answersIn(snapshot))
    for (const { topic } of metadata?.partitions ?? []) hidden.delete(topic);
  return [...hidden].sort();
});

function shortfall(snapshot: Snapshot, leaving: Leaving, policy: Policy): Blocker | undefined {
  const gone = new Set(leaving.map(({ nodeId }) => nodeId));
  const [alive, registered, needed] = [aliveIn(snapshot), registeredIn(snapshot), replicasNeeded(policy)];
  const stays = (id: number) => alive.has(id) && registered.has(id) && !gone.has(id);
  const short = [...gone].flatMap((id) =>
    hostedBy(snapshot, id).filter((each) => each.isr.reduce((sum, one) => sum + Number(stays(one)), 0) < needed(each)),
  );
  if (short.length === 0) return undefined;

  const lost = new Set(
    short.flatMap(({ replicas, isr }) => replicas.filter((id) => !gone.has(id) && !(isr.includes(id) && stays(id)))),
  );
  const topics = topicsOf(short);
  const detail =
    lost.size > 0
      ? `not counted: node ${formatList(
          [...lost].sort((a, b) => a - b),
          10,
        )}`
      : 'they have too few replicas: add some, or accept that with --allow-unavailable';
  const limit = policy.isrMargin > 0 ? `min.insync.replicas + ${policy.isrMargin}` : 'min.insync.replicas';
  return {
    reason: 'InSyncReplicas',
    message: `the restart would take partitions of ${formatList(topics)} under ${limit} (${detail})`,
  };
}

/** A node in trouble is most likely the cause, so it comes first. */
function blocked(snapshot: Snapshot, pods: readonly string[], { reason, message }: Blocker): Verdict {
  const troubled = snapshot.filter((node) => !pods.includes(node.pod) && troubleOf(node));
  const [first] = troubled;
  const causes = first ? `${formatList(troubled.flatMap((node) => troubleOf(node) ?? []))}; ` : '';
  return { kind: 'blocked', blocker: { reason, message: causes + message, object: first && `pod/${first.pod}` } };
}
