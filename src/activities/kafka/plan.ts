import { ifAnswered } from '../../clients/kafka/error.ts';
import { PersistentVolumeClaim, type Pod } from '../../clients/kube/apis/core-v1.ts';
import { ifAllowed } from '../../clients/kube/rest.ts';
import { planBatches, safePart } from '../../kafka/batch.ts';
import { missingConsent } from '../../kafka/consent.ts';
import { hashOf } from '../../kafka/declared/hash.ts';
import { formatList } from '../../kafka/format-list.ts';
import { ailmentsOf } from '../../kafka/health.ts';
import { downReason, type Member } from '../../kafka/members.ts';
import { orderRestarts } from '../../kafka/order.ts';
import { claimNames } from '../../kafka/reasons.ts';
import { recordOf } from '../../kafka/record.ts';
import { lastingCasualty, needsReplacing, type Situation } from '../../kafka/restart.ts';
import { choosePods } from '../../kafka/selection.ts';
import { answersIn, identityOf, type Policy } from '../../kafka/snapshot.ts';
import { rollWarnings } from '../../kafka/warnings.ts';
import { type Failure, PawlError } from '../../operations/failure.ts';
import { abridged } from '../../operations/lines.ts';
import { outlineRoll, type RollKafkaPlan, type RollKafkaRequest } from '../../operations/roll-kafka.ts';
import { Cluster } from '../../services/kafka/cluster.ts';
import { expectAccess, locate } from '../../services/kafka/locate.ts';
import { machineRefusal } from '../../services/kafka/machines.ts';
import { readPodSets, readPods } from '../../services/kafka/podsets.ts';
import { readKafka, strimziChanges, readFreeze } from '../../services/kafka/strimzi.ts';
import type { Target } from '../../services/kafka/target.ts';
import { expectNamespace } from '../../services/namespace.ts';
import type { Step } from '../step.ts';
import { readPause } from './operator.ts';
import { withCluster } from './with-cluster.ts';

export interface RollPlanned {
  readonly plan: RollKafkaPlan;
  readonly outline: readonly string[];
  readonly target: Target;
  readonly pausesOperator: boolean;
  /** A hash of what the restarted pods would come back with. */
  readonly basis: string;
  readonly clusterWindows?: string[];
  readonly refusal?: Failure;
  /** What is wrong with the cluster. */
  readonly ailments?: string[];
  readonly outcome: string;
}

/** Records the UID and reasons of each pod to restart, and finds what must be said or refused before the first. */
export async function planRoll(
  step: Step,
  { request, policy, onlyFor }: { request: RollKafkaRequest; policy: Policy; onlyFor?: readonly string[] },
): Promise<RollPlanned> {
  await expectNamespace(step);
  const { kube, namespace } = step;
  const { target, named } = await locate(
    { kube, namespace, look: (each, use) => withCluster(step, each, use) },
    request,
  );
  const surveyed = await withCluster(step, target, (cluster) => survey(step, cluster, request));
  const freeze = target.strimzi && (await readFreeze(step));
  const ailments = [...ailmentsOf(surveyed.situation), ...(freeze ? [freeze] : [])].map(({ message }) => message);
  const warnings = [...ailments, ...surveyed.warnings];
  const planned = await drawUp(step, { target, named, request, policy, onlyFor, ...surveyed, warnings });
  const declared = planned.plan.pods.length > 0 ? target.podSets : undefined;
  return {
    ...planned,
    ailments,
    refusal: planned.refusal ?? (declared === undefined ? undefined : await recreationRefusal(step, declared)),
  };
}

/** The pods of a declared cluster come back only if pawl creates them. */
async function recreationRefusal(step: Step, cluster: string): Promise<Failure | undefined> {
  const { kube, namespace } = step;
  if (await kube.reviews.may({ namespace, verb: 'create', group: '', resource: 'pods' }))
    return machineRefusal(
      step,
      (await readPodSets(step, cluster)).flatMap(({ spec }) => spec.pods),
      await readPods(step, cluster),
    );
  return {
    type: 'FORBIDDEN',
    message: `pawl may not create pods in namespace ${namespace}, so a pod of a declared cluster would not come back`,
    nextStep: 'Give it the ClusterRole pawl-kafka-apply there',
  };
}

/** The basis of a roll that has begun, whose pods must not be chosen again. */
export async function reviewRoll(
  step: Step,
  { target, pods }: { target: Target; pods: readonly string[] },
): Promise<{ basis: string }> {
  return { basis: basisOf(await withCluster(step, target, (cluster) => cluster.members()), pods) };
}

function basisOf(members: readonly Member[], pods: readonly string[]): string {
  const chosen = members.filter(({ name }) => pods.includes(name));
  return hashOf(chosen.map(({ template, mounts }) => hashOf([template, mounts])).sort());
}

