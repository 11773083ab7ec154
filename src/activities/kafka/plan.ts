import { KafkaError } from '../../clients/kafka/node-client.ts';
import { isBroken, type Member } from '../../kafka/members.ts';
import { orderRestarts } from '../../kafka/order.ts';
import { restartBlocker } from '../../kafka/restart.ts';
import { findUnsafe } from '../../kafka/safety.ts';
import { answersIn, type Consent, type Snapshot, some, troubleOf } from '../../kafka/snapshot.ts';
import { PawlError } from '../../operation/failure.ts';
import type { Outcome } from '../../operation/protocol.ts';
import type { PlannedPod, RollKafkaPlan } from '../../operation/roll-kafka.ts';
import { expectNamespace } from '../namespace.ts';
import type { Step } from '../step.ts';
import { Cluster, type Target } from './cluster.ts';

export type PodIdentity = Pick<PlannedPod, 'name' | 'uid'>;

/** Records the UID of each pod to restart. With no `pods` named, that is all of them. */
export async function planRoll(
  step: Step,
  { target, pods, consent }: { target: Target; pods: string[]; consent: Consent },
): Promise<{ plan: RollKafkaPlan; outcome: string }> {
  await expectNamespace(step);
  const evidence = await Cluster.with(step, target, (cluster) => cluster.examine());
  const { members, snapshot } = evidence;
  const chosen = select(members, pods, target.name);
  const clusterId = clusterIdOf(snapshot, target.name);
  expectConsent(
    snapshot,
    chosen.map(({ name }) => name),
    consent,
  );

  const nowMs = Date.now();
  const planned = chosen.map((member) => {
    const { broker, controller } = snapshot.find(({ pod }) => pod === member.name)?.answer?.identity ?? {};
    return {
      name: member.name,
      uid: member.pod?.metadata.uid ?? '',
      roles: [...(broker ? ['broker'] : []), ...(controller ? ['controller'] : [])],
      reasons: ['requested', ...(isBroken(member, nowMs) ? ['outdated and failing to start'] : [])],
    };
  });
  const ordered = orderRestarts(planned, members, snapshot, nowMs);
  const first = chosen.find(({ name }) => name === ordered[0]?.name);
  const blocker = first && restartBlocker(first, evidence, consent, nowMs);
  const warnings = blocker ? [`just now, ${first.name} would have to wait: ${blocker.message}`] : [];
  return {
    plan: { clusterId, pods: ordered, warnings },
    outcome: `restart ${some(
      ordered.map(({ name }) => name),
      10,
    )}`,
  };
}

/** Decided before each restart, because the active controller moves. */
export async function chooseBroker(
  step: Step,
  { target, candidates }: { target: Target; candidates: PodIdentity[] },
): Promise<Outcome & { pod: PodIdentity }> {
  const [pod] = await Cluster.with(step, target, async (cluster) => {
    const members = await cluster.members();
    return orderRestarts(candidates, members, await cluster.glance(members), Date.now());
  });
  if (!pod) throw new Error('there is no pod to choose from');
  return { pod };
}

function select(members: readonly Member[], pods: readonly string[], name: string): readonly Member[] {
  const object = `statefulset/${name}`;
  if (members.length === 0)
    throw new PawlError('NOT_FOUND', `the StatefulSet ${name} is scaled to zero`, {
      object,
      nextStep: 'Scale it up first',
    });
  const names = members.map((member) => member.name);
  const unknown = pods.filter((pod) => !names.includes(pod));
  if (unknown.length > 0) {
    throw new PawlError('NOT_FOUND', `the StatefulSet ${name} has no pod ${unknown.join(', ')}`, {
      object,
      nextStep: `Choose from ${some(names, 10)}`,
    });
  }
  return pods.length > 0 ? members.filter((member) => pods.includes(member.name)) : members;
}

function clusterIdOf(snapshot: Snapshot, name: string): string {
  const [id, other] = new Set(answersIn(snapshot).map(({ identity }) => identity.clusterId));
  if (id === undefined) {
    throw new KafkaError(
      'silent',
      `no pod of ${name} answers as a Kafka node: ${some(
        snapshot.flatMap((node) => troubleOf(node) ?? []),
        1,
      )}`,
    );
  }
  if (other !== undefined) {
    throw new PawlError('UNSAFE', `the pods of ${name} belong to different Kafka clusters (${id} and ${other})`, {
      object: `statefulset/${name}`,
      nextStep: 'Check how their storage was formatted',
    });
  }
  return id;
}

function expectConsent(snapshot: Snapshot, pods: readonly string[], consent: Consent): void {
  const { topics, quorumOf } = findUnsafe(snapshot, pods, consent);
  const problems: string[] = [];
  const flags: string[] = [];
  if (topics.length > 0) {
    problems.push(
      `a restart would stop writes to ${some(topics, 10)}, which cannot spare a replica above min.insync.replicas`,
    );
    flags.push(`--allow-unavailable ${[...consent.allowUnavailable, ...topics].slice(0, 200).join(',')}`);
  }
  if (quorumOf !== undefined) {
    problems.push(
      `a restart would lose the quorum, which has only ${quorumOf === 1 ? 'one controller' : 'two controllers'}`,
    );
    flags.push('--allow-quorum-loss');
  }
  if (problems.length > 0)
    throw new PawlError('UNSAFE', problems.join('; '), {
      nextStep: `Add redundancy, or accept it with ${flags.join(' ')}`,
    });
}
