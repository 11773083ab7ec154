// The leader's slow round of each declared cluster: certificates, volumes, drift, and a resource that has been deleted.
import type { Logger } from 'pino';
import type { PersistentVolumeClaim } from '../clients/kube/apis/core-v1.ts';
import type { KafkaResource } from '../clients/kube/apis/pawl-v1alpha1.ts';
import type { KubeObject } from '../clients/kube/meta.ts';
import { isAssigned, type ListenerStatus, listenerStatuses } from '../kafka/declared/addresses.ts';
import { parseDeclaration } from '../kafka/declared/declaration.ts';
import { lostDisksIn } from '../kafka/health.ts';
import { driftOf } from '../kafka/declared/drift.ts';
import { deviationsOf } from '../kafka/declared/in-force.ts';
import type { Ledger } from '../kafka/declared/ledger.ts';
import { ofKind } from '../kafka/declared/of-kind.ts';
import { withFields } from '../kafka/declared/operations.ts';
import { wantedOptions } from '../kafka/declared/options.ts';
import { desiredOf, isReprieved } from '../kafka/declared/resources.ts';
import { formatList } from '../kafka/format-list.ts';
import { describeFailure, messageOf, PawlError } from '../operations/failure.ts';
import { readFiles } from '../services/kafka/config-maps.ts';
import { ledgerAmong, ledgerIn, readClaims, readInventory, readLedger } from '../services/kafka/inventory.ts';
import { correctAnswers } from '../services/kafka/machines.ts';
import { readConfigured } from '../services/kafka/options.ts';
import { keepClaim, retainVolumes } from '../services/kafka/volumes.ts';
import type { BudgetKeeper } from './budget.ts';
import type { Caches } from './caches.ts';
import type { Deletion, Deletions } from './deletions.ts';
import { type Notice, publish } from './events.ts';
import type { Operations } from './operations.ts';
import { type Renewal, renewIfDue } from './renewal.ts';

const EVERY_MS = 15_000;
const LONG_OPERATION_MS = 600_000;

export interface Findings {
  /** What differs from the resources since the operation with this id has applied them. */
  readonly drift?: { readonly after: string; readonly message: string };
  /** Where clients begin since the operation with this id. A node port's addresses follow the pods. */
  readonly listeners?: { readonly after: string; readonly statuses: ListenerStatus[] };
  readonly clusterId?: string;
  readonly certificateEndMs?: number;
  readonly areCertificatesAtRest?: boolean;
  readonly notices: readonly Notice[];
  /** Why two rounds in a row could not tell whether the cluster is as declared. */
  readonly unchecked?: Notice;
}

interface Parts {
  readonly caches: Caches;
  readonly operations: Operations;
  readonly budgets: BudgetKeeper;
  readonly deletions: Deletions;
  readonly log: Logger;
}

export class Upkeep {
  readonly #parts: Parts;
  readonly #found: (key: string) => void;
  readonly #findings = new Map<string, Findings>();
  readonly #lockedSinceMs = new Map<string, number>();

  constructor(parts: Parts, found: (key: string) => void) {
    this.#parts = parts;
    this.#found = found;
  }

  findingsOf(key: string): Findings | undefined {
    return this.#findings.get(key);
  }

