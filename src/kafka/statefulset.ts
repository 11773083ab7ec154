import type { StatefulSet } from '../clients/kube/apis/apps-v1.ts';
import type { Pod } from '../clients/kube/apis/core-v1.ts';
import { isOwnedBy, isReady, refOf } from '../clients/kube/status.ts';
import type { Blocker } from '../operations/blocker.ts';
import type { Member } from './members.ts';
import { type Mounts, mountChanges } from './mounts.ts';
import { recordOf } from './record.ts';

/** `mounts` is what the set's template reads just now, or why that cannot be told. */
export function membersOf(set: StatefulSet, pods: readonly Pod[], mounts: Mounts | string): Member[] {
  const { metadata, spec, status } = set;
  const owned = pods.filter((pod) => isOwnedBy(pod, set));
  const serial = spec.podManagementPolicy === 'OrderedReady';
  const rollsItself = spec.updateStrategy.type === 'RollingUpdate';

  const members = Array.from({ length: spec.replicas }, (_, index) => {
    const name = `${metadata.name}-${(spec.ordinals?.start ?? 0) + index}`;
    const pod = owned.find((candidate) => candidate.metadata.name === name);
    // Below the partition, a pod comes back on its old revision.
    const updatable = !rollsItself || index >= (spec.updateStrategy.rollingUpdate?.partition ?? 0);
    const oldRevision =
      updatable &&
      pod !== undefined &&
      status.updateRevision !== undefined &&
      pod.metadata.labels['controller-revision-hash'] !== status.updateRevision;
    return { name, pod, oldRevision };
  });

  const busy = (message: string): Blocker => ({ reason: 'StatefulSetBusy', message, object: refOf(set) });
  const unready = members.filter(({ pod }) => !pod || !isReady(pod));
  const obstacleTo = (member: (typeof members)[number]): Blocker | undefined => {
    if (status.observedGeneration < metadata.generation)
      return busy(`Kubernetes has not yet acted on a change to the StatefulSet ${metadata.name}`);
    if (owned.some((pod) => !members.some(({ name }) => name === pod.metadata.name))) {
      return busy(`Kubernetes is scaling down the StatefulSet ${metadata.name}`);
    }
    // An outdated pod that is not ready holds up Kubernetes' own rollout until someone deletes it.
    if (
      rollsItself &&
      members.some(({ oldRevision }) => oldRevision) &&
      !(member.oldRevision && unready.includes(member))
    ) {
      return busy(`Kubernetes is itself rolling the StatefulSet ${metadata.name}`);
    }
    const [lowest] = unready;
    if (serial && lowest && members.indexOf(lowest) < members.indexOf(member)) {
      const message = `${lowest.name} is not ready, so this OrderedReady StatefulSet would not bring ${member.name} back`;
      return { reason: 'LowerOrdinalUnready', message, object: `pod/${lowest.name}` };
    }
    return undefined;
  };
  const owner = { apiVersion: set.apiVersion, kind: set.kind, name: metadata.name, uid: metadata.uid };
  const [operator] = metadata.ownerReferences;
  return members.map((member) => ({
    ...member,
    ...configurationOf(member, mounts),
    owner,
    operator: operator && refOf({ kind: operator.kind, metadata: operator }),
    template: status.updateRevision,
    serial,
    obstacle: obstacleTo(member),
  }));
}

function configurationOf(
  { pod, oldRevision }: Pick<Member, 'pod' | 'oldRevision'>,
  mounts: Mounts | string,
): Pick<Member, 'changes' | 'doubt' | 'mounts'> {
  if (typeof mounts === 'string') return { changes: [], doubt: mounts };
  const recorded = recordOf(pod)?.mounts;
  if (recorded) return { mounts, changes: mountChanges(recorded, mounts, !oldRevision) };
  const readsAny = Object.keys(mounts).length > 0;
  return {
    mounts,
    changes: [],
    doubt: readsAny ? 'pawl has no record of what was loaded until it has done a restart, as with --all' : undefined,
  };
}
