// Keeps each declared cluster's disruption budget true to Kafka's state, and tells the other controllers what it sees.
import { isDeepStrictEqual } from 'node:util';
import { Lease } from '../clients/kube/apis/coordination-v1.ts';
import { Pod } from '../clients/kube/apis/core-v1.ts';
import { PodDisruptionBudget } from '../clients/kube/apis/policy-v1.ts';
import { hasStatus } from '../clients/kube/rest.ts';
import { isReady, isTerminating } from '../clients/kube/status.ts';
import {
  type Allowance,
  allowanceFor,
  budgetSelector,
  evictionPolicyOf,
  followsKafka,
  isClosed,
  isUnevictable,
  judgeEvictions,
} from '../kafka/declared/budget.ts';
import { LABELS, labelsOf, MAX_UNAVAILABLE, namesOf } from '../kafka/declared/names.ts';
import { type Operations, withFields } from '../kafka/declared/operations.ts';
import { formatList } from '../kafka/format-list.ts';
import { type Ailment, ailmentsOf } from '../kafka/health.ts';
import type { Situation } from '../kafka/restart.ts';
import { parseDurationMs } from '../operations/duration.ts';
import { messageOf, PawlError } from '../operations/failure.ts';
import { podSetsLock } from '../operations/protocol.ts';
import { readLedger } from '../services/kafka/inventory.ts';
import type { Caches } from './caches.ts';
import { publish } from './events.ts';

/** The nodes are asked this often, or less if answering takes them long. */
const PAUSE_MS = { least: 2000, most: 30_000 };
const DEFAULT_SETTLE_MS = 10_000;

export interface Observation {
  readonly situation?: Situation;
  /** Those that the look before this one found too, so that one late answer is no news. */
  readonly ailments: readonly Ailment[];
  /** The pods whose eviction has been refused for some time, and why. */
  readonly refusal?: { readonly pods: readonly string[]; readonly message: string };
}

interface State {
  declared?: Operations;
  /** The UIDs of the pods that were ready before the last look. */
  ready?: string;
  /** The UIDs of the pods that may be evicted, and since when they have been the same. */
  evictable?: { readonly uids: string; readonly sinceMs: number };
  /** As it was last written, which the cache may not show yet. */
  written?: PodDisruptionBudget;
  ailments?: readonly Ailment[];
  observation?: Observation;
}

export class BudgetKeeper {
  readonly #caches: Caches;
  readonly #states = new Map<string, State>();
  readonly #observed: (key: string) => void;

  constructor(caches: Caches, observed: (key: string) => void) {
    this.#caches = caches;
    this.#observed = observed;
  }