  /** Returns when it should run again. */
  async reconcile(key: string): Promise<number | undefined> {
    const { caches, deletions } = this.#parts;
    const [kafka, isRunning] = [caches.kafkas.get(key), caches.setsOf(key).length > 0];
    if (!caches.hasPods) return 1000;
    if (!kafka && !isRunning && !deletions.isFollowing(key)) {
      deletions.forget(key);
      this.#lockedSinceMs.delete(key);
      return void this.#findings.delete(key);
    }
    try {
      if (caches.lockHolderOf(key)) await this.#roundUnderLock(key, kafka);
      else {
        this.#lockedSinceMs.delete(key);
        return await this.#round(key, kafka, isRunning);
      }
    } catch (error) {
      this.#note(key, kafka, {
        ...this.#findings.get(key),
        notices: [failed('Unchecked', 'look at the cluster', error)],
      });
    }
    return EVERY_MS;
  }

  async #round(key: string, kafka: KafkaResource | undefined, isRunning: boolean): Promise<number> {
    const { caches, operations, budgets, deletions } = this.#parts;
    const { cluster, ...place } = caches.slowPlaceOf(key);
    const present = await readInventory(place, cluster);
    const map = ledgerAmong(cluster, present);
    const ledger = map && ledgerIn(map);
    const notices: Notice[] = [];
    // One part that fails must not keep the others from running.
    const attempt = <T>(reason: string, what: string, work: () => Promise<T>) =>
      work().catch((error: unknown) => void notices.push(failed(reason, what, error)));
    const drift =
      kafka && (await attempt('Unchecked', 'look for drift', () => this.#driftOf(key, kafka, ledger, present)));
    let renewal: Renewal | undefined;
    let deletion: Deletion | void = undefined;
    if (ledger) {
      const { situation } = budgets.observationOf(key) ?? {};
      const subject = { key, ledger, present, situation, isAtRest: this.#findings.get(key)?.areCertificatesAtRest };
      const claims = ofKind('PersistentVolumeClaim', present);
      await attempt('VolumesNotRetained', 'keep the volumes from going with the namespace', async () => {
        const others = await this.#reprieve(key, claims, ledger);
        if (isRunning) await retainVolumes(place, others, ledger, async () => this.#expectUnlocked(key));
      });
      if (isRunning)
        await attempt('Unchecked', "compare the brokers' addresses and racks with their Nodes", () =>
          correctAnswers(place, ofKind('Pod', present)),
        );
      if (isRunning)
        renewal = await attempt('RenewalFailed', 'renew the certificates', () =>
          renewIfDue(caches, operations, subject),
        );
      deletion = await attempt('DeleteFailed', 'stop the cluster on the deletion of its resource', () =>
        deletions.reconcile(subject, kafka),
      );
    } else deletions.forget(key);
    const applied = kafka?.status.operation?.state === 'SUCCEEDED' ? kafka.status.operation : undefined;
    const statuses = ledger?.upkeep && listenerStatuses({ ...place, cluster }, ledger.upkeep, ofKind('Pod', present));
    this.#note(key, kafka ?? map, {
      drift,
      listeners: applied && statuses?.every(isAssigned) ? { after: applied.id, statuses } : undefined,
      clusterId: ledger?.clusterId,
      certificateEndMs: renewal?.endMs,
      areCertificatesAtRest: renewal?.isAtRest,
      notices: [...notices, ...(renewal?.notices ?? []), ...(deletion?.notices ?? [])],
    });
    return deletion?.againInMs ?? EVERY_MS;
  }

  /** An operation can be blocked for weeks, and only what cannot wait for it is done meanwhile. */
  async #roundUnderLock(key: string, kafka: KafkaResource | undefined): Promise<void> {
    const { caches, operations } = this.#parts;
    const { cluster, ...place } = caches.slowPlaceOf(key);
    if (!this.#lockedSinceMs.has(key)) this.#lockedSinceMs.set(key, performance.now());
    const lockedMs = performance.now() - (this.#lockedSinceMs.get(key) ?? 0);
    const ledger = await readLedger(place, cluster);
    if (!ledger) return;
    if (kafka) await this.#reprieve(key, await readClaims(place, cluster), ledger);
    // Temporal's index must have had time to list the operation.
    if (lockedMs < EVERY_MS || caches.setsOf(key).length === 0) return;
    const present = await readInventory(place, cluster);
    const { endMs, notices } = await renewIfDue(caches, operations, { key, ledger, present });
    const known = this.#findings.get(key);
    // That certificates change during an operation is news only if it lasts.
    if (lockedMs > LONG_OPERATION_MS)
      this.#note(key, kafka ?? ledgerAmong(cluster, present), { ...known, certificateEndMs: endMs, notices });
  }

  /** A `deleteClaim` that is taken back counts at once, whatever its apply waits for. Returns the other claims. */
  async #reprieve(key: string, claims: PersistentVolumeClaim[], ledger: Ledger): Promise<PersistentVolumeClaim[]> {
    const { caches } = this.#parts;
    const { cluster, ...place } = caches.slowPlaceOf(key);
    if (!ledger.resource) return claims;
    const kept = claims.filter((claim) => isReprieved(claim, cluster, caches.pools.having(key)));
    for (const claim of kept) await keepClaim(place, claim, ledger);
    return claims.filter((claim) => !kept.includes(claim));
  }

  /** `kafka` must have been read before `present`, so that its last operation had ended by then. */
  async #driftOf(
    key: string,
    kafka: KafkaResource,
    ledger: Ledger | undefined,
    present: readonly KubeObject[],
  ): Promise<Findings['drift']> {
    const { caches } = this.#parts;
    const [{ operation }, desired] = [kafka.status, desiredOf(kafka, caches.pools.having(key))];
    if (operation?.state !== 'SUCCEEDED' || operation.desiredState !== desired.digest || 'problem' in desired)
      return undefined;
    const declaration = parseDeclaration(desired.documents);
    const files = await readFiles(caches.slowPlaceOf(key), declaration);
    const drift = driftOf(declaration, kafka.metadata.namespace ?? '', ledger, present, files);
    if (ledger && ledger.resource?.uid !== kafka.metadata.uid)
      drift.push('the cluster no longer belongs to this resource');
    if (drift.length === 0) {
      const skipped = declaration.kafka.spec.operations?.skip ?? [];
      const pods = ofKind('Pod', present).filter(({ metadata }) => !skipped.includes(metadata.name));
      const wanted = wantedOptions(ofKind('PodSet', present));
      const nodes = await readConfigured(caches.clusterOf(key), pods, wanted);
      drift.push(...nodes.flatMap((node) => deviationsOf(node, ledger?.overrides ?? [])));
      const { snapshot = [] } = this.#parts.budgets.observationOf(key)?.situation ?? {};
      drift.push(...lostDisksIn(snapshot).map(({ message }) => message));
    }
    return drift.length > 0 && !caches.lockHolderOf(key)
      ? { after: operation.id, message: formatList(drift) }
      : undefined;
  }

  /** A delete gives volumes their former policy back, and that must stand. */
  #expectUnlocked(key: string): void {
    if (this.#parts.caches.lockHolderOf(key)) throw new Error('an operation has begun');
  }

  #note(key: string, regarding: KubeObject | undefined, findings: Findings): void {
    const { caches, log } = this.#parts;
    const known = this.#findings.get(key)?.notices ?? [];
    for (const notice of findings.notices.filter(({ message }) => !known.some((each) => each.message === message))) {
      log[notice.type === 'Warning' ? 'warn' : 'info']({ kafka: key }, notice.message);
      if (regarding) void publish(caches.placeOf(key).kube, regarding, notice);
    }
    const [before, now] = [known, findings.notices].map((each) => each.find(({ reason }) => reason === 'Unchecked'));
    this.#findings.set(key, { ...findings, unchecked: before && now });
    this.#found(key);
  }
}

function failed(reason: string, what: string, error: unknown): Notice {
  const why = error instanceof PawlError ? withFields(describeFailure(error.failure)) : messageOf(error);
  return { type: 'Warning', reason, message: `cannot ${what}: ${why}` };
}
