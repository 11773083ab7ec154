// Reads how a Kafka cluster stands. It writes nothing.
import { ifAnswered } from '../../clients/kafka/error.ts';
import { Lease } from '../../clients/kube/apis/coordination-v1.ts';
import { PersistentVolumeClaim } from '../../clients/kube/apis/core-v1.ts';
import { KafkaResource, PoolResource } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { ifAllowed } from '../../clients/kube/rest.ts';
import { assignedIn, listenerStatuses, lostAddresses } from '../../kafka/declared/addresses.ts';
import { evictionPolicyOf } from '../../kafka/declared/budget.ts';
import { CLUSTER_LABEL } from '../../kafka/declared/declaration.ts';
import { withFields } from '../../kafka/declared/operations.ts';
import { isExempting } from '../../kafka/declared/security.ts';
import { metadataVersionAt } from '../../kafka/declared/versions.ts';
import { type Ailment, ailmentsOf } from '../../kafka/health.ts';
import { lagsIn } from '../../kafka/lag.ts';
import { listenersIn, nodesIn, partitionsIn } from '../../kafka/status.ts';
import type { KafkaStatus, KafkaStatusRequest, Work } from '../../operations/kafka-status.ts';
import { isFinal } from '../../operations/progress.ts';
import { podSetsLock } from '../../operations/protocol.ts';
import { expectNamespace, type Namespaced } from '../namespace.ts';
import { parseHolder } from '../lock-holder.ts';
import { Cluster } from './cluster.ts';
import { healthBesideNodes } from './health.ts';
import { readInventory, readLedger } from './inventory.ts';
import { expectAccess, locate } from './locate.ts';
import { readPositions } from './offsets.ts';
import { rethrowLookup } from './stopped.ts';
import { readKafka } from './strimzi.ts';

/** These leave a cluster ready. */
const WARNINGS: readonly Ailment['reason'][] = ['CertificateExpiring', 'OperatorFrozen', 'OperatorPaused', 'Unchecked'];

const MAX_LAGS = 1000;

export async function readStatus(
  place: Namespaced,
  request: KafkaStatusRequest,
  unfinished: readonly Work[],
): Promise<KafkaStatus> {
  const { kube, namespace } = place;
  await expectNamespace(place);
  const { target } = await locate({ ...place, look: (each, use) => Cluster.observe(place, each, use) }, request).catch(
    (error: unknown) => rethrowLookup(place, request.name, error),
  );
  const { podSets: declared, strimzi } = target;
  const [{ situation, level, lag }, claims, health, ledger, resource, lock, theirs] = await Promise.all([
    Cluster.observe(place, target, askNodes),
    ifAllowed(kube.resource(PersistentVolumeClaim, namespace).list()),
    healthBesideNodes(place, target),
    declared === undefined ? undefined : readLedger(place, declared),
    declared === undefined ? undefined : ifAllowed(kube.resource(KafkaResource, namespace).get(declared)),
    declared === undefined ? undefined : ifAllowed(kube.resource(Lease, namespace).get(podSetsLock(declared))),
    strimzi && readKafka(place, strimzi),
  ]);
  const { members, snapshot } = situation;
  // pawl's own certificate for a declared cluster is no mistake of the request's.
  if (declared === undefined) expectAccess(members, snapshot);
  const own = ledger?.resource ? resource : undefined;
  const pools =
    own &&
    (await ifAllowed(kube.resource(PoolResource, namespace).list({ labelSelector: `${CLUSTER_LABEL}=${declared}` })));
  const nodes = nodesIn(situation, claims?.items ?? [], evictionPolicyOf(ledger?.upkeep?.operations ?? {}));
  const ailments = [...ailmentsOf(situation), ...health.ailments];
  const operations = withOthers(unfinished, own, lock);
  const tags = new Set(nodes.flatMap(({ image }) => /:([^/:@]+)(@|$)/.exec(image ?? '')?.[1] ?? []));
  const ends = [health.certificateEndMs, ...snapshot.map(({ answer }) => answer?.identity.validity?.endMs)].flatMap(
    (endMs) => endMs ?? [],
  );
  const pods = members.flatMap(({ pod }) => pod ?? []);
  const listeners =
    ledger?.upkeep?.listeners &&
    listenerStatuses({ cluster: declared ?? '', namespace }, ledger.upkeep, pods).map(({ name, bootstrapServers }) => ({
      name,
      bootstrapServers,
    }));
  const hasBalancers = ledger?.upkeep?.listeners?.some(({ exposure }) => exposure?.balancers);
  const services = hasBalancers ? await ifAllowed(readInventory(place, declared ?? '', ['Service'])) : undefined;
  const lags = lagsIn(lag?.positions ?? []);
  return {
    name: request.name ?? request.selector,
    namespace,
    owners: own
      ? [`kafka.pawl.dev/${declared}`]
      : [...new Set(members.map(({ owner }) => `${owner.kind.toLowerCase()}/${owner.name}`))],
    conditions: conditionsOf(
      ailments.find(({ reason }) => !WARNINGS.includes(reason)),
      operations,
      own,
      pools?.items ?? [],
    ),
    operations,
    clusterId: target.clusterId,
    kafkaVersion: own?.status.kafkaVersion ?? theirs?.status.kafkaVersion ?? [...tags].join(' and '),
    metadataVersion: level === undefined ? undefined : metadataVersionAt(level),
    listeners: listeners ?? (theirs?.status.listeners.length ? theirs.status.listeners : listenersIn(snapshot)),
    nodes: ledger ? nodes.map((node) => ({ ...node, blocker: node.blocker && withFields(node.blocker) })) : nodes,
    ...partitionsIn(snapshot),
    lags: lags
      .slice(0, MAX_LAGS)
      .map((each) => ({ ...each, lag: each.lag === undefined ? undefined : BigInt(each.lag) })),
    certificateEndTime: ends.length > 0 ? new Date(Math.min(...ends)).toISOString() : undefined,
    warnings: [
      ...new Set([
        ...ailments.map(({ message }) => message),
        ...(health.warnings ?? []),
        ...(own?.status.warnings ?? []),
        ...(ledger?.upkeep && services ? lostAddresses(ledger.upkeep, assignedIn(services)) : []),
        ...(lag?.isComplete === false ? ['not every broker has told its consumer groups, so some may be missing'] : []),
        ...(isExempting(ledger, pods)
          ? ['authorization is not fully on: the declared users are super users until an apply finishes']
          : []),
      ]),
    ],
  };
}