/** The roll for a situation, which may be one that is yet to come. */
export async function drawUp(
  step: Step,
  {
    target,
    named,
    request,
    policy,
    onlyFor,
    situation,
    warnings,
  }: {
    target: Target & { clusterId: string };
    named: string[];
    request: RollKafkaRequest;
    policy: Policy;
    onlyFor?: readonly string[];
    situation: Situation;
    warnings: string[];
  },
): Promise<RollPlanned> {
  const { members, snapshot } = situation;

  const wanted = { ...request, named, onlyFor };
  const choices = choosePods(situation, await readClaims(step, members), wanted);
  const chosen = choices.flatMap((choice) =>
    'reasons' in choice ? [{ ...choice, name: choice.member.name, uid: choice.member.pod?.metadata.uid ?? '' }] : [],
  );
  const batches = planBatches(orderRestarts(chosen, situation, policy), situation, policy, request.maxParallel);
  const pods = batches.flatMap((batch, index) =>
    batch.map(({ name, uid, reasons, member }) => {
      const { broker, controller, rack, nodeId = recordOf(member.pod)?.nodeId } = identityOf(snapshot, name) ?? {};
      const roles = [...(broker ? ['broker'] : []), ...(controller ? ['controller'] : [])];
      return { name, uid, roles, reasons, nodeId, rack, batch: index + 1 };
    }),
  );
  const names = pods.map(({ name }) => name);
  const restarting = chosen.map(({ member }) => member);
  const refusal =
    pods.length > 0 ? (ownerRefusal(restarting, request) ?? refuse(situation, restarting, policy)) : undefined;

  const first = safePart(
    (batches[0] ?? []).map(({ member }) => member),
    situation,
    policy,
  );
  const mending = policy.skip.length > 0 || chosen.some(({ member }) => needsReplacing(member, situation, policy));
  const strimzi = target.strimzi && { ...target.strimzi, mending };
  const pause = strimzi && (await readPause(step, strimzi)).state;
  const plan = {
    clusterId: target.clusterId,
    owners: [...new Set(members.map(({ owner }) => `${owner.kind.toLowerCase()}/${owner.name}`))],
    pods,
    untouched: choices.flatMap(({ member, ...rest }) => ('status' in rest ? [{ name: member.name, ...rest }] : [])),
    blockers: [pods.length > 0 ? pause : undefined, refusal ? undefined : first].flatMap((each) =>
      each && 'blocker' in each ? [each.blocker.message] : [],
    ),
    warnings: [...warnings, ...rollWarnings(choices, batches, situation, wanted)],
  };
  const partitions = answersIn(snapshot).find(({ metadata }) => metadata)?.metadata?.partitions.length;
  return {
    plan,
    outline: abridged(outlineRoll(plan)),
    target: { ...target, strimzi, partitions },
    // A pause that was left behind is ended also with nothing to restart.
    pausesOperator: pause !== undefined && (pods.length > 0 || pause.kind === 'leftover'),
    basis: basisOf(members, names),
    clusterWindows: strimzi && (await readKafka(step, strimzi)).spec.maintenanceTimeWindows,
    refusal,
    outcome: pods.length > 0 ? `restart ${formatList(names, 10)}` : 'no pod has a reason to restart',
  };
}

async function survey(
  step: Step,
  cluster: Cluster,
  request: RollKafkaRequest,
): Promise<{ situation: Situation; warnings: string[] }> {
  const names = (await cluster.members()).map(({ name }) => name);
  expectPods(request, names);
  const situation = await cluster.safetySnapshot(names);
  expectAccess(situation.members, situation.snapshot);
  const { strimzi } = cluster.target;
  if (!strimzi) return { situation, warnings: [] };

  const settingsOf = (pod: Pod) =>
    ifAnswered(cluster.link(pod).then(({ client, identity }) => client.settings(identity.nodeId)));
  const { members, warnings } = await strimziChanges(step, strimzi, situation.members, settingsOf);
  return { situation: { ...situation, members }, warnings };
}

/** Throws if the request names a pod that is not among `names`. */
export function expectPods({ pods, skip, replaceUnresponsive }: RollKafkaRequest, names: readonly string[]): void {
  const unknown = [...pods, ...skip, ...replaceUnresponsive].filter((pod) => !names.includes(pod));
  if (unknown.length === 0) return;
  throw new PawlError('NOT_FOUND', `the Kafka cluster has no pod ${formatList(unknown, 10)}`, {
    nextStep: `Choose from ${formatList(names, 10)}`,
  });
}

function ownerRefusal(members: readonly Member[], { ignoreOwner }: RollKafkaRequest): Failure | undefined {
  const owned = ignoreOwner ? undefined : members.find(({ operator }) => operator);
  return (
    owned && {
      type: 'UNSAFE',
      message: `the StatefulSet ${owned.owner.name} belongs to ${owned.operator}, whose operator could restart another pod at the same time`,
      object: `statefulset/${owned.owner.name}`,
      nextStep: 'Have that operator restart the pods, or pause it and roll with --ignore-owner',
    }
  );
}

function refuse(situation: Situation, pods: readonly Member[], policy: Policy): Failure | undefined {
  const casualty = lastingCasualty(situation, policy);
  // If only its sidecar fails, it can be judged and restarted like any pod.
  const isAskedFor =
    casualty && pods.length === 1 && pods[0]?.name === casualty.name && identityOf(situation.snapshot, casualty.name);
  if (casualty && !isAskedFor) {
    const { name } = casualty;
    return {
      type: 'UNSAFE',
      message: `${name} ${downReason(casualty)}, and pods that restart would get the same template and configuration`,
      object: `pod/${name}`,
      nextStep: `Correct them, and a new roll replaces ${name} first. If the fault is that pod's alone, roll with --replace-unresponsive ${name} or --skip ${name}`,
    };
  }
  const consent = missingConsent(situation, pods, policy);
  return consent && { type: 'UNSAFE', ...consent };
}

async function readClaims(
  { kube, operation }: Step,
  members: readonly Member[],
): Promise<PersistentVolumeClaim[] | undefined> {
  if (!members.some(({ pod }) => claimNames(pod).length > 0)) return [];
  return (await ifAllowed(kube.resource(PersistentVolumeClaim, operation.namespace).list()))?.items;
}