  get keys(): string[] {
    return [...this.#states.keys()];
  }

  /** Undefined before the first look, and while an operation works on the cluster. */
  observationOf(key: string): Observation | undefined {
    return this.#states.get(key)?.observation;
  }

  /** For every change of the lock, as an operation may have changed the documents. */
  forget(key: string): void {
    const state = this.#states.get(key);
    if (state) this.#states.set(key, { written: state.written });
  }

  /** Returns when it should run again. */
  async reconcile(key: string): Promise<number | undefined> {
    const caches = this.#caches;
    if (!caches.hasPods) return PAUSE_MS.least;
    if (caches.setsOf(key).length === 0) {
      this.#states.delete(key);
      caches.disconnect(key);
      return undefined;
    }
    const state = this.#states.get(key) ?? {};
    this.#states.set(key, state);
    if (caches.lockHolderOf(key)) {
      // An operation's restarts must not meet an eviction.
      this.forget(key);
      await this.close(key);
      return PAUSE_MS.least;
    }
    const before = await this.#ensureBudget(key);
    // Asking the nodes can take seconds.
    const ready = caches.podsOf(key).filter((pod) => isReady(pod) && !isTerminating(pod));
    const [earlier, uids] = [
      state.ready,
      ready
        .map(({ metadata }) => metadata.uid)
        .sort()
        .join(),
    ];
    state.ready = uids;
    const allowsOne = before?.spec.minAvailable === ready.filter((pod) => !isUnevictable(pod)).length - 1;
    if ((earlier ?? uids) !== uids || !(allowsOne || before?.spec.unhealthyPodEvictionPolicy)) await this.close(key);

    const startedMs = performance.now();
    try {
      await this.#follow(key, state, this.#budgetOf(key));
    } catch (error) {
      // A conflict only means that an eviction has come since the look.
      if (!hasStatus(error, 409))
        this.#observe(key, state, { ailments: [{ reason: 'Unchecked', message: messageOf(error) }] });
      await this.close(key);
      if (!(error instanceof PawlError)) throw error;
    }
    return Math.min(
      Math.max(5 * (performance.now() - startedMs), PAUSE_MS.least),
      state.ailments?.length ? PAUSE_MS.least : PAUSE_MS.most,
    );
  }

  async close(key: string): Promise<void> {
    const [budget, size] = [this.#budgetOf(key), this.#sizeOf(key)];
    if (budget && followsKafka(budget) && !isClosed(budget, size))
      await this.#allow(key, budget, { minAvailable: size, allowsUnready: false });
  }

  /** `budget` must have been read before the nodes are asked. */
  async #follow(key: string, state: State, budget: PodDisruptionBudget | undefined): Promise<void> {
    const caches = this.#caches;
    const place = caches.placeOf(key);
    const declared = (state.declared ??= (await readLedger(place, place.cluster))?.upkeep?.operations ?? {});
    const situation = await caches.clusterOf(key).safetySnapshot(caches.membersOf(key).map(({ name }) => name));
    const { evictable, refused } = judgeEvictions(situation, evictionPolicyOf(declared));
    const uids = evictable.map(({ pod }) => pod?.metadata.uid).join();
    if (state.evictable?.uids !== uids) state.evictable = { uids, sinceMs: performance.now() };
    const steadyMs = performance.now() - state.evictable.sinceMs;

    const pods = refused.map(({ name }) => name);
    const message = `evictions of ${formatList(pods)} are refused: ${withFields(refused[0]?.blocker.message ?? '')}`;
    const lasting = steadyMs >= DEFAULT_SETTLE_MS ? { pods, message } : state.observation?.refusal;
    this.#observe(key, state, {
      situation,
      ailments: ailmentsOf(situation),
      refusal: pods.length > 0 ? lasting : undefined,
    });

    // A budget that reaches the cache wakes another look.
    if (!budget) return;
    if (!caches.hasLocks) return this.close(key);
    const allowance = allowanceFor(
      caches.podsOf(key),
      evictable.map(({ name }) => name),
      this.#sizeOf(key),
    );
    if (await this.#relabel(key, allowance)) return;
    if (allows(budget, allowance)) return;
    const isSettled = steadyMs >= (parseDurationMs(declared.settle ?? '') ?? DEFAULT_SETTLE_MS);
    if (!isSettled || evictable.length === 0) return this.close(key);
    const lock = await place.kube.resource(Lease, place.namespace).get(podSetsLock(place.cluster));
    if (caches.lockHolderOf(key, lock)) return this.close(key);
    // An eviction changes the budget's status, so this fails if one has come since the nodes were asked.
    await this.#allow(key, budget, allowance, budget.metadata.resourceVersion);
  }

  /** Puts the pods that must stay under a second budget. Returns true if it has changed anything. */
  async #relabel(key: string, { unevictable }: Allowance): Promise<boolean> {
    if (!unevictable) return false;
    const { kube, namespace, cluster } = this.#caches.placeOf(key);
    const [budgets, name] = [kube.resource(PodDisruptionBudget, namespace), namesOf(cluster).unevictableBudget];
    const present = this.#caches.budgets.get(`${namespace}/${name}`);
    const pods = this.#caches.podsOf(key);
    const isWanted = ({ metadata }: Pod) => unevictable.includes(metadata.name);
    const moving = pods.filter((pod) => isUnevictable(pod) !== isWanted(pod));
    const minAvailable = pods.filter((pod) => isUnevictable(pod) || isWanted(pod)).length;
    if (moving.length === 0 && (present?.spec.minAvailable ?? 0) === minAvailable) return false;

