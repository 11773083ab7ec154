// Strimzi's operator must stand still while pawl rolls, or the two could each take a broker down.
import type { Kafka, KafkaRebalance } from '../clients/kube/apis/strimzi.ts';
import { type Finding, refOf } from '../clients/kube/status.ts';

export const PAUSE = 'strimzi.io/pause-reconciliation';
/** Beside the pause: the operation that set it. This is a stored format. */
export const PAUSED_BY = 'pawl.dev/paused-by';

export type PauseState =
  | { readonly kind: 'held' }
  /** Writing both annotations is the next step. `leftover` is a pause that an earlier operation did not end. */
  | { readonly kind: 'free' | 'leftover' }
  | { readonly kind: 'blocked'; readonly blocker: Finding };

/** To be asked under the lock, so that any other pawl operation that is named as the owner has gone. */
export function pauseState(
  kafka: Kafka,
  rebalances: readonly KafkaRebalance[],
  owner: string,
  mending: boolean,
): PauseState {
  const { metadata, status } = kafka;
  const blocked = (reason: string, message: string, object = refOf(kafka)): PauseState => ({
    kind: 'blocked',
    blocker: { reason, message, object },
  });
  const condition = (type: string) => status.conditions.find((each) => each.type === type && each.status === 'True');

  if (isPaused(kafka)) {
    const holder = pawlHolder(kafka);
    if (holder === undefined)
      return blocked(
        'OperatorPaused',
        `someone else has paused Strimzi for ${metadata.name}, and only they may end that`,
      );
    if (holder !== owner) return { kind: 'leftover' };
    return condition('ReconciliationPaused')
      ? { kind: 'held' }
      : blocked(
          'OperatorPausing',
          'Strimzi has not acknowledged the pause yet, and first finishes what it is doing. With a node that is down, that takes several minutes',
        );
  }
  // The condition outlasts an earlier pause, and would pass for the acknowledgement of ours.
  if (condition('ReconciliationPaused') || status.observedGeneration < metadata.generation) {
    return blocked('OperatorBusy', `Strimzi has not finished reconciling ${metadata.name}`);
  }
  if (!condition('Ready') && !mending) {
    const cause = condition('NotReady')?.message;
    return blocked('OperatorBusy', `Strimzi does not report ${metadata.name} as ready${cause ? `: ${cause}` : ''}`);
  }
  // A pause would make Strimzi report it as failed.
  const active = rebalances.find((each) =>
    each.status.conditions.some(({ type }) => type === 'Rebalancing' || type === 'PendingProposal'),
  );
  return active
    ? blocked('Rebalance', `the KafkaRebalance ${active.metadata.name} is under way`, refOf(active))
    : { kind: 'free' };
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
