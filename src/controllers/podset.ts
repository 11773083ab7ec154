// Keeps the pods of PodSets in being. Two may run at once without harm: names and UIDs guard every write.
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { Node, Pod } from '../clients/kube/apis/core-v1.ts';
import { PodSet } from '../clients/kube/apis/pawl-v1alpha1.ts';
import type { Clientset } from '../clients/kube/clientset.ts';
import { Informer, keyOf } from '../clients/kube/informer.ts';
import { type KubeObject, POD_SET_LABEL } from '../clients/kube/meta.ts';
import { hasStatus } from '../clients/kube/rest.ts';
import { literalsInPods } from '../kafka/declared/literals.ts';
import { answersOf, questionsOf } from '../kafka/declared/machine.ts';
import { LABELS } from '../kafka/declared/names.ts';
import { messageOf } from '../operations/failure.ts';
import { closeBudget } from '../services/kafka/budget.ts';
import { Complaints } from './complaints.ts';
import { WorkQueue } from './queue.ts';
import { type Chore, choresOf, ownerReferences, podFrom, statusOf } from './podset-rules.ts';

export interface Scope {
  /** By default all. */
  readonly namespace?: string;
  /** Of the PodSets. */
  readonly labelSelector?: string;
}

export class PodSetController {
  /** These two are indexed by `clusterKeyOf`. */
  readonly sets: Informer<PodSet>;
  readonly pods: Informer<Pod>;
  readonly #kube: () => Clientset;
  readonly #log: Logger;
  readonly #stopped = new AbortController();
  readonly #queue = new WorkQueue((key) => this.#reconcile(key), this.#stopped.signal);
  readonly #complaints: Complaints;

  constructor(
    kube: () => Clientset,
    { namespace, labelSelector }: Scope,
    log: Logger,
    changed?: (object: KubeObject, before?: KubeObject) => void,
  ) {
    const { signal } = this.#stopped;
    this.#kube = kube;
    this.#log = log;
    this.#complaints = new Complaints(log);
    this.sets = new Informer(
      () => kube().resource(PodSet, namespace),
      { labelSelector },
      {
        indexOf: (set) => [clusterKeyOf(set) ?? ''],
        changed: (set, before) => {
          this.#queue.add(keyOf(set));
          changed?.(set, before);
        },
        // The first "kafka apply" brings the CRD.
        failed: (error) => hasStatus(error, 404) || this.#complaints.add('cannot watch PodSets', error),
      },
      signal,
    );
    this.pods = new Informer(
      () => kube().resource(Pod, namespace),
      { labelSelector: POD_SET_LABEL },
      {
        indexOf: (pod) => [clusterKeyOf(pod) ?? '', `podset ${setKeyOf(pod)}`],
        changed: (pod, before) => {
          this.#queue.add(setKeyOf(pod));
          changed?.(pod, before);
        },
        failed: (error) => this.#complaints.add('cannot watch the pods of PodSets', error),
      },
      signal,
    );
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await this.#queue.drained();
  }

  async #reconcile(key: string): Promise<void> {
    const cached = this.sets.get(key);
    if (!cached) return;
    if (!this.pods.isFilled) throw new Error('the pods are not listed yet');
    const { namespace, name } = cached.metadata;
    const sets = this.#kube().resource(PodSet, namespace);
    const pods = this.pods.having(`podset ${key}`);
    // A pod made from a stale copy would be outdated at birth, and so cost a second restart.
    const set = choresOf(cached, pods).length > 0 ? await sets.get(name) : cached;
    if (!set) return;

    const chores = choresOf(set, pods);
    if (chores.some(({ verb }) => verb === 'create')) await this.#closeBudget(set);
    const results = await Promise.allSettled(chores.map((chore) => this.#do(set, chore)));
    const failure = results.find((result) => result.status === 'rejected');
    const status = statusOf(set, pods, failure && messageOf(failure.reason));
    const finish = async () => {
      if (!isDeepStrictEqual(status, set.status)) await sets.updateStatus({ ...set, status });
      if (failure) throw failure.reason;
    };
    await this.#complaints.about(`cannot reconcile podset ${key}`, finish, () => literalsInPods(set.spec.pods));
  }

  /** A pod that is missing does more harm than a budget that is open, so a failure here stops nothing. */
  async #closeBudget({ metadata: { namespace = '', labels } }: PodSet): Promise<void> {
    const cluster = labels[LABELS.cluster];
    if (cluster === undefined) return;
    const close = () => closeBudget({ kube: this.#kube(), namespace }, cluster);
    await this.#complaints
      .about(`cannot close the disruption budget of ${namespace}/${cluster}`, close)
      .catch(() => undefined);
  }

  /** The pod's container waits for this. */
  async #locate(pod: Pod): Promise<void> {
    const { namespace, name, uid } = pod.metadata;
    const machine = await this.#kube()
      .resource(Node)
      .get(pod.spec.nodeName ?? '');
    if (!machine) throw new Error(`the Node ${pod.spec.nodeName} of ${name} does not exist`);
    const annotations = answersOf(questionsOf(pod), machine);
    await this.#kube().resource(Pod, namespace).patch(name, { metadata: { uid, annotations } });
  }

  async #do(set: PodSet, chore: Chore): Promise<void> {
    const pods = this.#kube().resource(Pod, set.metadata.namespace);
    const { name } = (chore.verb === 'create' ? chore.manifest : chore.pod).metadata;
    try {
      if (chore.verb === 'create') await pods.create(podFrom(set, chore.manifest));
      else if (chore.verb === 'delete') await pods.delete(name, { preconditions: { uid: chore.pod.metadata.uid } });
      else if (chore.verb === 'locate') await this.#locate(chore.pod);
      else await pods.patch(name, { metadata: { uid: chore.pod.metadata.uid, ownerReferences: ownerReferences(set) } });
      this.#log.info({ podSet: keyOf(set), pod: name }, `${chore.verb} a pod of a PodSet`);
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      // Mostly the copy was behind, and the event that brings it up to date is on its way.
      const other = chore.verb === 'create' ? await pods.get(name) : undefined;
      if (other && setKeyOf(other) !== keyOf(set)) throw new Error(`the name ${name} is taken by someone else's pod`);
    }
  }
}

/** "NAMESPACE/CLUSTER", for an object of a declared cluster. */
export function clusterKeyOf({ metadata: { namespace, labels } }: KubeObject): string | undefined {
  return labels[LABELS.cluster] && `${namespace}/${labels[LABELS.cluster]}`;
}

function setKeyOf({ metadata: { namespace, labels } }: Pod): string {
  return keyOf({ metadata: { namespace, name: labels[POD_SET_LABEL] ?? '' } });
}
