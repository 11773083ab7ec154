import { podSetsLock } from '../../operations/protocol.ts';
import type { Reach, Target } from '../../services/kafka/target.ts';

export function reachOf({ port, controllerPort, container, brokerCredentials, controllerCredentials }: Reach): Reach {
  return { port, controllerPort, container, brokerCredentials, controllerCredentials };
}

/** There is one lock for each Kafka cluster, however a request names it. Two ids that fold to one name only share a queue. */
export function lockOf({ podSets }: Target, clusterId: string): string {
  if (podSets) return podSetsLock(podSets);
  return `pawl-kafka-${clusterId
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '0')
    .slice(0, 200)}`;
}
