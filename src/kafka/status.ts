// How a cluster's nodes and partitions stand, for a person to read.
import type { PersistentVolumeClaim } from '../clients/kube/apis/core-v1.ts';
import { assignmentsIn, hostedBy } from './assignments.ts';
import { kafkaContainer } from './container.ts';
import { evictionBlocker } from './declared/budget.ts';
import { reasonsOf } from './reasons.ts';
import type { Situation } from './restart.ts';
import { answersIn, nodeOf, type Policy, quorumIn, type Snapshot, troubleOf } from './snapshot.ts';

export function nodesIn(situation: Situation, claims: readonly PersistentVolumeClaim[], policy: Policy) {
  const { members, snapshot, container } = situation;
  return members.map((member) => {
    const node = nodeOf(snapshot, member.name);
    const { nodeId, broker, controller, validity } = node.answer?.identity ?? {};
    const id = nodeId ?? Number(/\d+$/.exec(member.name)?.[0]);
    return {
      pod: member.name,
      nodeId,
      roles: [...(broker ? ['broker'] : []), ...(controller ? ['controller'] : [])],
      leadsQuorum: nodeId !== undefined && quorumIn(snapshot)?.leader === nodeId,
      image: member.pod && kafkaContainer(member.pod.spec, container)?.image,
      trouble: troubleOf(node),
      replicasOutOfSync: hostedBy(snapshot, id).filter(({ isr }) => !isr.includes(id)).length,
      certificateEndTime: validity && new Date(validity.endMs).toISOString(),
      restartReasons: reasonsOf(member, claims),
      blocker: evictionBlocker(member, situation, policy)?.message,
    };
  });
}

/** Empty if no broker lists them. */
export function partitionsIn(snapshot: Snapshot) {
  if (!answersIn(snapshot).some(({ metadata }) => metadata)) return {};
  const partitions = [...new Set([...assignmentsIn(snapshot).values()].flat())];
  return {
    partitions: partitions.length,
    underReplicatedPartitions: partitions.filter(({ replicas, isr }) => isr.length < replicas.length).length,
    // Kafka asks no more of a partition than that all its replicas are in sync.
    underMinIsrPartitions: partitions.filter(
      ({ replicas, isr, minIsr = 1 }) => isr.length < Math.min(minIsr, replicas.length),
    ).length,
  };
}

/** Each listener with the addresses that the brokers advertise for it. */
export function listenersIn(snapshot: Snapshot): { name: string; bootstrapServers: string }[] {
  const advertised = answersIn(snapshot).flatMap(({ identity }) =>
    identity.broker ? Object.entries(identity.advertised ?? {}) : [],
  );
  return [...Map.groupBy(advertised, ([name]) => name)].map(([name, entries]) => ({
    name,
    bootstrapServers: entries.map(([, address]) => address).join(),
  }));
}
