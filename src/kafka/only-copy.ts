// What would be gone for good with some pods, because their storage goes with them and no other node has a copy.
import type { Pod } from '../clients/kube/apis/core-v1.ts';
import { assignmentsIn, hostedBy, topicsOf } from './assignments.ts';
import { kafkaContainer, losesData } from './container.ts';
import { LABELS } from './declared/names.ts';
import { formatList } from './format-list.ts';
import type { Member } from './members.ts';
import { recordOf } from './record.ts';
import { unclaimedIds } from './safety.ts';
import { aliveIn, answersIn, identityOf, type Policy, quorumIn, type Snapshot } from './snapshot.ts';

export interface Loss {
  readonly message: string;
  /** Those that the request must still name. */
  readonly topics: readonly string[];
}

/** As consent, it covers every topic. As a loss, it means that no broker can tell which there are. */
export const ALL_TOPICS = '*';

export type Consent = Pick<Policy, 'allowDataLoss'>;

interface View {
  readonly snapshot: Snapshot;
  readonly container?: string;
}

/**
 * For pods that are deleted together. With `awaitsSync`, a replica that is down or behind counts as a copy, since the
 * restart will wait for it.
 */
export function lossOf(
  members: readonly Member[],
  view: View,
  { allowDataLoss = [] }: Consent,
  { awaitsSync = false } = {},
): Loss | undefined {
  const { snapshot } = view;
  const nodes = members.flatMap((member) => ephemeralPartsOf(member, view) ?? []);
  if (nodes.length === 0 || allowDataLoss.includes(ALL_TOPICS)) return undefined;

  const [brokers, controllers] = [nodes.filter(({ logs }) => logs), nodes.filter(({ metadata }) => metadata)];
  const losesMetadata = controllers.length > 0 && !keepsMetadata(snapshot, controllers);
  if (!losesMetadata && brokers.length === 0) return undefined;
  const pods = formatList(
    (losesMetadata ? controllers : brokers).map(({ name }) => name),
    10,
  );
  const where = `the storage of ${pods} goes with the pod`;
  const views = answersIn(snapshot).flatMap(({ metadata }) => metadata ?? []);
  if (views.length === 0 || views.some(({ unreadableTopics }) => unreadableTopics.length > 0))
    return {
      message: `${where}, and no broker can tell which topics have their only copy there`,
      topics: [ALL_TOPICS],
    };

  const gone = new Set(brokers.flatMap(({ ids }) => ids));
  const doomed = losesMetadata
    ? [...assignmentsIn(snapshot).values()].flat()
    : [...gone]
        .flatMap((id) => hostedBy(snapshot, id))
        .filter(({ replicas, isr }) =>
          (awaitsSync ? replicas : isr.filter((id) => aliveIn(snapshot).has(id))).every((id) => gone.has(id)),
        );
  const topics = topicsOf(doomed).filter((topic) => !allowDataLoss.includes(topic));
  const what = losesMetadata
    ? "the cluster's metadata, so deleting it would destroy"
    : 'partitions, so deleting it would destroy records of';
  return topics.length > 0
    ? { message: `${where} and holds the only copy of ${what} ${formatList(topics, 10)}`, topics }
    : undefined;
}

/** Undefined if the pod takes nothing with it. A silent pod may be any node that it is not known not to be. */
export function ephemeralPartsOf(
  { name, pod }: Member,
  { snapshot, container: containerName }: View,
): { name: string; ids: number[]; logs: boolean; metadata: boolean } | undefined {
  const container = pod && kafkaContainer(pod.spec, containerName);
  if (!pod || !container || !hasRun(pod, container.name)) return undefined;
  const identity = identityOf(snapshot, name);
  const { labels } = pod.metadata;
  const mayBe = (role: 'broker' | 'controller') =>
    identity?.[role] ?? (labels[LABELS[role]] ?? labels[`strimzi.io/${role}-role`]) !== 'false';
  const logs = mayBe('broker') && losesData(pod, container, identity?.directories ?? []);
  const metadata =
    mayBe('controller') && losesData(pod, container, identity?.metadataDirectory ? [identity.metadataDirectory] : []);
  const id = identity?.nodeId ?? recordOf(pod)?.nodeId ?? Number(labels[LABELS.node]);
  return logs || metadata ? { name, ids: Number.isNaN(id) ? unclaimedIds(snapshot) : [id], logs, metadata } : undefined;
}

/** Empty voters that are a majority can elect one of themselves, which then truncates the others' logs. */
function keepsMetadata(snapshot: Snapshot, emptied: readonly { ids: readonly number[] }[]): boolean {
  const voters = quorumIn(snapshot)?.voters;
  const count = emptied.filter(({ ids }) => voters?.some(({ id }) => ids.includes(id))).length;
  return voters !== undefined && 2 * count <= voters.length;
}

function hasRun({ status }: Pod, container: string): boolean {
  return status.containerStatuses.some(
    ({ name, state, lastState, restartCount }) =>
      name === container && (restartCount > 0 || Boolean(state.running ?? state.terminated ?? lastState.terminated)),
  );
}
