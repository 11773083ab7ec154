// When the leader renews a cluster's certificates, and with what consents.
import { assignmentsIn, topicsOf } from '../assignments.ts';
import type { Situation } from '../restart.ts';
import { hasExpired, identityOf, type Snapshot } from '../snapshot.ts';
import { type CertificateLayout, ROLL_MS, windowDeadlineMs } from './certificates.ts';
import type { Upkeep } from './ledger.ts';
import type { Operations } from './operations.ts';
import { type Content, hasStamps, leafIn, stampsOf, type WantedSecret } from './secrets.ts';
import { DAY_MS, expiryOf } from './x509.ts';

/** A certificate that a Secret holds, or that its node shows. Of some only the end is known. */
export interface InUse {
  readonly secret: string;
  readonly endMs: number;
  readonly pem?: string;
}

export function isReplaced({ secret, endMs, pem }: InUse, wanted: readonly WantedSecret[]): boolean {
  const content = wanted.find(({ name }) => name === secret)?.content;
  const leaf = content?.['tls.crt'];
  if (!leaf) return false;
  return pem === undefined ? endMs < expiryOf(leaf) : !Object.values(content).includes(pem);
}

/** The nodes that are noted as having loaded their Secret, and yet show a certificate that is due and ends sooner. */
export function overdueNodes(
  { upkeep }: CertificateLayout,
  contents: ReadonlyMap<string, Content>,
  { members, snapshot }: Pick<Situation, 'members' | 'snapshot'>,
  nowMs: number,
): string[] {
  return members
    .filter(({ name, pod }) => {
      const content = contents.get(name);
      const endMs = hasExpired(snapshot, name) ? nowMs : (identityOf(snapshot, name)?.validity?.endMs ?? Infinity);
      if (!pod || endMs - nowMs >= upkeep.renewalDays * DAY_MS || !hasStamps(pod, stampsOf(content))) return false;
      const leaf = leafIn(content);
      return leaf !== undefined && endMs < expiryOf(leaf.certificate);
    })
    .map(({ name }) => name);
}

/** Until the last third of the renewal period, a renewal gives way to people and to other operations. */
export function mayPostpone({ renewalDays }: Upkeep, endMs: number, nowMs: number): boolean {
  return endMs - nowMs > (renewalDays * DAY_MS) / 3;
}

export function hasOtherWindows(applied: Upkeep, declared: Upkeep): boolean {
  const windowsOf = ({ maintenanceTimeWindows, operations: { window, freeze, timeZone } = {} }: Upkeep) =>
    JSON.stringify([maintenanceTimeWindows, window, freeze, timeZone]);
  return windowsOf(applied) !== windowsOf(declared);
}

/**
 * The fields of the request that renews certificates of which the first ends at `endMs`. An expiry would stop every
 * node, so a window that opens too late does not count, and in the last hour neither does a topic, a quorum or a budget that
 * cannot spare a node. No data is ever given up.
 */
export function renewalTerms(upkeep: Upkeep, snapshot: Snapshot, endMs: number, nowMs: number): Operations {
  const { window, freeze, timeZone, requireApproval: _, canary: __, ...pace } = upkeep.operations ?? {};
  if (endMs - nowMs < ROLL_MS) {
    const partitions = [...assignmentsIn(snapshot).values()].flat();
    const short = topicsOf(partitions.filter(({ replicas, minIsr = 0 }) => replicas.length <= minIsr));
    const allowUnavailable = [...new Set([...(pace.allowUnavailable ?? []), ...short])].slice(0, 1000);
    return { ...pace, isrMargin: 0, ignorePdb: true, allowQuorumLoss: true, allowUnavailable };
  }
  const { maintenanceTimeWindows } = upkeep;
  const windows = maintenanceTimeWindows.length > 0 ? ['cluster'] : window;
  const calendar =
    maintenanceTimeWindows.length > 0
      ? { windows: [], utcWindows: maintenanceTimeWindows, freezes: freeze ?? [], timeZone: timeZone ?? 'UTC' }
      : { windows: window ?? [], freezes: freeze ?? [], timeZone: timeZone ?? 'UTC' };
  return windowDeadlineMs(upkeep, nowMs, calendar) > endMs ? pace : { ...pace, window: windows, freeze, timeZone };
}
