// Nodes that are no longer declared as what they are. Each runs on unchanged for as long as it holds a replica or a vote.
import type { PodManifest } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { hostedBy, topicsOf } from '../assignments.ts';
import { formatList } from '../format-list.ts';
import { answersIn, isFollowing, quorumIn, type Snapshot } from '../snapshot.ts';
import { idsWith, type Ledger } from './ledger.ts';
import { LABELS, LEAVING, LOADED } from './names.ts';
import { type Draft, withHash, withStamps } from './objects.ts';
import { ofKind } from './of-kind.ts';
import type { Objection } from './refusals.ts';
import { AUTHORIZER } from './security.ts';

export interface Leaving {
  readonly id: number;
  readonly name: string;
  /** The roles that it gives up. */
  readonly broker: boolean;
  readonly controller: boolean;
}

/** Kafka's default for `broker.session.timeout.ms`. */
const CUT_OFF_AFTER_MS = 9000;
const ONCE_IT_ANSWERS = 'Apply with the earlier replicas first, and remove nodes once the cluster answers';

function manifestsIn(present: readonly KubeObject[]): PodManifest[] {
  return ofKind('PodSet', present).flatMap(({ spec }) => spec.pods);
}

/** Those that a PodSet still has in a role that they give up. */
export function leavingIn({ retiring, quorum }: Ledger, present: readonly KubeObject[]): Leaving[] {
  return manifestsIn(present).flatMap(({ metadata: { name, labels } }) => {
    const id = Number(labels[LABELS.node]);
    const broker = labels[LABELS.broker] === 'true' && retiring.some((each) => each.id === id);
    const controller =
      labels[LABELS.controller] === 'true' && (quorum?.retiring.some((each) => each.id === id) ?? false);
    return broker || controller ? [{ id, name, broker, controller }] : [];
  });
}

/** One that knows only controllers that have gone would list for ever the replicas that it last heard of. */
function withoutCutOff(snapshot: Snapshot, leaving: readonly Leaving[]): Snapshot {
  const cutOff = new Set(
    leaving.flatMap(({ id, name }) => (isFollowing(snapshot, id, CUT_OFF_AFTER_MS) === false ? name : [])),
  );
  return snapshot.filter(({ pod, answer }) => answer?.quorum || !cutOff.has(pod));
}

/** Those that must stay for now, with the roles in which they are still needed. */
export function neededAmong(leaving: readonly Leaving[], whole: Snapshot): Leaving[] {
  const snapshot = withoutCutOff(whole, leaving);
  return leaving.flatMap((node) => {
    const broker = node.broker && hostedBy(snapshot, node.id).length > 0;
    const controller = node.controller && (quorumIn(snapshot)?.voters.some(({ id }) => id === node.id) ?? true);
    return broker || controller ? [{ ...node, broker, controller }] : [];
  });
}

/** "Cannot tell" is not safe. The nodes in `running` can be emptied, and so may hold replicas. */
export function removalObjection(
  ledger: Ledger,
  whole: Snapshot,
  running: readonly Leaving[] = [],
): Objection | undefined {
  const snapshot = withoutCutOff(whole, running);
  const [ids, voters] = [ledger.retiring, running.filter(({ controller }) => controller)].map((nodes) =>
    nodes.map(({ id }) => id),
  ) as [number[], number[]];
  const views = answersIn(snapshot).flatMap(({ metadata }) => metadata ?? []);
  if (ids.length > 0 && (views.length === 0 || views.some(({ unreadableTopics }) => unreadableTopics.length > 0)))
    return {
      message: `no broker can tell whether node ${formatList(ids, 10)} still holds replicas, so it cannot be removed`,
      nextStep: ONCE_IT_ANSWERS,
    };
  if (voters.length > 0 && !quorumIn(snapshot)) return withoutLeader(voters);
  const holding = ids.filter(
    (id) => hostedBy(snapshot, id).length > 0 && !running.some((node) => node.id === id && node.broker),
  );
  if (holding.length === 0) return undefined;
  return {
    message: `node ${formatList(holding, 10)} is no longer a broker, but still holds replicas of ${formatList(topicsOf(holding.flatMap((id) => hostedBy(snapshot, id))), 10)}`,
    nextStep: 'Its claims are kept. Apply with the node again to get it back, and then apply this again',
  };
}