async function askNodes(cluster: Cluster) {
  const situation = await cluster.safetySnapshot((await cluster.members()).map(({ name }) => name));
  const { pod } =
    situation.members.find(({ name }) =>
      situation.snapshot.some((node) => node.pod === name && node.answer?.identity.broker),
    ) ?? {};
  return {
    situation,
    lag: pod && (await readPositions(cluster)),
    level: pod && (await ifAnswered(cluster.link(pod).then(({ client }) => client.admin.metadataLevel()))),
  };
}

/** The resource and the lock also tell of operations that another Temporal has. */
function withOthers(unfinished: readonly Work[], resource: KafkaResource | undefined, lock: Lease | undefined): Work[] {
  const { operation } = resource?.status ?? {};
  const holder = lock && parseHolder(lock.spec.holderIdentity).id;
  const all = [
    ...unfinished,
    ...(operation && !isFinal(operation.state)
      ? [{ id: operation.id, kind: 'ApplyKafka', state: operation.state, blocker: operation.blocker?.message }]
      : []),
    ...(holder ? [{ id: holder }] : []),
  ];
  return all.filter(({ id }, index) => all.findIndex((each) => each.id === id) === index);
}

/** A resource's own conditions stand only as far as the nodes bear them out, as no leader may be there to write them. */
function conditionsOf(
  ailment: Ailment | undefined,
  [operation]: readonly Work[],
  resource: KafkaResource | undefined,
  pools: readonly PoolResource[],
) {
  const holding = resource?.status.conditions.find(({ type, status }) => type !== 'Ready' && status === 'True');
  const ready = resource?.status.conditions.find(({ type }) => type === 'Ready');
  const unseen = resource &&
    [resource, ...pools].some(({ status, metadata }) => status.observedGeneration < metadata.generation) && {
      type: 'Reconciling',
      reason: 'Pending',
      message: 'no pawl leader has seen the last change to the resources',
    };
  const paused = ready?.reason === 'Paused' ? ready : undefined;
  const working = operation && {
    type: 'Reconciling',
    reason: 'Operation',
    message: `the operation ${operation.id} has not finished`,
  };
  const pending = unseen || holding || paused;
  const { reason, message } = pending ?? ailment ?? { reason: 'Serving', message: 'every node serves' };
  const other = pending ?? working;
  return [
    { type: 'Ready', status: pending || ailment ? 'False' : 'True', reason, message },
    ...['Reconciling', 'Stalled'].map((type) =>
      other?.type === type
        ? { type, status: 'True', reason: other.reason, message: other.message }
        : { type, status: 'False', reason },
    ),
  ];
}
