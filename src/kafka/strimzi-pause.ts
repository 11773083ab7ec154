// Strimzi's operator must stand still while pawl rolls, or the two could each take a broker down.
import type { Lease } from '../clients/kube/apis/coordination-v1.ts';
import type { Kafka, KafkaRebalance } from '../clients/kube/apis/strimzi.ts';
import { refOf } from '../clients/kube/status.ts';
import type { Blocker, BlockerReason } from '../operations/blocker.ts';
import type { Ailment } from './health.ts';

export const PAUSE = 'strimzi.io/pause-reconciliation';
/** Beside the pause: the operation that set it. This is a stored format. */
export const PAUSED_BY = 'pawl.dev/paused-by';

/** Strimzi renews its Lease every 2 s. The rest allows for clocks that differ. */
const FROZEN_AFTER_MS = 45_000;

/** Since when the operator has given no sign of life. */
export interface Freeze extends Ailment {
  readonly sinceMs: number;
}

export type PauseState =
  | { readonly kind: 'held' }
  /** Writing both annotations is the next step. `leftover` is a pause that an earlier operation did not end. */
  | { readonly kind: 'free' | 'leftover' }
  | { readonly kind: 'blocked'; readonly blocker: Blocker };

/** To be asked under the lock, so that any other pawl operation that is named as the owner has gone. */
export function pauseState(
  kafka: Kafka,
  rebalances: readonly KafkaRebalance[],
  owner: string,
  mending: boolean,
  freeze?: Freeze,
): PauseState {
  const { metadata, status } = kafka;
  const blocked = (reason: BlockerReason, message: string, object = refOf(kafka)): PauseState => ({
    kind: 'blocked',
    blocker: { reason, message, object },
  });
  const condition = (type: string) => status.conditions.find((each) => each.type === type && each.status === 'True');
  const awaitOperator = (reason: BlockerReason, message: string) =>
    freeze ? blocked(freeze.reason, freeze.message, freeze.object) : blocked(reason, message);

  if (isPaused(kafka)) {
    const holder = pawlHolder(kafka);
    if (holder === undefined)
      return blocked(
        'OperatorPaused',
        `someone else has paused Strimzi for ${metadata.name}, and only they may end that`,
      );
    if (holder !== owner) return { kind: 'leftover' };
    const acknowledged = condition('ReconciliationPaused');
    // A Lease that was stale long before the operator last answered is a former operator's.
    const isFrozen = freeze && !(freeze.sinceMs < Date.parse(acknowledged?.lastTransitionTime ?? '') - FROZEN_AFTER_MS);
    if (acknowledged && !isFrozen) return { kind: 'held' };
    return awaitOperator(
      'OperatorPausing',
      'Strimzi has not acknowledged the pause yet. Its operator is frozen or down, or first finishes what it is doing, which with a node that is down takes several minutes',
    );
  }
  const migration = migrationOf(kafka);
  if (migration) return blocked('Migration', migration);
  // The condition outlasts an earlier pause, and would pass for the acknowledgement of ours.
  if (condition('ReconciliationPaused') || status.observedGeneration < metadata.generation) {
    return awaitOperator('OperatorBusy', `Strimzi has not finished reconciling ${metadata.name}`);
  }
  if (!condition('Ready') && !mending) {
    const cause = condition('NotReady')?.message;
    return awaitOperator(
      'OperatorBusy',
      `Strimzi does not report ${metadata.name} as ready${cause ? `: ${cause}` : ''}`,
    );
  }
  // A pause would make Strimzi report it as failed.
  const active = rebalances.find(isUnderWay);
  if (active) return blocked('Rebalance', `the KafkaRebalance ${active.metadata.name} is under way`, refOf(active));
  return status.autoRebalance.state === 'Idle'
    ? { kind: 'free' }
    : blocked('Rebalance', `Strimzi is rebalancing ${metadata.name} after a change of its brokers`);
}

