// Looks at the Kafka clusters of a namespace outside any operation, for the doctor and the metrics. It writes nothing.
import { isTurnedAway } from '../../clients/kafka/error.ts';
import { StatefulSet } from '../../clients/kube/apis/apps-v1.ts';
import { Secret } from '../../clients/kube/apis/core-v1.ts';
import { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { Kafka } from '../../clients/kube/apis/strimzi.ts';
import type { Clientset } from '../../clients/kube/clientset.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { isTerminating, refOf } from '../../clients/kube/status.ts';
import { looksLikeKafka } from '../../kafka/container.ts';
import { replacementWarnings } from '../../kafka/declared/authority.ts';
import { validityOf } from '../../kafka/declared/x509.ts';
import { LABELS, namesOf } from '../../kafka/declared/names.ts';
import { type Ailment, ailmentsOf, endOf } from '../../kafka/health.ts';
import { pauseAilments } from '../../kafka/strimzi-pause.ts';
import { messageOf } from '../../operations/failure.ts';
import type { Namespaced } from '../namespace.ts';
import { textsOf } from '../secret.ts';
import { Cluster } from './cluster.ts';
import { readKafka, readFreeze } from './strimzi.ts';
import { podSetsTarget, type Target } from './target.ts';

export interface Located {
  readonly namespace: string;
  readonly name: string;
  readonly target: Target;
}

export interface Health {
  readonly ailments: readonly Ailment[];
  /** The earliest end among the certificates that were seen. */
  readonly certificateEndMs?: number;
  /** What a person should know although nothing is wrong. */
  readonly warnings?: readonly string[];
}

/** Declared clusters and Strimzi's, in all namespaces if none is named. Kinds that pawl may not list are left out. */
export async function findClusters(kube: Clientset, namespace?: string): Promise<Located[]> {
  const strimziKind = await kube.discover(Kafka);
  const [sets, kafkas] = await Promise.all([
    itemsIfAny(kube.resource(PodSet, namespace).list({ labelSelector: LABELS.cluster })),
    strimziKind ? itemsIfAny(kube.resource(strimziKind, namespace).list()) : [],
  ]);
  const declared = sets
    .filter((set) => !isTerminating(set))
    .map(({ metadata: { namespace = '', labels } }) => {
      const name = labels[LABELS.cluster] ?? '';
      return [`${namespace}/${name}`, { namespace, name, target: podSetsTarget(name) }] as const;
    });
  return [
    ...new Map(declared).values(),
    ...kafkas.map(({ apiVersion, metadata: { namespace = '', name } }) => ({
      namespace,
      name,
      target: { strimzi: { name, apiVersion }, sets: [], reach: {} },
    })),
  ];
}

/** Each by itself, and asked without credentials. */
export async function findStatefulSets(kube: Clientset, namespace: string): Promise<Located[]> {
  return (await itemsIfAny(kube.resource(StatefulSet, namespace).list()))
    .filter(({ spec }) => spec.replicas > 0 && looksLikeKafka(spec.template.spec))
    .map(({ metadata: { name } }) => ({ namespace, name, target: { sets: [name], reach: {} } }));
}

/** Never throws: what keeps it from looking is an ailment too. */
export function checkHealth(kube: Clientset, { namespace, target }: Located): Promise<Health> {
  return combined({ kube, namespace }, target, [nodesHealth, storedCertificates, operatorHealth]);
}

/** The same, for a caller that asks the nodes itself. */
export function healthBesideNodes(place: Namespaced, target: Target): Promise<Health> {
  return combined(place, target, [storedCertificates, operatorHealth]);
}

async function combined(place: Namespaced, target: Target, looks: readonly (typeof nodesHealth)[]): Promise<Health> {
  const parts = await Promise.all(
    looks.map((look) =>
      look(place, target).catch((error: unknown): Health => ({ ailments: [unchecked(messageOf(error))] })),
    ),
  );
  const ends = parts.flatMap(({ certificateEndMs }) => certificateEndMs ?? []);
  return {
    ailments: parts.flatMap(({ ailments }) => ailments),
    warnings: parts.flatMap(({ warnings = [] }) => warnings),
    certificateEndMs: ends.length > 0 ? Math.min(...ends) : undefined,
  };
}

function nodesHealth(place: Namespaced, target: Target): Promise<Health> {
  return Cluster.observe(place, target, async (cluster) => {
    const members = await cluster.members();
    const snapshot = await cluster.quickSnapshot(members);
    // A node that is ready and turns pawl away may be serving as usual.
    const closed = snapshot.filter(
      ({ down, silence }) =>
        !down &&
        silence &&
        silence.problem !== 'expired' &&
        (isTurnedAway(silence.problem) || silence.problem === 'anonymous'),
    );
    const open = members.filter(({ name }) => !closed.some(({ pod }) => pod === name));
    const ends = snapshot.flatMap(({ answer }) => answer?.identity.validity?.endMs ?? []);
    return {
      ailments: [
        ...ailmentsOf({ members: open, snapshot, nowMs: Date.now() }),
        ...closed.slice(0, 1).map(({ pod, silence }) => unchecked(`${pod}: ${silence?.message}`)),
      ],
      certificateEndMs: ends.length > 0 ? Math.min(...ends) : undefined,
    };
  });
}

/** These are what a node shows after its next start, and those of listeners to which pawl does not connect. */
async function storedCertificates({ kube, namespace }: Namespaced, { podSets }: Target): Promise<Health> {
  if (podSets === undefined) return { ailments: [] };
  const { items } = await kube.resource(Secret, namespace).list({ labelSelector: `${LABELS.cluster}=${podSets}` });
  const stored = items.flatMap((secret) =>
    Object.entries(textsOf(secret))
      // Every Secret has a copy of the CA, so pawl's own speaks for all.
      .filter(([key]) => key.endsWith('.crt') && (key !== 'ca.crt' || secret.metadata.name === namesOf(podSets).admin))
      .map(([key, pem]) => ({ what: `${key} in ${refOf(secret)}`, object: refOf(secret), ...validityOf(pem) })),
  );
  return {
    ailments: stored.flatMap((each) => endOf(each.what, each, Date.now(), each.object)),
    warnings: replacementWarnings(podSets, new Map(items.map((secret) => [secret.metadata.name, textsOf(secret)]))),
    certificateEndMs: stored.length > 0 ? Math.min(...stored.map(({ endMs }) => endMs)) : undefined,
  };
}

async function operatorHealth(place: Namespaced, { strimzi }: Target): Promise<Health> {
  if (!strimzi) return { ailments: [] };
  const [kafka, freeze] = await Promise.all([readKafka(place, strimzi), readFreeze(place)]);
  return { ailments: [...(freeze ? [freeze] : []), ...pauseAilments(kafka)] };
}

function unchecked(why: string): Ailment {
  return { reason: 'Unchecked', message: `not all could be checked (${why})` };
}

function itemsIfAny<T>(listing: Promise<{ items: T[] }>): Promise<T[]> {
  return listing.then(
    ({ items }) => items,
    (error: unknown) => (hasStatus(error, 403, 404) ? [] : Promise.reject(error)),
  );
}
