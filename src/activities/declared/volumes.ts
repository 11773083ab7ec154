import { hasStatus } from '../../clients/kube/rest.ts';
import { formatList } from '../../kafka/format-list.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { readClaims, readLedger } from '../../services/kafka/inventory.ts';
import * as volumes from '../../services/kafka/volumes.ts';
import type { Step } from '../step.ts';

/** Volumes belong to no namespace, so whoever has rights in only one cannot do this. A leader then does. */
export async function retainVolumes(
  step: Step,
  { cluster }: { cluster: string },
): Promise<Outcome & { warnings: string[] }> {
  const [claims, ledger] = await Promise.all([readClaims(step, cluster), readLedger(step, cluster)]);
  try {
    const changed = ledger ? await volumes.retainVolumes(step, claims, ledger, () => step.confirm()) : [];
    return { warnings: [], outcome: changed.length > 0 ? `changed ${formatList(changed)}` : undefined };
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return { warnings: ['pawl may not patch persistentvolumes, so deleting the namespace may delete the data'] };
  }
}

/** For the claims with these UIDs. Without the right, a volume that was retained stays so. */
export async function releaseVolumes(step: Step, cluster: string, uids: readonly string[]): Promise<void> {
  try {
    for (const claim of await readClaims(step, cluster))
      if (uids.includes(claim.metadata.uid)) await volumes.releaseVolume(step, claim, () => step.confirm());
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
  }
}