/** It runs, or will go on to run without anyone's help. */
function isUnderWay({ metadata: { annotations }, status }: KafkaRebalance): boolean {
  const isSet = (name: string) => annotations[`strimzi.io/${name}`]?.toLowerCase() === 'true';
  if (isSet('rebalance-template') || isSet('pause-reconciliation')) return false;
  const isIn = (...states: string[]) => status.conditions.some(({ type }) => states.includes(type));
  const order = annotations['strimzi.io/rebalance'];
  const isNew = !isIn('ProposalReady', 'Stopped', 'NotReady', 'Ready', 'ReconciliationPaused');
  if (isIn('Rebalancing', 'PendingProposal')) return true;
  if (isIn('ProposalReady') && order === 'approve') return true;
  return isSet('rebalance-auto-approval') && (isNew || isIn('ProposalReady') || order === 'refresh');
}

/** A pause erases the status, in which alone Strimzi keeps how far a migration from ZooKeeper has come. */
export function migrationOf({ metadata, status: { kafkaMetadataState: state } }: Kafka): string | undefined {
  const isMigrating =
    ['migration', 'rollback'].includes(metadata.annotations['strimzi.io/kraft'] ?? '') ||
    (state !== undefined && state !== 'KRaft' && state !== 'ZooKeeper');
  return isMigrating
    ? `${metadata.name} is migrating between ZooKeeper and KRaft${state ? ` (${state})` : ''}, and a pause would make Strimzi forget how far it has come`
    : undefined;
}

/** `leases` are the leader Leases of the operators that may look after the cluster. One that is renewed clears them all. */
export function freezeOf(leases: readonly Lease[], nowMs: number): Freeze | undefined {
  const renewal = ({ spec }: Lease) => Date.parse(spec.renewTime ?? '') || 0;
  const [latest] = leases.toSorted((a, b) => renewal(b) - renewal(a));
  if (!latest || nowMs - renewal(latest) < FROZEN_AFTER_MS) return undefined;
  return {
    reason: 'OperatorFrozen',
    message: `Strimzi's operator is frozen or down: it no longer renews its Lease in namespace ${latest.metadata.namespace}, and would not recreate a pod`,
    object: refOf(latest),
    sinceMs: renewal(latest),
  };
}

/** A pause, for a reader that holds no lock and so cannot tell whether its owner still runs. */
export function pauseAilments(kafka: Kafka): Ailment[] {
  if (!isPaused(kafka)) return [];
  const holder = pawlHolder(kafka)?.replace(/^[^/]*\//, '');
  const whose = holder
    ? `by the operation ${holder}. If that has ended, run "pawl release ${kafka.metadata.name}"`
    : 'by someone';
  const message = `Strimzi renews and mends nothing of ${kafka.metadata.name}, as it was paused ${whose}`;
  return [{ reason: 'OperatorPaused', message, object: refOf(kafka) }];
}

/** The annotations to remove when `owner` hands back. A pause that someone else has set since then stays. */
export function handBackPatch(kafka: Kafka, owner: string): Record<string, null> | undefined {
  if (kafka.metadata.annotations[PAUSED_BY] !== owner) return undefined;
  return pawlHolder(kafka) === owner && isPaused(kafka) ? { [PAUSED_BY]: null, [PAUSE]: null } : { [PAUSED_BY]: null };
}

export function isPaused({ metadata }: Kafka): boolean {
  return metadata.annotations[PAUSE]?.toLowerCase() === 'true';
}

/** Our note outlives a pause that a person removes and sets again. The field's managers show that. */
function pawlHolder({ metadata }: Kafka): string | undefined {
  const isShared = metadata.managedFields?.some(
    ({ manager, fieldsV1 }) => manager !== 'pawl' && JSON.stringify(fieldsV1 ?? '').includes(`"f:${PAUSE}"`),
  );
  return isShared ? undefined : metadata.annotations[PAUSED_BY];
}
