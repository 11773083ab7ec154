// Why a pod should restart, whatever kind of object owns it.
import type { PersistentVolumeClaim, Pod } from '../clients/kube/apis/core-v1.ts';
import type { Member } from './members.ts';

const MANUAL_REQUESTS = ['pawl.dev/restart', 'strimzi.io/manual-rolling-update'];

export function isRequested(pod: Pod | undefined): boolean {
  return MANUAL_REQUESTS.some((key) => pod?.metadata.annotations[key]?.toLowerCase() === 'true');
}

export function claimNames(pod: Pod | undefined): string[] {
  return (pod?.spec.volumes ?? []).flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
}

export function reasonsOf({ pod, oldRevision, changes }: Member, claims: readonly PersistentVolumeClaim[]): string[] {
  const resized = claims.filter((claim) => claimNames(pod).includes(claim.metadata.name) && awaitsRemount(claim));
  return [
    ...(oldRevision ? ['old revision'] : []),
    ...changes,
    ...resized.map(({ metadata }) => `file system resize pending (persistentvolumeclaim/${metadata.name})`),
    ...(isRequested(pod) ? ['manual request'] : []),
  ];
}

export function awaitsRemount({ status }: PersistentVolumeClaim): boolean {
  const holds = (wanted: string) =>
    status.conditions.some((condition) => condition.type === wanted && condition.status === 'True');
  return status.phase === 'Bound' && holds('FileSystemResizePending') && !holds('Resizing');
}
