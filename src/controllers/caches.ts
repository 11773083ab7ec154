// What the leader's controllers know without asking, by the key "NAMESPACE/CLUSTER".
import type { Logger } from 'pino';
import { Session } from '../clients/kafka/session.ts';
import { Lease } from '../clients/kube/apis/coordination-v1.ts';
import type { Pod } from '../clients/kube/apis/core-v1.ts';
import {
  type EntityResource,
  KafkaResource,
  type PodSet,
  PoolResource,
  TopicResource,
  UserResource,
} from '../clients/kube/apis/pawl-v1alpha1.ts';
import { PodDisruptionBudget } from '../clients/kube/apis/policy-v1.ts';
import type { Clientset } from '../clients/kube/clientset.ts';
import { Informer, keyOf } from '../clients/kube/informer.ts';
import type { KubeObject } from '../clients/kube/meta.ts';
import type { ListOptions } from '../clients/kube/resource.ts';
import { hasStatus } from '../clients/kube/rest.ts';
import type { Kind } from '../clients/kube/scheme.ts';
import { isTerminating } from '../clients/kube/status.ts';
import { CLUSTER_LABEL } from '../kafka/declared/declaration.ts';
import { podSetMembers } from '../kafka/declared/members.ts';
import { LABELS } from '../kafka/declared/names.ts';
import type { Member } from '../kafka/members.ts';
import { podSetsLock } from '../operations/protocol.ts';
import { Cluster } from '../services/kafka/cluster.ts';
import { podSetSource } from '../services/kafka/podsets.ts';
import { podSetsTarget } from '../services/kafka/target.ts';
import type { Namespaced } from '../services/namespace.ts';
import { parseHolder } from '../services/lock-holder.ts';
import { Complaints } from './complaints.ts';
import { clusterKeyOf, PodSetController } from './podset.ts';

/** A step renews its lock every 5 s. One that has not for this long has no worker. */
const LOCK_IDLE_MS = 20_000;

export type Change = (key: string, object: KubeObject, before?: KubeObject) => void;

export class Caches {
  readonly kafkas: Informer<KafkaResource>;
  readonly pools: Informer<PoolResource>;
  readonly topics: Informer<EntityResource>;
  readonly users: Informer<EntityResource>;
  readonly budgets: Informer<PodDisruptionBudget>;
  readonly #locks: Informer<Lease>;
  readonly #podSets: PodSetController;
  readonly #kube: () => Clientset;
  readonly #slow: () => Clientset;
  readonly #lockSeenAtMs = new Map<string, number>();
  readonly #connections = new Map<string, { kube: Clientset; session: Session; cluster: Cluster }>();

  constructor(
    { kube, slow }: Record<'kube' | 'slow', () => Clientset>,
    namespace: string | undefined,
    log: Logger,
    signal: AbortSignal,
    changed: Change,
  ) {
    const complaints = new Complaints(log);
    const watch = <T extends KubeObject>(
      kind: Kind<T>,
      options: ListOptions,
      keyFor: (object: T) => string | undefined,
    ) =>
      new Informer<T>(
        () => kube().resource(kind, namespace),
        options,
        {
          indexOf: (object) => [keyFor(object) ?? ''],
          changed(object, before) {
            for (const key of new Set([keyFor(object), before && keyFor(before)]))
              if (key) changed(key, object, before);
          },
          // The CRDs may arrive later.
          failed: (error) => hasStatus(error, 404) || complaints.add(`cannot watch ${kind.plural}`, error),
        },
        signal,
      );
    this.#kube = kube;
    this.#slow = slow;
    this.#podSets = new PodSetController(kube, { namespace }, log, (object, before) => {
      const key = clusterKeyOf(object);
      if (key) changed(key, object, before);
    });
    this.kafkas = watch(KafkaResource, {}, keyOf);
    this.pools = watch(PoolResource, {}, labelledKeyOf);
    this.topics = watch(TopicResource, {}, labelledKeyOf);
    this.users = watch(UserResource, {}, labelledKeyOf);
    this.budgets = watch(PodDisruptionBudget, { labelSelector: LABELS.cluster }, clusterKeyOf);
    this.#locks = watch(Lease, { labelSelector: 'app.kubernetes.io/managed-by=pawl' }, lockedKeyOf);
  }

  get hasPods(): boolean {
    return this.#podSets.sets.isFilled && this.#podSets.pods.isFilled;
  }

  get hasLocks(): boolean {
    return this.#locks.isFilled;
  }

  placeOf(key: string): Namespaced & { cluster: string } {
    const [namespace = '', cluster = ''] = key.split('/');
    return { kube: this.#kube(), namespace, cluster };
  }

  /** For what is read of every cluster again and again. */
  slowPlaceOf(key: string): Namespaced & { cluster: string } {
    return { ...this.placeOf(key), kube: this.#slow() };
  }

  setsOf(key: string): PodSet[] {
    return this.#podSets.sets.having(key).filter((set) => !isTerminating(set));
  }

  podsOf(key: string): Pod[] {
    return this.#podSets.pods.having(key);
  }

  membersOf(key: string): Member[] {
    return podSetMembers(this.setsOf(key), this.podsOf(key)).sort((a, b) => a.name.localeCompare(b.name, 'en'));
  }

  /** The id of the operation that works on the cluster just now. It goes by this clock, as the holder's may be wrong. */
  lockHolderOf(key: string, lock = this.#locks.having(key)[0]): string | undefined {
    const record = `${key} ${lock?.metadata.resourceVersion}`;
    const seenAtMs = this.#lockSeenAtMs.get(record) ?? performance.now();
    for (const earlier of this.#lockSeenAtMs.keys())
      if (earlier.startsWith(`${key} `)) this.#lockSeenAtMs.delete(earlier);
    if (!lock?.spec.holderIdentity) return undefined;
    this.#lockSeenAtMs.set(record, seenAtMs);
    return performance.now() - seenAtMs < LOCK_IDLE_MS ? parseHolder(lock.spec.holderIdentity).id : undefined;
  }

  /** Its connections stay open, and a look at it asks Kubernetes for nothing but pawl's certificate. */
  clusterOf(key: string): Cluster {
    const place = this.slowPlaceOf(key);
    const known = this.#connections.get(key);
    known?.session.forgetClosed();
    if (known?.kube === place.kube) return known.cluster;
    this.disconnect(key);
    const session = new Session(place.kube, place.namespace);
    const cluster = new Cluster(place, podSetsTarget(place.cluster), session, {
      ...podSetSource(place, place.cluster),
      members: async () => this.membersOf(key),
      budgets: () => this.budgets.having(key),
    });
    this.#connections.set(key, { kube: place.kube, session, cluster });
    return cluster;
  }

  disconnect(key: string): void {
    this.#connections.get(key)?.session.close();
    this.#connections.delete(key);
  }

  /** The signal must have aborted. */
  async stop(): Promise<void> {
    await this.#podSets.stop();
    for (const key of this.#connections.keys()) this.disconnect(key);
  }
}

function labelledKeyOf({ metadata }: KubeObject): string {
  return `${metadata.namespace}/${metadata.labels[CLUSTER_LABEL] ?? ''}`;
}

function lockedKeyOf({ metadata: { namespace, name } }: Lease): string | undefined {
  const prefix = podSetsLock('');
  return name.startsWith(prefix) ? `${namespace}/${name.slice(prefix.length)}` : undefined;
}
