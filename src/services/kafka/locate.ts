// From the names in a request to the whole Kafka cluster.
import { isTurnedAway, KafkaError, mostTelling } from '../../clients/kafka/error.ts';
import { StatefulSet } from '../../clients/kube/apis/apps-v1.ts';
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import type { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { isOwnedBy, refOf } from '../../clients/kube/status.ts';
import { kafkaContainer, looksLikeKafka } from '../../kafka/container.ts';
import { LABELS } from '../../kafka/declared/names.ts';
import { formatList } from '../../kafka/format-list.ts';
import { suggestedLogin } from '../../kafka/login.ts';
import type { Member } from '../../kafka/members.ts';
import { recordOf } from '../../kafka/record.ts';
import { relativesOf, setsAddressed, setsNamed } from '../../kafka/siblings.ts';
import { answersIn, type Snapshot, troubleOf } from '../../kafka/snapshot.ts';
import { migrationOf } from '../../kafka/strimzi-pause.ts';
import { PawlError } from '../../operations/failure.ts';
import type { RollKafkaRequest } from '../../operations/roll-kafka.ts';
import type { Namespaced } from '../namespace.ts';
import type { Cluster } from './cluster.ts';
import { readLedger } from './inventory.ts';
import { readPodSets } from './podsets.ts';
import { findKafka, kafkaNames } from './strimzi.ts';
import type { Reach, Target } from './target.ts';

export type Naming = Pick<RollKafkaRequest, 'name' | 'otherNames' | 'selector'> & Reach;

/** A namespace, with a way to look at a Kafka cluster in it. A step's way keeps its connections for the next look. */
export interface Place extends Namespaced {
  look<T>(target: Target, use: (cluster: Cluster) => Promise<T>): Promise<T>;
}

/** `named` are the owners whose pods the request covers. The cluster's other pods are only watched. */
export async function locate(
  place: Place,
  request: Naming,
): Promise<{ target: Target & { clusterId: string }; named: string[] }> {
  const { name, otherNames, port, controllerPort, container, brokerCredentials, controllerCredentials } = request;
  const reach = { port, controllerPort, container, brokerCredentials, controllerCredentials };
  const kafka = name !== undefined && otherNames.length === 0 ? await findKafka(place, name) : undefined;
  if (kafka) {
    const { apiVersion, metadata, status } = kafka;
    const migration = migrationOf(kafka);
    if (migration)
      throw new PawlError('UNSUPPORTED', migration, { object: refOf(kafka), nextStep: 'Finish the migration first' });
    const target = { strimzi: { name: metadata.name, apiVersion }, sets: [], reach };
    const clusterId = status.clusterId ?? clusterIdOf([await sight(place, target)], metadata.name);
    return { target: { ...target, clusterId }, named: [metadata.name] };
  }

  const podSets = (await declaredSets(place)).filter(
    ({ metadata }) => otherNames.length === 0 && metadata.labels[LABELS.cluster] === name,
  );
  if (name !== undefined && podSets.length > 0) {
    const target = { podSets: name, sets: [], reach };
    const clusterId = (await readLedger(place, name))?.clusterId ?? clusterIdOf([await sight(place, target)], name);
    return { target: { ...target, clusterId }, named: podSets.map(({ metadata }) => metadata.name) };
  }

  const { items: sets } = await place.kube.resource(StatefulSet, place.namespace).list();
  const chosen = await choose(place, request, sets);
  const sightOf = (each: readonly StatefulSet[]) =>
    Promise.all(each.map(async (set) => ({ set, ...(await sightOfSet(place, set, reach)) })));
  const [own, relatives] = await Promise.all([sightOf(chosen), sightOf(relativesOf(chosen, sets))]);
  // Controllers for which there are no credentials are known only through their brokers.
  const vouching = relatives.filter(({ snapshot }) => setsAddressed(snapshot, chosen).length > 0);
  const named = chosen.map(({ metadata }) => metadata.name);
  const clusterId = clusterIdOf(
    own.some(({ ids }) => ids.length > 0) ? own : [...own, ...vouching],
    named.join(' and '),
  );

  const confirmed = [...own, ...relatives].filter(({ ids }) => ids.includes(clusterId));
  const strangers = relatives.filter(({ ids }) => ids.length > 0 && !ids.includes(clusterId)).map(({ set }) => set);
  const addressed = confirmed
    .flatMap(({ snapshot }) => setsAddressed(snapshot, sets))
    .filter((set) => !strangers.includes(set));
  const whole = new Set([...chosen, ...confirmed.map(({ set }) => set), ...addressed]);
  return { target: { sets: [...whole].map(({ metadata }) => metadata.name), reach, clusterId }, named };
}

/** Throws if some owner's pods are ready and none lets us in: the request is then at fault, and waiting is of no use. */
export function expectAccess(members: readonly Member[], snapshot: Snapshot): void {
  for (const [owner, own] of Map.groupBy(members, (member) => member.owner.name)) {
    const nodes = snapshot.filter(({ pod }) => own.some(({ name }) => name === pod));
    const ready = nodes.filter(({ down, silence }) => !down && silence?.problem !== 'silent');
    if (ready.length > 0 && !nodes.some(({ answer }) => answer)) throw noAnswer(ready, own, owner);
  }
}

/** None if the worker may not read PodSets: it may be meant for StatefulSets alone. */
function declaredSets(place: Place): Promise<PodSet[]> {
  return readPodSets(place).catch((error: unknown) => (hasStatus(error, 403) ? [] : Promise.reject(error)));
}

interface Sight {
  readonly members: readonly Member[];
  readonly snapshot: Snapshot;
  readonly ids: readonly string[];
}

function sight(place: Place, target: Target): Promise<Sight> {
  return place.look(target, async (cluster) => {
    const members = await cluster.members();
    const snapshot = await cluster.quickSnapshot(members);
    return { members, snapshot, ids: [...new Set(answersIn(snapshot).map(({ identity }) => identity.clusterId))] };
  });
}

/** Each set by itself, so that the answers of two clusters never mix. */
function sightOfSet(place: Place, { metadata }: StatefulSet, reach: Reach): Promise<Sight> {
  return sight(place, { sets: [metadata.name], reach });
}

function clusterIdOf(sights: readonly Sight[], name: string): string {
  const [id, other] = new Set(sights.flatMap(({ ids }) => ids));
  if (other !== undefined) {
    throw new PawlError('UNSAFE', `the pods of ${name} belong to different Kafka clusters (${id} and ${other})`, {
      nextStep: 'Roll one cluster at a time. If they should be one, check how their storage was formatted',
    });
  }
  const known =
    id ??
    sights
      .flatMap(({ members }) => members)
      .map(({ pod }) => recordOf(pod)?.clusterId)
      .find(Boolean);
  if (known === undefined)
    throw noAnswer(
      sights.flatMap(({ snapshot }) => snapshot),
      sights.flatMap(({ members }) => members),
      name,
    );
  return known;
}

function noAnswer(nodes: Snapshot, members: readonly Member[], name: string): Error {
  const worst = mostTelling(nodes.flatMap((node) => (node.silence ? [{ ...node.silence, node }] : [])));
  if (worst?.problem === 'zookeeper')
    return new KafkaError(
      'zookeeper',
      `${worst.node.pod} runs Kafka with ZooKeeper, and pawl rolls only KRaft clusters`,
    );
  const message = (why: string | undefined) => `no pod of ${name} answers as a Kafka node (${why ?? 'it has none'})`;
  const pod = members.find((member) => member.name === worst?.node.pod)?.pod;
  const login = pod && (worst?.problem === 'mismatch' || worst?.problem === 'denied') && suggestedLogin(pod);
  if (worst && login)
    return new PawlError('FORBIDDEN', message(`${worst.node.pod}: ${worst.message}`), {
      object: refOf(pod),
      nextStep: `The brokers' own login, as the pod gives it, is --sasl-mechanism ${login.mechanism} --sasl-username ${login.username} --sasl-secret ${login.secret}. A listener with TLS needs --tls-ca-secret too`,
    });
  if (!worst?.node.down || isTurnedAway(worst.problem))
    return new KafkaError(worst?.problem ?? 'silent', message(worst && `${worst.node.pod}: ${worst.message}`));
  return new PawlError('UNREACHABLE', message(troubleOf(worst.node)), {
    object: `pod/${worst.node.pod}`,
    nextStep: 'Roll again once a pod is ready',
  });
}

async function choose(
  place: Place,
  { name, otherNames, selector, container }: Naming,
  sets: readonly StatefulSet[],
): Promise<StatefulSet[]> {
  const { namespace } = place;
  const names = name === undefined ? [] : [name, ...otherNames];
  const missing = names.find((each) => setsNamed(each, sets).length === 0);
  const chosen = [
    ...new Set(
      selector === undefined ? names.flatMap((each) => setsNamed(each, sets)) : await select(place, selector, sets),
    ),
  ];
  if (missing !== undefined || chosen.length === 0) {
    const declared = new Set(
      (await declaredSets(place)).flatMap(({ metadata }) => metadata.labels[LABELS.cluster] ?? []),
    );
    const known = [...(await kafkaNames(place)), ...declared, ...sets.map(({ metadata }) => metadata.name)];
    const message =
      missing === undefined
        ? `no StatefulSet or pod of one matches ${selector} in namespace ${namespace}`
        : `there is no StatefulSet ${missing} in namespace ${namespace}, nor a Kafka cluster or release of that name`;
    throw new PawlError('NOT_FOUND', message, {
      nextStep: known.length > 0 ? `Name one of: ${formatList(known, 10)}` : 'Check the name, namespace and context',
    });
  }

  for (const { metadata, spec } of chosen) {
    const object = `statefulset/${metadata.name}`;
    if (spec.replicas === 0)
      throw new PawlError('NOT_FOUND', `the StatefulSet ${metadata.name} is scaled to zero`, {
        object,
        nextStep: 'Scale it up first',
      });
    if (kafkaContainer(spec.template.spec, container)) continue;
    const containers = spec.template.spec.containers.map((each) => each.name);
    throw new PawlError('NOT_FOUND', `the StatefulSet ${metadata.name} has no container ${container}`, {
      object,
      nextStep: `Choose from ${formatList(containers, 10)}`,
    });
  }
  return chosen;
}

/** A release's label also covers its ZooKeeper or its UI. */
async function select(
  { kube, namespace }: Namespaced,
  labelSelector: string,
  sets: readonly StatefulSet[],
): Promise<StatefulSet[]> {
  const [labelled, pods] = await Promise.all([
    kube.resource(StatefulSet, namespace).list({ labelSelector }),
    kube.resource(Pod, namespace).list({ labelSelector }),
  ]);
  const matching = sets.filter(
    (set) =>
      set.spec.replicas > 0 &&
      (labelled.items.some(({ metadata }) => metadata.uid === set.metadata.uid) ||
        pods.items.some((pod) => isOwnedBy(pod, set))),
  );
  const kafka = matching.filter(({ spec }) => looksLikeKafka(spec.template.spec));
  return kafka.length > 0 ? kafka : matching;
}
