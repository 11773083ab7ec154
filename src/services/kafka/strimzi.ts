import type { Setting } from '../../clients/kafka/answers.ts';
import { Lease } from '../../clients/kube/apis/coordination-v1.ts';
import { ConfigMap, Pod, Secret } from '../../clients/kube/apis/core-v1.ts';
import { Kafka, strimziKinds, type StrimziPodSet } from '../../clients/kube/apis/strimzi.ts';
import { hasStatus, ifAllowed } from '../../clients/kube/rest.ts';
import type { Member } from '../../kafka/members.ts';
import { type Freeze, freezeOf } from '../../kafka/strimzi-pause.ts';
import {
  certificateChanges,
  nodeSelector,
  optionChanges,
  podSetWarnings,
  strimziMembers,
} from '../../kafka/strimzi.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Namespaced } from '../namespace.ts';
import { readSecret } from '../secret.ts';
import {
  CREDENTIALS_MAX_AGE_MS,
  type Credentials,
  requestedEndpoints,
  secureContext,
  securityOf,
} from './credentials.ts';
import { cached, type Reach, type Source, type StrimziRef } from './target.ts';

const OPERATOR_LEASE = 'strimzi-cluster-operator';
const PORTS = { replication: 9091, controlPlane: 9090 };

/** Undefined also if the worker may not read Kafka resources: it may be meant for StatefulSets alone. */
export async function findKafka({ kube, namespace }: Namespaced, name: string): Promise<Kafka | undefined> {
  const kind = await kube.discover(Kafka);
  return kind && ifAllowed(kube.resource(kind, namespace).get(name));
}

/** For suggestions only. */
export async function kafkaNames({ kube, namespace }: Namespaced): Promise<string[]> {
  const kind = await kube.discover(Kafka);
  const listed = await (kind &&
    kube
      .resource(kind, namespace)
      .list()
      .catch(() => undefined));
  return (listed?.items ?? []).map(({ metadata }) => metadata.name);
}

export async function readKafka({ kube, namespace }: Namespaced, { name, apiVersion }: StrimziRef): Promise<Kafka> {
  const kafka = await kube.resource(strimziKinds(apiVersion).Kafka, namespace).get(name);
  if (kafka) return kafka;
  throw new PawlError('NOT_FOUND', `someone deleted the Kafka resource ${name}`, {
    object: `kafka/${name}`,
    nextStep: 'Create it again',
  });
}

/** Undefined also if pawl may read no Lease of the operator's, or it runs without one. */
export async function readFreeze({ kube, namespace }: Namespaced): Promise<Freeze | undefined> {
  const all = await ifAllowed(kube.resource(Lease).list({ fieldSelector: `metadata.name=${OPERATOR_LEASE}` }));
  const own = all
    ? all.items.find(({ metadata }) => metadata.namespace === namespace)
    : await ifAllowed(kube.resource(Lease, namespace).get(OPERATOR_LEASE));
  return freezeOf(own ? [own] : (all?.items ?? []), Date.now());
}

export function strimziSource(place: Namespaced, ref: StrimziRef, reach: Reach): Source {
  const { kube, namespace } = place;
  const kafka = cached(Infinity, () => readKafka(place, ref));
  const identity = cached(CREDENTIALS_MAX_AGE_MS, async () => operatorIdentity(place, await kafka()));
  return {
    async members() {
      const [owner, sets, pods] = await Promise.all([
        kafka(),
        readPodSets(place, ref),
        kube.resource(Pod, namespace).list({ labelSelector: nodeSelector(ref.name) }),
      ]);
      return strimziMembers(owner, sets, pods.items);
    },
    // With credentials of its own, as a KafkaUser has, the request needs no access to the operator's.
    endpoints: reach.brokerCredentials
      ? requestedEndpoints(place, reach)
      : async (pod) => {
          const isBroker = pod.metadata.labels['strimzi.io/broker-role'] !== 'false';
          const port = isBroker ? (reach.port ?? PORTS.replication) : (reach.controllerPort ?? PORTS.controlPlane);
          // A listener that the request names may well be a plain one.
          const plain = isBroker && port !== PORTS.replication ? [{ port, security: {} }] : [];
          return [{ port, security: securityOf(await identity(), pod) }, ...plain];
        },
  };
}

/** The reasons that take more reading than a look at the PodSets, by pod. */
export async function strimziChanges(
  place: Namespaced,
  ref: StrimziRef,
  members: readonly Member[],
  settingsOf: (pod: Pod) => Promise<readonly Setting[] | undefined>,
): Promise<{ members: Member[]; warnings: string[] }> {
  const { kube, namespace } = place;
  const denied = new Set<string>();
  const orDenied = <T>(name: string, reading: Promise<T>) =>
    reading.catch((error: unknown) => (hasStatus(error, 403) ? void denied.add(name) : Promise.reject(error)));
  const shared = [`${ref.name}-cluster-ca-cert`, `${ref.name}-clients-ca-cert`];
  const secrets = new Map(
    await Promise.all(
      [...shared, ...members.map(({ name }) => name)].map(
        async (name) => [name, await orDenied(name, kube.resource(Secret, namespace).get(name))] as const,
      ),
    ),
  );

  const early: string[] = [];
  const compared = members.map(async (member): Promise<Member> => {
    const { name, pod } = member;
    if (!pod) return member;
    const [config, live] = await Promise.all([
      orDenied(name, kube.resource(ConfigMap, namespace).get(name)),
      settingsOf(pod),
    ]);
    const certificates = certificateChanges(ref.name, pod, secrets);
    if (certificates.some((change) => !member.changes.includes(change))) early.push(name);
    const options = optionChanges(
      config?.data['server.config'] ?? '',
      live ?? [],
      pod.metadata.labels['strimzi.io/broker-role'] !== 'false',
    );
    const isDenied = [name, ...shared].some((each) => denied.has(each));
    const doubt = isDenied
      ? 'pawl may not read its Secrets or ConfigMap'
      : live
        ? undefined
        : 'the node does not answer, so its options cannot be compared';
    return { ...member, changes: [...new Set([...member.changes, ...certificates, ...options])], doubt };
  });
  const result = await Promise.all(compared);
  const again = `Strimzi has not yet written the new certificates into the PodSet of ${early.sort().join(', ')}, and restarts those pods itself when it does`;
  return {
    members: result,
    warnings: [...(early.length > 0 ? [again] : []), ...podSetWarnings(await readPodSets(place, ref))],
  };
}

async function readPodSets(
  { kube, namespace }: Namespaced,
  { name, apiVersion }: StrimziRef,
): Promise<StrimziPodSet[]> {
  return (
    await kube.resource(strimziKinds(apiVersion).StrimziPodSet, namespace).list({ labelSelector: nodeSelector(name) })
  ).items;
}

async function operatorIdentity(
  place: Namespaced,
  { metadata: { name }, status: { clusterSecurity } }: Kafka,
): Promise<Credentials> {
  if (clusterSecurity.encryption?.type === 'none') return {};
  const [caName, ownName] = [`${name}-cluster-ca-cert`, `${name}-cluster-operator-certs`];
  const trusted = await readSecret(place, caName);
  const own = clusterSecurity.authentication?.type === 'none' ? undefined : await readSecret(place, ownName);
  // While the CA's key is being replaced, there are several.
  const ca = Object.entries(trusted.values)
    .flatMap(([key, pem]) => (key.endsWith('.crt') ? [pem] : []))
    .join('\n');
  return {
    context: secureContext(
      { ca, cert: own?.need('cluster-operator.crt').text, key: own?.need('cluster-operator.key').text },
      [ownName, caName],
    ),
  };
}
