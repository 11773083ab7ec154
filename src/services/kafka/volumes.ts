// Deleting a namespace deletes its claims, and most storage classes then delete the volumes. So the volume of a claim
// that is not marked deletable has the policy Retain, and a copy of the ids that its data is of no use without.
import { PersistentVolume, PersistentVolumeClaim } from '../../clients/kube/apis/core-v1.ts';
import { isTerminating } from '../../clients/kube/status.ts';
import { Ledger } from '../../kafka/declared/ledger.ts';
import { DELETE_CLAIM } from '../../kafka/declared/names.ts';
import type { Namespaced } from '../namespace.ts';

/** The annotations of a retained volume. They are stored formats. */
const [FORMER_POLICY, LEDGER] = ['pawl.dev/former-reclaim-policy', 'pawl.dev/ledger'];
const Lasting = Ledger.omit({
  overrides: true,
  exempt: true,
  superUsers: true,
  upkeep: true,
  resource: true,
  retiring: true,
});

/** Returns the names of the volumes that it has changed. `beforeWrite` may throw. */
export async function retainVolumes(
  place: Namespaced,
  claims: readonly PersistentVolumeClaim[],
  ledger: Ledger,
  beforeWrite?: () => Promise<void>,
): Promise<string[]> {
  const copy = JSON.stringify({ ...Lasting.parse(ledger), retiring: [] });
  const changed: string[] = [];
  for (const claim of claims) {
    const isDeletable = claim.metadata.annotations[DELETE_CLAIM] === 'true';
    if (!isTerminating(claim) && (await setPolicy(place, claim, isDeletable ? undefined : copy, beforeWrite)))
      changed.push(claim.spec.volumeName ?? '');
  }
  return changed;
}

/** Takes back the mark that lets a claim go. */
export async function keepClaim(place: Namespaced, claim: PersistentVolumeClaim, ledger: Ledger): Promise<void> {
  const metadata = { uid: claim.metadata.uid, annotations: { [DELETE_CLAIM]: 'false' } };
  const kept = await place.kube
    .resource(PersistentVolumeClaim, place.namespace)
    .patch(claim.metadata.name, { metadata });
  await retainVolumes(place, [kept], ledger);
}

/** Gives the volume of a claim that is about to be deleted on purpose the policy that it came with. */
export async function releaseVolume(
  place: Namespaced,
  claim: PersistentVolumeClaim,
  beforeWrite: () => Promise<void>,
): Promise<void> {
  await setPolicy(place, claim, undefined, beforeWrite);
}

async function setPolicy(
  { kube }: Namespaced,
  claim: PersistentVolumeClaim,
  ledger: string | undefined,
  beforeWrite?: () => Promise<void>,
): Promise<boolean> {
  const volumes = kube.resource(PersistentVolume);
  const volume = claim.spec.volumeName ? await volumes.get(claim.spec.volumeName) : undefined;
  // Anyone who may write a claim can name any volume in it.
  if (volume?.spec.claimRef.uid !== claim.metadata.uid) return false;
  const { name, resourceVersion, annotations } = volume.metadata;
  const present = volume.spec.persistentVolumeReclaimPolicy;
  const former = annotations[FORMER_POLICY] ?? present;
  const policy = ledger === undefined ? former : 'Retain';
  if (policy === present && annotations[LEDGER] === ledger) return false;
  await beforeWrite?.();
  await volumes.patch(name, {
    metadata: {
      resourceVersion,
      annotations: { [FORMER_POLICY]: ledger === undefined ? null : former, [LEDGER]: ledger ?? null },
    },
    spec: { persistentVolumeReclaimPolicy: policy },
  });
  return true;
}
