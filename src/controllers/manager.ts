// The leader's controllers, and which change wakes which.
import type { Logger } from 'pino';
import type { Clientset } from '../clients/kube/clientset.ts';
import { keyOf } from '../clients/kube/informer.ts';
import type { KubeObject } from '../clients/kube/meta.ts';
import { Applies } from './applies.ts';
import { BudgetKeeper } from './budget.ts';
import { Caches } from './caches.ts';
import { Complaints } from './complaints.ts';
import { Deletions } from './deletions.ts';
import { EntityReconciler } from './entities.ts';
import { Grace } from './grace.ts';
import { KafkaReconciler } from './kafka.ts';
import { type Installation, Operations } from './operations.ts';
import { WorkQueue } from './queue.ts';
import { Spared } from './spared.ts';
import { Upkeep } from './upkeep.ts';

export interface Report {
  readonly namespace: string;
  readonly cluster: string;
  readonly isStalled: boolean;
  readonly unevictable: number;
}

export class Manager {
  readonly #stopped = new AbortController();
  readonly #caches: Caches;
  readonly #budgets: BudgetKeeper;
  readonly #deletions: Deletions;
  readonly #spared = new Spared();
  readonly #grace = new Grace();
  readonly #queues: Readonly<Record<'status' | 'applies' | 'budgets' | 'upkeep' | 'entities', WorkQueue>>;

  /** `slow` has a rate limit of its own, so that looking at every cluster in turn holds up no status and no pod. */
  constructor(
    { kube, slow, namespace }: { kube: () => Clientset; slow: () => Clientset; namespace?: string },
    installation: Installation,
    log: Logger,
  ) {
    const { signal } = this.#stopped;
    const complaints = new Complaints(log);
    const queue = (
      what: string,
      worker: { reconcile(key: string): Promise<number | undefined> },
      concurrency: number,
    ) =>
      new WorkQueue(
        (key) => complaints.about(`cannot ${what} of ${key}`, () => worker.reconcile(key)),
        signal,
        concurrency,
      );
    const refresh = (key: string) => this.#refresh(key);
    const caches = new Caches({ kube, slow }, namespace, log, signal, (...change) => this.#wake(...change));
    const operations = new Operations(installation, kube);
    const budgets = new BudgetKeeper(caches, refresh);
    const deletions = new Deletions(caches, operations);
    const upkeep = new Upkeep({ caches, operations, budgets, deletions, log }, refresh);
    const applies = new Applies(caches, operations, refresh);
    this.#caches = caches;
    this.#budgets = budgets;
    this.#deletions = deletions;
    this.#queues = {
      status: queue('write the status', new KafkaReconciler({ caches, applies, budgets, upkeep }), 8),
      applies: queue('follow the operations', applies, 8),
      // A frozen node holds a look up for seconds, and must not hold up those at other clusters.
      budgets: queue('keep the disruption budget', budgets, 100),
      upkeep: queue('take care', upkeep, 2),
      entities: queue(
        'keep the topics and users',
        new EntityReconciler(caches, operations, this.#spared, this.#grace, signal),
        4,
      ),
    };
  }

  /** With `closesBudgets` no eviction is allowed from then on, as nobody would judge it or bring the pod back. */
  async stop({ closesBudgets }: { closesBudgets: boolean }): Promise<void> {
    this.#stopped.abort();
    await Promise.all(Object.values(this.#queues).map((each) => each.drained()));
    if (closesBudgets) await Promise.allSettled(this.#budgets.keys.map((key) => this.#budgets.close(key)));
    await this.#caches.stop();
  }

  report(): Report[] {
    const kafkas = new Map(
      this.#caches.kafkas.all().map(({ metadata, status }) => [`${metadata.namespace}/${metadata.name}`, status]),
    );
    return [...new Set([...kafkas.keys(), ...this.#budgets.keys])].map((key) => {
      const [namespace = '', cluster = ''] = key.split('/');
      const stalled = kafkas.get(key)?.conditions.find(({ type, status }) => type === 'Stalled' && status === 'True');
      const unevictable = this.#budgets.observationOf(key)?.refusal?.pods.length ?? 0;
      return { namespace, cluster, isStalled: stalled !== undefined, unevictable };
    });
  }

  #wake(key: string, object: KubeObject, before: KubeObject | undefined): void {
    const { applies, budgets, upkeep, entities } = this.#queues;
    const { kind, metadata } = object;
    if (kind === 'KafkaTopic' || kind === 'KafkaUser') {
      this.#spared.saw(key, object);
      const isGone = !(kind === 'KafkaTopic' ? this.#caches.topics : this.#caches.users).get(keyOf(object));
      if ((isGone || metadata.deletionTimestamp) && !before?.metadata.deletionTimestamp) this.#grace.sawDeletion(key);
      // The status that a pass has written must not bring another.
      if (isGone || !before || intentOf(before) !== intentOf(object)) entities.add(key);
      return;
    }
    if (kind === 'Lease') this.#budgets.forget(key);
    this.#refresh(key);
    if (kind === 'Kafka' || kind === 'KafkaNodePool') applies.add(key);
    else budgets.add(key);
    const isNew = metadata.generation !== before?.metadata.generation;
    const isDue: Record<string, () => boolean> = {
      Kafka: () => this.#deletions.saw(key, object) || !before || !this.#caches.kafkas.get(key),
      KafkaNodePool: () => isNew,
      PodSet: () => isNew || !this.#caches.setsOf(key).some((set) => set === object),
      Lease: () => true,
    };
    if (isDue[kind]?.()) upkeep.add(key);
    if (kind === 'PodSet' ? isDue.PodSet?.() : kind === 'Lease' && !this.#caches.lockHolderOf(key)) entities.add(key);
  }

  #refresh(key: string): void {
    if (this.#caches.kafkas.get(key) ?? this.#caches.pools.having(key)[0]) this.#queues.status.add(key);
  }
}

function intentOf({
  metadata: { uid, generation, labels, annotations, finalizers, deletionTimestamp },
}: KubeObject): string {
  return JSON.stringify([uid, generation, labels, annotations, finalizers, deletionTimestamp]);
}
