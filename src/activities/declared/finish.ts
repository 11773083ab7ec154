// What may happen only once every node runs what is declared.
import { surplusOf } from '../../kafka/declared/difference.ts';
import { LABELS } from '../../kafka/declared/names.ts';
import { metadataVersionAt } from '../../kafka/declared/versions.ts';
import { formatList } from '../../kafka/format-list.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { readInventory, readLedger, resourceOf } from '../../services/kafka/inventory.ts';
import { readPodSets, readPods } from '../../services/kafka/podsets.ts';
import { podSetsTarget } from '../../services/kafka/target.ts';
import { deleteRemaining, lingering } from '../delete.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Look, Step } from '../step.ts';
import { writeLedger } from './store.ts';
import { readNeeded } from './leaving.ts';
import { expectBroker } from './live.ts';
import { checkPrecedence, type Turn } from './precedence.ts';
import { retainVolumes } from './volumes.ts';

/** A controller registers its new version a moment after it has started. */
const REGISTRATION_PATIENCE_MS = 15_000;

/** Removes what is left of nodes that are no longer declared. A registration that stayed would block metadata upgrades. */
export async function retireNodes(step: Step, { cluster: name }: { cluster: string }): Promise<Outcome> {
  const declared = (await readPodSets(step, name)).flatMap(({ spec }) =>
    spec.pods.map(({ metadata }) => metadata.name),
  );
  let isEmpty = false;
  await step.waitFor(async (): Promise<Look<undefined>> => {
    const surplus = surplusOf(declared, await readInventory(step, name));
    const pods = surplus.filter(({ kind }) => kind === 'Pod');
    // A topic may have got a replica there while the node shut down.
    if (pods.length === 0 && !isEmpty) isEmpty = await expectEmpty(step, name);
    const remaining = [];
    for (const { kind, metadata } of pods.length > 0 ? pods : surplus)
      remaining.push(...(await deleteRemaining(step, resourceOf(step, kind), [metadata])));
    if (remaining[0]) return { blocker: lingering(remaining[0]) };
    return isEmpty
      ? { done: undefined }
      : { blocker: { reason: 'Deleting', message: 'the former nodes are shutting down' } };
  });

  const ledger = await readLedger(step, name);
  const pods = await readPods(step, name);
  // One that only gives up its role may have been skipped by the roll.
  const stillIs =
    (role: 'broker' | 'controller') =>
    ({ id }: { id: number }) =>
      pods.some(({ metadata: { labels } }) => labels[LABELS[role]] === 'true' && labels[LABELS.node] === String(id));
  if (!ledger) return {};
  const [retiring, voters] = [
    ledger.retiring.filter(stillIs('broker')),
    ledger.quorum?.retiring.filter(stillIs('controller')) ?? [],
  ];
  const ids = ledger.retiring.flatMap((each) => (retiring.includes(each) ? [] : each.id));
  if (ids.length > 0)
    await withCluster(step, podSetsTarget(name), async (cluster) => {
      const admin = await expectBroker(cluster, pods);
      await step.confirm();
      for (const id of ids) await admin.unregister(id);
    });
  await writeLedger(step, name, {
    ...ledger,
    retiring,
    quorum: ledger.quorum && { ...ledger.quorum, retiring: voters },
  });
  return { outcome: ids.length > 0 ? `node ${formatList(ids, 10)} is no longer a broker` : undefined };
}

/** Throws if a former broker holds a replica, whose claim and registration must then stay. */
async function expectEmpty(step: Step, name: string): Promise<true> {
  const ledger = await readLedger(step, name);
  if (!ledger?.retiring.length) return true;
  await readNeeded(step, name, ledger, []);
  return true;
}

/** Raises it to `level` if every pod runs the declared version, and records what the cluster then has. */
export function raiseMetadataVersion(
  step: Step,
  { cluster: name, level, turn }: { cluster: string; level?: number; turn: Turn },
): Promise<Outcome & { metadataVersion?: string; warnings: string[] }> {
  return withCluster(step, podSetsTarget(name), async (cluster) => {
    const warnings: string[] = [];
    let isRaised = false;
    const reached = await step.waitFor(async (): Promise<Look<number | undefined>> => {
      const members = await cluster.members();
      const admin = await expectBroker(
        cluster,
        members.flatMap(({ pod }) => pod ?? []),
      );
      const present = await admin.metadataLevel();
      if (level === undefined || (present ?? 0) >= level) return { done: present };
      const wanted = metadataVersionAt(level);
      const behind = members.filter(({ pod, oldRevision }) => !pod || oldRevision).map((member) => member.name);
      if (behind.length > 0) {
        warnings.push(
          `the metadata version is not raised to ${wanted}, as ${formatList(behind)} does not run the declared version yet`,
        );
        return { done: present };
      }
      // A later request may have pinned the version while this one rolled.
      await checkPrecedence(step, turn);
      await step.confirm();
      const refusal = await admin.raiseFeature('metadata.version', level);
      isRaised ||= !refusal;
      if (refusal && step.spentMs > REGISTRATION_PATIENCE_MS)
        throw new PawlError('UNSUPPORTED', `Kafka refuses the metadata version ${wanted}: ${refusal}`, {
          nextStep:
            'Check that the image holds the declared version. For a controller that has been removed, see docs/kafka-controllers.md',
        });
      return {
        blocker: {
          reason: 'Upgrading',
          message: refusal ?? `the brokers have not seen the metadata version ${wanted} yet`,
        },
      };
    });

    const ledger = await readLedger(step, name);
    if (ledger && reached !== undefined)
      await writeLedger(step, name, { ...ledger, metadataLevel: reached }, { confirm: false });
    // The volumes' copy of the ledger must have the level too.
    await retainVolumes(step, { cluster: name });
    const metadataVersion = reached === undefined ? undefined : metadataVersionAt(reached);
    return { metadataVersion, warnings, outcome: isRaised ? `raised to ${metadataVersion}` : undefined };
  });
}
