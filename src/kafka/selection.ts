// Which pods a request restarts, and what is said of the others.
import type { PersistentVolumeClaim } from '../clients/kube/apis/core-v1.ts';
import { isBroken, type Member } from './members.ts';
import { reasonsOf } from './reasons.ts';
import { isUnresponsive, type Situation } from './restart.ts';
import type { Policy } from './snapshot.ts';

export interface Wanted extends Pick<Policy, 'skip' | 'replaceUnresponsive'> {
  readonly all: boolean;
  readonly pods: readonly string[];
  /** The owners whose pods the request covers. */
  readonly named: readonly string[];
  /** With this, a pod restarts only if it has one of these reasons. */
  readonly onlyFor?: readonly string[];
}

export type Choice = { readonly member: Member } & (
  | { readonly reasons: string[] }
  | { readonly status: 'up to date' | 'unknown' | 'skipped' | 'not named'; readonly detail?: string }
);

/** `claims` is undefined if they cannot be read. */
export function choosePods(
  { members, snapshot, nowMs }: Situation,
  claims: readonly PersistentVolumeClaim[] | undefined,
  wanted: Wanted,
): Choice[] {
  return members.map((member): Choice => {
    const { name, owner, pod } = member;
    const own = [...reasonsOf(member, claims ?? []), ...(isBroken(member, nowMs) ? ['failing to start'] : [])];
    const detail = own.join(', ') || undefined;
    if (wanted.skip.includes(name)) return { member, status: 'skipped', detail };
    if (wanted.replaceUnresponsive.includes(name) && isUnresponsive(member, snapshot))
      return { member, reasons: [...own, 'unresponsive'] };
    if (!(wanted.pods.length > 0 ? wanted.pods.includes(name) : wanted.named.includes(owner.name)))
      return { member, status: 'not named', detail };
    if (wanted.all || wanted.pods.length > 0) return { member, reasons: ['requested', ...own] };
    if (own.length > 0)
      return own.some((reason) => wanted.onlyFor?.includes(reason) ?? true)
        ? { member, reasons: own }
        : { member, status: 'not named', detail };

    const doubt = pod
      ? (member.doubt ?? (claims ? undefined : 'pawl may not read its volume claims'))
      : 'it does not exist';
    return doubt ? { member, status: 'unknown', detail: doubt } : { member, status: 'up to date' };
  });
}