    // A pod moves only between two budgets that are both closed.
    await this.close(key);
    if (minAvailable === 0) await budgets.delete(name);
    else if (present?.spec.minAvailable !== minAvailable)
      await budgets.apply({
        metadata: { name, labels: labelsOf(cluster) },
        spec: { selector: budgetSelector(cluster, 'Exists'), minAvailable },
      });
    for (const pod of moving) {
      const labels = { [LABELS.unevictable]: isWanted(pod) ? 'true' : null };
      await kube.resource(Pod, namespace).patch(pod.metadata.name, { metadata: { uid: pod.metadata.uid, labels } });
    }
    return true;
  }

  /** A budget that is missing or of format 1 is made a closed one. Undefined while the budgets cannot be watched. */
  async #ensureBudget(key: string): Promise<PodDisruptionBudget | undefined> {
    const [present, size] = [this.#budgetOf(key), this.#sizeOf(key)];
    if (!this.#caches.budgets.isFilled || (present && followsKafka(present))) return present;
    const { kube, namespace, cluster } = this.#caches.placeOf(key);
    const [budgets, name] = [kube.resource(PodDisruptionBudget, namespace), namesOf(cluster).budget];
    const declared = typeof present?.spec.minAvailable === 'number' ? Math.max(size - present.spec.minAvailable, 0) : 1;
    const metadata = { name, labels: labelsOf(cluster), annotations: { [MAX_UNAVAILABLE]: String(declared) } };
    const spec = { selector: budgetSelector(cluster), minAvailable: size };
    const { resourceVersion } = present?.metadata ?? {};
    return this.#note(
      key,
      await (present
        ? budgets.patch(name, { metadata: { ...metadata, resourceVersion }, spec })
        : budgets.create({ metadata, spec })),
    );
  }

  async #allow(
    key: string,
    budget: PodDisruptionBudget,
    allowance: Allowance,
    resourceVersion?: string,
  ): Promise<void> {
    const { minAvailable, allowsUnready } = allowance;
    if (allows(budget, allowance)) return;
    const { kube, namespace } = this.#caches.placeOf(key);
    const spec = { minAvailable, unhealthyPodEvictionPolicy: allowsUnready ? 'AlwaysAllow' : null };
    this.#note(
      key,
      await kube
        .resource(PodDisruptionBudget, namespace)
        .patch(budget.metadata.name, { metadata: { resourceVersion }, spec }),
    );
  }

  #observe(key: string, state: State, seen: Observation): void {
    const isKnown = ({ reason, object }: Ailment) =>
      state.ailments?.some((each) => each.reason === reason && each.object === object);
    const [earlier, isFirst] = [state.observation, state.ailments === undefined];
    const ailments = seen.ailments.filter(isKnown);
    state.ailments = seen.ailments;
    // A first look that finds trouble says neither that the cluster is well nor that it is not.
    if (isFirst && seen.ailments.some(({ reason }) => reason !== 'CertificateExpiring')) return;
    state.observation = { ...seen, ailments };
    const { refusal } = seen;
    const budget = this.#budgetOf(key);
    if (budget && refusal?.message !== earlier?.refusal?.message)
      void publish(
        this.#caches.placeOf(key).kube,
        budget,
        refusal
          ? { type: 'Warning', reason: 'EvictionsRefused', message: refusal.message }
          : { type: 'Normal', reason: 'EvictionsAllowed', message: 'every pod may be evicted again, one at a time' },
      );
    if (!isDeepStrictEqual([earlier?.ailments, earlier?.refusal], [ailments, refusal])) this.#observed(key);
  }

  #budgetOf(key: string): PodDisruptionBudget | undefined {
    const [namespace, cluster = ''] = key.split('/');
    const cached = this.#caches.budgets.get(`${namespace}/${namesOf(cluster).budget}`);
    const { written } = this.#states.get(key) ?? {};
    const isAhead =
      written?.metadata.uid === cached?.metadata.uid &&
      (written?.metadata.generation ?? 0) > (cached?.metadata.generation ?? 0);
    return isAhead ? written : cached;
  }

  #note(key: string, written: PodDisruptionBudget): PodDisruptionBudget {
    const state = this.#states.get(key);
    if (state) state.written = written;
    return written;
  }

  #sizeOf(key: string): number {
    return Math.max(this.#caches.membersOf(key).length, this.#caches.podsOf(key).length);
  }
}

function allows({ spec }: PodDisruptionBudget, { minAvailable, allowsUnready }: Allowance): boolean {
  return spec.minAvailable === minAvailable && (spec.unhealthyPodEvictionPolicy === 'AlwaysAllow') === allowsUnready;
}
