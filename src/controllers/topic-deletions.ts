// Deletes a topic with its resource, if that is marked as deletable. Only such a resource has a finalizer.
import { type EntityResource, TopicResource } from '../clients/kube/apis/pawl-v1alpha1.ts';
import { Namespace } from '../clients/kube/apis/core-v1.ts';
import { hasStatus } from '../clients/kube/rest.ts';
import { isTerminating } from '../clients/kube/status.ts';
import { DELETABLE, isLeftAlone } from '../kafka/entities/schema.ts';
import { crdUidOf, isResourceDeleted } from '../services/kafka/binding.ts';
import type { Cluster } from '../services/kafka/cluster.ts';
import type { Guard } from '../services/kafka/entities/converge.ts';
import { readResources } from '../services/kafka/entities/resources.ts';
import type { Site, StoredEntities } from '../services/kafka/entities/site.ts';
import { deleteTopics } from '../services/kafka/entities/topic-deletion.ts';
import type { Namespaced } from '../services/namespace.ts';
import { type Report, stalledBy } from './entity-status.ts';
import type { Grace } from './grace.ts';
import type { Spared } from './spared.ts';

const FINALIZER = 'pawl.dev/delete-topic';

/**
 * Returns the resources as they then are. One that goes with its namespace, its CRD or its cluster asks for no topic to
 * be deleted, and is let go at once, so that it can hold up none of those.
 */
export async function keepFinalizers(
  place: Namespaced,
  cluster: string,
  resources: readonly EntityResource[],
  spared: Spared,
  isRunning: boolean,
): Promise<EntityResource[]> {
  const isAnyGoing = resources.some((each) => isTerminating(each) && hasFinalizer(each));
  const mayDelete = isAnyGoing && isRunning && (await standsFirm(place, cluster));
  const kept: EntityResource[] = [];
  for (const resource of resources) {
    const isWanted = isMarked(resource, spared) && (!isTerminating(resource) || (mayDelete && hasFinalizer(resource)));
    const next = isWanted === hasFinalizer(resource) ? resource : await setFinalizer(place, resource, isWanted);
    kept.push(next ?? resource);
  }
  return kept;
}

/** The reports are for those whose topic Kafka will not delete. */
export async function deleteMarked(
  { key, site, cluster, ledger: before }: { key: string; site: Site; cluster: Cluster; ledger: StoredEntities },
  cached: readonly EntityResource[],
  { spared, grace, guard }: { spared: Spared; grace: Grace; guard: Guard },
): Promise<{ ledger: StoredEntities; reports: Report[]; isWaiting: boolean }> {
  const isGoing = (each: EntityResource) => isTerminating(each) && hasFinalizer(each) && isMarked(each, spared);
  // Only what the pass knows to be going may go, as it makes the topics of all other resources again.
  const uids = cached.filter(isGoing).map(({ metadata }) => metadata.uid);
  const due = grace.due(key, 'topic', uids);
  const waiting = { ledger: before, reports: [], isWaiting: uids.length > 0 };
  if (due.size === 0) return waiting;
  const { podSets = '' } = site.target;
  // What makes this safe is read again: the mark, that no other resource means the topic, and why this one goes.
  const resources = await readResources(site, 'topic', podSets);
  if (!(await standsFirm(site, podSets))) return waiting;
  const going = new Map(
    resources.filter((each) => isGoing(each) && due.has(each.metadata.uid)).map((each) => [each.metadata.uid, each]),
  );
  const wanted = new Set(resources.filter((each) => !isGoing(each)).map(topicNameOf));
  const doomed = [...before.topics].flatMap(([name, { id, resource = '' }]) =>
    id && going.has(resource) && !wanted.has(name) ? [{ name, id, resource }] : [],
  );
  const { problems, ledger } = await deleteTopics(site, cluster, { doomed, ledger: before, owner: {}, guard });
  const reports: Report[] = [];
  for (const [uid, resource] of going) {
    const problem = problems.get(doomed.find((each) => each.resource === uid)?.name ?? '');
    const nextStep = `${problem?.nextStep}. To keep the topic, remove the annotation ${DELETABLE}`;
    if (problem) reports.push({ resource, verdict: stalledBy({ ...problem, nextStep }) });
    else await setFinalizer(site, resource, false);
  }
  return { ledger, reports, isWaiting: due.size < uids.length };
}

function isMarked({ metadata }: EntityResource, spared: Spared): boolean {
  const isDeletable = metadata.annotations[DELETABLE]?.toLowerCase() === 'true';
  return isDeletable && !isLeftAlone(metadata) && !metadata.finalizers.includes('orphan') && !spared.has(metadata.uid);
}

function hasFinalizer({ metadata }: EntityResource): boolean {
  return metadata.finalizers.includes(FINALIZER);
}

/** The spec need not be valid. */
function topicNameOf({ metadata, spec }: EntityResource): string {
  const { topicName } = (spec ?? {}) as { topicName?: string | number };
  return String(topicName ?? metadata.name);
}

async function standsFirm(place: Namespaced, cluster: string): Promise<boolean> {
  const { kube, namespace } = place;
  const [own, crd] = await Promise.all([kube.resource(Namespace).get(namespace), crdUidOf(kube, TopicResource)]);
  return own !== undefined && !isTerminating(own) && crd !== undefined && !(await isResourceDeleted(place, cluster));
}

/** Undefined if the resource has changed or gone, which brings another pass. */
function setFinalizer({ kube, namespace }: Namespaced, { metadata }: EntityResource, isWanted: boolean) {
  const finalizers = [...metadata.finalizers.filter((each) => each !== FINALIZER), ...(isWanted ? [FINALIZER] : [])];
  return kube
    .resource(TopicResource, namespace)
    .patch(metadata.name, { metadata: { resourceVersion: metadata.resourceVersion, finalizers } })
    .catch((error: unknown) => (hasStatus(error, 404, 409) ? undefined : Promise.reject(error)));
}
