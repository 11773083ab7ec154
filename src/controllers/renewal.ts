// Starts a renewal when a declared cluster's certificates are due, or a Secret of the user's has changed.
import { ROLL_MS } from '../kafka/declared/certificates.ts';
import { parseDeclaration } from '../kafka/declared/declaration.ts';
import { upkeepOf } from '../kafka/declared/ledger.ts';
import { RENEWAL_REASONS } from '../kafka/declared/members.ts';
import { withFields } from '../kafka/declared/operations.ts';
import { hasOtherWindows, mayPostpone, renewalTerms } from '../kafka/declared/renewal.ts';
import { desiredOf, isPaused } from '../kafka/declared/resources.ts';
import type { Member } from '../kafka/members.ts';
import { describeFailure } from '../operations/failure.ts';
import { operationIdOf } from '../operations/kind.ts';
import { renewKafka, type RenewKafkaPlan } from '../operations/renew-kafka.ts';
import type { Caches } from './caches.ts';
import { examine, type Subject } from './certificates.ts';
import type { Notice } from './events.ts';
import { LEADER, type Operations, pauseOf, type Seen } from './operations.ts';

const LAST_HOUR = 'certificates expire within the hour. Resume this once they are renewed';
const STUCK_AFTER_MS = 60_000;
const AFTER_CANCEL_MS = 3_600_000;
/** A renewal that has ended is not followed by another sooner, so that one without effect cannot run in a loop. */
const AGAIN_AFTER_MS = { success: 15_000, failure: 60_000 };

export interface Renewal {
  /** When the first certificate in use ends. */
  readonly endMs?: number;
  /** Nothing is to be renewed, and no renewal of the leader's is left waiting. */
  readonly isAtRest?: boolean;
  readonly notices: readonly Notice[];
}

export async function renewIfDue(caches: Caches, operations: Operations, subject: Subject): Promise<Renewal> {
  const { key, situation } = subject;
  const { cluster, ...place } = caches.slowPlaceOf(key);
  const { upkeep, endMs, deadlineMs, warnings, isDue, isBehind, needsRestart } = await examine(caches, subject);
  const [notices, nowMs] = [warnings.map((message) => warning('CertificateWarning', message)), Date.now()];
  const atRest = isDue || isBehind ? undefined : { endMs, notices, isAtRest: true };
  if (atRest && subject.isAtRest) return atRest;

  const report = (notice: Notice) => ({ endMs, notices: [...notices, notice] });
  const all = await operations.on(place.namespace, cluster);
  const [last] = all
    .filter(({ operation, requester }) => operation.kind === renewKafka.name && requester === LEADER)
    .toSorted((a, b) => b.startMs - a.startMs);
  const waits = last?.endMs === undefined ? last?.progress.blocker : undefined;
  if (atRest && waits?.reason !== 'WindowClosed') return atRest;
  const isLastHour = deadlineMs - nowMs < ROLL_MS;
  const { snapshot = [] } = situation ?? (isLastHour ? await caches.clusterOf(key).safetySnapshot([]) : {});
  const fields = { ...renewalTerms(upkeep, snapshot, deadlineMs, nowMs), name: cluster, ifDue: true };
  const holder = all.find(({ operation }) => operation.id === caches.lockHolderOf(key));
  if (isLastHour && holder && holder !== last && isStuck(holder) && !pauseOf(holder))
    await operations.steer(holder.operation.id, 'pause', { reason: LAST_HOUR });
  // Someone else may have made the restarts that it waits for, or have stored a certificate that needs none.
  const waitsInVain = async () =>
    (last?.plan as RenewKafkaPlan | undefined)?.roll.pods.length && !(await needsRestart());
  const isStale =
    waits?.reason === 'Unconfirmed' ||
    (waits?.reason === 'WindowClosed' && ((!fields.window && !fields.freeze) || (await waitsInVain()))) ||
    (isLastHour && (last?.startMs ?? nowMs) < deadlineMs - ROLL_MS);
  const until = Number.isFinite(deadlineMs)
    ? `. A certificate in use expires at ${new Date(deadlineMs).toISOString()}`
    : '';
  if (last && last.endMs === undefined && !isStale) {
    const why = waits ? `: ${waits.message}` : '';
    return report(warning('RenewalWaiting', `the renewal ${last.operation.id} has not finished${why}${until}`));
  }
  const failure = last?.progress.state === 'FAILED' ? last.progress.failure : undefined;
  if (failure)
    notices.push(warning('RenewalFailed', `the certificates are not renewed: ${withFields(describeFailure(failure))}`));

  const others = all.filter((seen) => seen !== last || seen.endMs !== undefined);
  const obstacle = !atRest && mayPostpone(upkeep, deadlineMs, nowMs) && obstacleTo(caches, subject, others, isDue);
  if (obstacle)
    return report(warning('RenewalPostponed', `new certificates wait until they are urgent, as ${obstacle}${until}`));
  if (nowMs - (last?.endMs ?? 0) < AGAIN_AFTER_MS[last?.progress.state === 'SUCCEEDED' ? 'success' : 'failure'])
    return { endMs, notices };
  const id = operationIdOf(renewKafka, cluster);
  await operations.start(renewKafka, fields, { id, namespace: place.namespace });
  if (last && last.endMs === undefined) await operations.steer(last.operation.id, 'cancel', { supersededBy: id });
  return failure
    ? { endMs, notices }
    : report({ type: 'Normal', reason: 'Renewing', message: `the operation ${id} renews the certificates` });
}

function isStuck({ progress: { blocker, updateTime } }: Seen): boolean {
  return blocker !== undefined && Date.now() - Date.parse(updateTime) > STUCK_AFTER_MS;
}

/** A restart would also spread whatever change someone has stopped halfway. */
function obstacleTo(
  caches: Caches,
  { key, ledger }: Subject,
  others: readonly Seen[],
  isDue: boolean,
): string | undefined {
  const kafka = caches.kafkas.get(key);
  const hasOtherChange = ({ oldRevision, changes }: Member) =>
    oldRevision || changes.some((change) => !RENEWAL_REASONS.includes(change));
  const outdated = caches
    .membersOf(key)
    .find((member) => hasOtherChange(member) && !ledger.upkeep?.operations?.skip?.includes(member.name));
  // Pods that lack what their Secrets hold may be waiting for an operation of someone else's.
  const isInTheWay = ({ progress: { state, blocker }, endMs }: Seen) =>
    endMs === undefined
      ? !isDue || !['WindowClosed', 'Approval'].includes(blocker?.reason ?? '')
      : state === 'CANCELLED' && Date.now() - endMs < AFTER_CANCEL_MS;
  const other = others.find(isInTheWay);
  if (!ledger.upkeep) return "the cluster's windows are not known until it is applied once";
  if (kafka && isPaused(kafka)) return 'reconciliation is paused';
  const desired = kafka && desiredOf(kafka, caches.pools.having(key));
  if (
    desired &&
    'documents' in desired &&
    hasOtherWindows(ledger.upkeep, upkeepOf(parseDeclaration(desired.documents)))
  )
    return 'the resource declares windows that have not been applied yet';
  if (other)
    return `the operation ${other.operation.id} ${other.endMs === undefined ? 'has not finished' : 'was cancelled'}`;
  return outdated && `${outdated.name} would come back with a change that has not been rolled out`;
}

function warning(reason: string, message: string): Notice {
  return { type: 'Warning', reason, message };
}
