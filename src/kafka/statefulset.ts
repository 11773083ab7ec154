import type { StatefulSet } from '../clients/kube/apis/apps-v1.ts';
import type { Pod } from '../clients/kube/apis/core-v1.ts';
import { type Finding, isOwnedBy, isReady, refOf } from '../clients/kube/status.ts';
import type { Member } from './members.ts';

export function membersOf(set: StatefulSet, pods: readonly Pod[]): Member[] {
  const { metadata, spec, status } = set;
  const owned = pods.filter((pod) => isOwnedBy(pod, set));
  const rollsItself = spec.updateStrategy.type === 'RollingUpdate';

  const members = Array.from({ length: spec.replicas }, (_, index) => {
    const name = `${metadata.name}-${(spec.ordinals?.start ?? 0) + index}`;
    const pod = owned.find((candidate) => candidate.metadata.name === name);
    // Below the partition, a pod comes back on its old revision.
    const updatable = !rollsItself || index >= (spec.updateStrategy.rollingUpdate?.partition ?? 0);
    const outdated =
      updatable && pod !== undefined && pod.metadata.labels['controller-revision-hash'] !== status.updateRevision;
    return { name, pod, outdated };
  });

  const busy = (message: string): Finding => ({ reason: 'StatefulSetBusy', message, object: refOf(set) });
  const unready = members.filter(({ pod }) => !pod || !isReady(pod));
  const obstacleTo = (member: (typeof members)[number]): Finding | undefined => {
    if (status.observedGeneration < metadata.generation)
      return busy(`Kubernetes has not yet acted on a change to the StatefulSet ${metadata.name}`);
    if (owned.some((pod) => !members.some(({ name }) => name === pod.metadata.name))) {
      return busy(`Kubernetes is scaling down the StatefulSet ${metadata.name}`);
    }
    // An outdated pod that is not ready holds up Kubernetes' own rollout until someone deletes it.
    if (rollsItself && members.some(({ outdated }) => outdated) && !(member.outdated && unready.includes(member))) {
      return busy(`Kubernetes is itself rolling the StatefulSet ${metadata.name}`);
    }
    const [lowest] = unready;
    if (spec.podManagementPolicy === 'OrderedReady' && lowest && members.indexOf(lowest) < members.indexOf(member)) {
      const message = `${lowest.name} is not ready, so this OrderedReady StatefulSet would not bring ${member.name} back`;
      return { reason: 'LowerOrdinalUnready', message, object: `pod/${lowest.name}` };
    }
    return undefined;
  };
  return members.map((member) => ({ ...member, obstacle: obstacleTo(member) }));
}
