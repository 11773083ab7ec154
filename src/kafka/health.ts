// What is wrong with a cluster, in the same words for a roll, an apply, the doctor and the metrics.
import type { Validity } from '../clients/kafka/answers.ts';
import type { Blocker } from '../operations/blocker.ts';
import { lostVotersIn } from './declared/voter-changes.ts';
import type { Member } from './members.ts';
import type { Situation } from './restart.ts';
import { diskTroubleOf, nodeOf, quorumIn, type Snapshot, troubleOf } from './snapshot.ts';

/** Each is a label's value in the metrics. */
export const AILMENTS = [
  'OfflineLogDirectory',
  'PodMissing',
  'NodeDown',
  'NoQuorumLeader',
  'CertificateExpiring',
  'CertificateExpired',
  'OperatorFrozen',
  'OperatorPaused',
  'Unchecked',
] as const;

export interface Ailment extends Blocker {
  readonly reason: (typeof AILMENTS)[number];
}

const NEAR_END_MS = 30 * 86_400_000;

export function ailmentsOf({ members, snapshot, nowMs }: Omit<Situation, 'budgets'>): Ailment[] {
  const ofNodes = members.flatMap((member): Ailment[] => {
    const { name, pod } = member;
    const [node, object] = [nodeOf(snapshot, name), `pod/${name}`];
    if (!pod) return [{ reason: 'PodMissing', message: `${name} does not exist: ${whyMissing(member)}`, object }];
    if (node.silence?.problem === 'expired')
      return [{ reason: 'CertificateExpired', message: `the certificate of ${name} has expired`, object }];
    const [disk, trouble, validity] = [diskTroubleOf(node), troubleOf(node), node.answer?.identity.validity];
    return [
      ...(trouble && trouble !== disk ? [{ reason: 'NodeDown', message: trouble, object } as const] : []),
      ...(disk ? [{ reason: 'OfflineLogDirectory', message: disk, object } as const] : []),
      ...(validity ? endOf(`the certificate of ${name}`, validity, nowMs, object) : []),
    ];
  });
  const isLeaderless = snapshot.some(({ answer }) => answer) && !quorumIn(snapshot);
  return isLeaderless
    ? [...ofNodes, { reason: 'NoQuorumLeader', message: 'no leader of the controller quorum answers' }]
    : [...ofNodes, ...lostDisksIn(snapshot)];
}

export function lostDisksIn(snapshot: Snapshot): Ailment[] {
  const quorum = quorumIn(snapshot);
  const ids = (quorum ? lostVotersIn(quorum) : []).map(({ id }) => id);
  return snapshot.flatMap(({ pod, answer }) =>
    answer && ids.includes(answer.identity.nodeId)
      ? {
          reason: 'NodeDown',
          message: `${pod} has a new disk, and does not vote until its voter is replaced`,
          object: `pod/${pod}`,
        }
      : [],
  );
}

/** A certificate is near its end in its last 30 days, or in its last third if that is shorter. */
export function endOf(what: string, { startMs, endMs }: Validity, nowMs: number, object: string): Ailment[] {
  const time = `${new Date(endMs).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
  if (endMs <= nowMs) return [{ reason: 'CertificateExpired', message: `${what} expired on ${time}`, object }];
  return endMs - nowMs < Math.min(NEAR_END_MS, (endMs - startMs) / 3)
    ? [{ reason: 'CertificateExpiring', message: `${what} expires on ${time}`, object }]
    : [];
}

/** A controller that runs makes a missing pod at once, unless Kubernetes refuses it. */
function whyMissing({ owner, obstacle }: Member): string {
  if (owner.kind === 'PodSet' && obstacle?.reason !== 'PodRefused')
    return 'no running pawl leader has recreated it. An apply does so once, and "pawl worker" or "pawl server --dev" for as long as it runs';
  return obstacle?.message ?? `see the Events of ${owner.kind.toLowerCase()}/${owner.name}`;
}

export function diskAdvice(cluster: string, namespace: string, pod: string): string {
  return `See the disk's error in the pod's log, and mend it. Then restart the node with "pawl kafka roll ${cluster} -n ${namespace} --pod ${pod}"`;
}
