// Lets an apply with "--window cluster" renew a certificate that would not last until the cluster's next window.
import { windowDeadlineMs } from '../../kafka/declared/certificates.ts';
import type { Write } from '../../kafka/declared/difference.ts';
import { RENEWAL_REASONS } from '../../kafka/declared/members.ts';
import { hasExpired, type Snapshot } from '../../kafka/snapshot.ts';
import type { ApplyKafkaPlan } from '../../operations/apply-kafka.ts';
import type { Survey } from './survey.ts';

const ALWAYS_OPEN = '* * * ? * *';

/** An urgent renewal must not take other changes out of the windows with it. */
export function windowsFor(
  found: Survey,
  snapshot: Snapshot,
  writes: readonly Write[],
  plan: ApplyKafkaPlan,
): { windows: string[]; warnings: string[] } {
  const windows = found.layout.declaration.kafka.spec.maintenanceTimeWindows;
  if (windows.length === 0 || !isUrgent(found, snapshot)) return { windows, warnings: [] };
  const onlyRenews =
    writes.every(({ draft }) => draft.kind === 'PodSet') &&
    found.ledger.retiring.length + plan.liveOptions.length + plan.newPods.length === 0 &&
    !(plan.raisesMetadataTo ?? plan.moves ?? plan.voters ?? plan.convertsQuorum) &&
    plan.roll.pods.every(({ reasons }) => reasons.every((reason) => RENEWAL_REASONS.includes(reason)));
  const warning =
    'a certificate ends before the next window, for which this apply waits as it changes more than certificates: apply without --window';
  return onlyRenews ? { windows: [ALWAYS_OPEN], warnings: [] } : { windows, warnings: [warning] };
}

/** The Secrets may have been renewed already, by an apply that did not get to restart the nodes. */
function isUrgent(found: Survey, snapshot: Snapshot): boolean {
  const deadlineMs = windowDeadlineMs(found.ledger.upkeep, Date.now());
  return (
    found.isUrgent ||
    snapshot.some(
      ({ pod, answer }) => hasExpired(snapshot, pod) || (answer?.identity.validity?.endMs ?? Infinity) < deadlineMs,
    )
  );
}