/** Only a quorum that has a leader can let voters go. `before` is the ledger in the cluster. */
export function leaderlessObjection(
  before: Ledger | undefined,
  { quorum }: Ledger,
  snapshot: Snapshot,
): Objection | undefined {
  const ids = before
    ? idsWith(before, 'controller').filter((id) => quorum?.retiring.some((each) => each.id === id))
    : [];
  return ids.length > 0 && !quorumIn(snapshot) ? withoutLeader(ids) : undefined;
}

function withoutLeader(ids: readonly number[]): Objection {
  return {
    message: `the quorum has no leader, so node ${formatList(ids, 10)} cannot be removed from it`,
    nextStep: ONCE_IT_ANSWERS,
  };
}

/** A node that stays unchanged while the others roll would be cut off by these changes, or be a way around them. */
export function strandingObjection(
  needed: readonly Leaving[],
  drafts: readonly Draft[],
  present: readonly KubeObject[],
): Objection | undefined {
  const staying = drafts.flatMap((draft) => (draft.kind === 'PodSet' ? draft.spec.pods : []));
  for (const { name, annotations, labels } of manifestsIn(present).map(({ metadata }) => metadata)) {
    if (!needed.some((node) => node.name === name)) continue;
    const peer = staying.find(({ metadata }) => metadata.labels[LABELS.broker] === labels[LABELS.broker]);
    const differs = (key: string, other = peer) => other && annotations[key] !== other.metadata.annotations[key];
    const own = staying.find(({ metadata }) => metadata.name === name)?.metadata.labels;
    const gainsVote = own?.[LABELS.controller] === 'true' && labels[LABELS.controller] !== 'true';
    const what =
      (gainsVote && 'the voters') ||
      (differs(AUTHORIZER, staying[0]) && 'authorization') ||
      (differs(LOADED.ca) && 'a CA') ||
      (LOADED.protocols in annotations && differs(LOADED.protocols) && 'the listeners');
    if (what)
      return {
        message: `${what} would change while ${name}, which is to go, runs on unchanged until it has handed over`,
        nextStep: 'Apply the two changes one after the other',
        object: `pod/${name}`,
      };
  }
  return undefined;
}

/** The drafts, but with these nodes as they are now. */
export function withNodesKept(
  drafts: readonly Draft[],
  present: readonly KubeObject[],
  kept: readonly Leaving[],
): Draft[] {
  const isKept = ({ metadata }: { metadata: { name: string } }) => kept.some(({ name }) => name === metadata.name);
  const sets = ofKind('PodSet', present).filter(({ spec }) => spec.pods.some(isKept));
  const others = drafts.filter((draft) =>
    draft.kind === 'PodSet'
      ? !sets.some(({ metadata }) => metadata.name === draft.metadata.name)
      : !(draft.kind === 'ConfigMap' && isKept(draft)),
  );
  return [
    ...others,
    ...sets.map(({ metadata: { name, labels }, spec }) => {
      const draft = drafts.find((each) => each.kind === 'PodSet' && each.metadata.name === name);
      const declared = draft?.kind === 'PodSet' ? draft.spec.pods.filter((pod) => !isKept(pod)) : [];
      const pods = [...declared, ...spec.pods.filter(isKept).map((pod) => withStamps(pod, { [LEAVING]: 'true' }))];
      const metadata = draft?.metadata ?? { name, labels, annotations: {} };
      return withHash({ kind: 'PodSet', metadata, spec: { selector: spec.selector, pods } });
    }),
  ];
}
