// Keeps the pods of PodSets in being. Two may run at once without harm: names and UIDs guard every write.
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { Pod } from '../clients/kube/apis/core-v1.ts';
import { PodSet } from '../clients/kube/apis/pawl-v1alpha1.ts';
import type { Clientset } from '../clients/kube/clientset.ts';
import { Informer, keyOf } from '../clients/kube/informer.ts';
import { POD_SET_LABEL } from '../clients/kube/meta.ts';
import { hasStatus } from '../clients/kube/rest.ts';
import { literalsInPods } from '../kafka/declared/literals.ts';
import { messageOf } from '../operations/failure.ts';
import { hide } from '../yaml/secrets.ts';
import { WorkQueue } from './queue.ts';
import { type Chore, choresOf, ownerReferences, podFrom, statusOf } from './rules.ts';

export interface Scope {
  /** By default all. */
  readonly namespace?: string;
  /** Of the PodSets. */
  readonly labelSelector?: string;
}

export class PodSetController {
  readonly #kube: () => Clientset;
  readonly #log: Logger;
  readonly #stopped = new AbortController();
  readonly #queue = new WorkQueue((key) => this.#reconcile(key), this.#stopped.signal);
  readonly #sets: Informer<PodSet>;
  readonly #pods: Informer<Pod>;
  /** The last one of each subject, so that a lasting problem is logged once. */
  readonly #problems = new Map<string, string>();

  constructor(kube: () => Clientset, { namespace, labelSelector }: Scope, log: Logger) {
    const { signal } = this.#stopped;
    this.#kube = kube;
    this.#log = log;
    this.#sets = new Informer(
      () => kube().resource(PodSet, namespace),
      { labelSelector },
      {
        changed: (set) => this.#queue.add(keyOf(set)),
        // The first "kafka apply" brings the CRD.
        failed: (error) => hasStatus(error, 404) || this.#complain('cannot watch PodSets', error),
      },
      signal,
    );
    this.#pods = new Informer(
      () => kube().resource(Pod, namespace),
      { labelSelector: POD_SET_LABEL },
      {
        changed: (pod) => this.#queue.add(setKeyOf(pod)),
        failed: (error) => this.#complain('cannot watch the pods of PodSets', error),
      },
      signal,
    );
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await this.#queue.drained();
  }

  async #reconcile(key: string): Promise<void> {
    const cached = this.#sets.get(key);
    if (!cached) return;
    if (!this.#pods.isFilled) throw new Error('the pods are not listed yet');
    const { namespace, name } = cached.metadata;
    const sets = this.#kube().resource(PodSet, namespace);
    const pods = this.#pods.all().filter((pod) => setKeyOf(pod) === key);
    // A pod made from a stale copy would be outdated at birth, and so cost a second restart.
    const set = choresOf(cached, pods).length > 0 ? await sets.get(name) : cached;
    if (!set) return;

    const results = await Promise.allSettled(choresOf(set, pods).map((chore) => this.#do(set, chore)));
    const failure = results.find((result) => result.status === 'rejected');
    const status = statusOf(set, pods, failure && messageOf(failure.reason));
    try {
      if (!isDeepStrictEqual(status, set.status)) await sets.updateStatus({ ...set, status });
      if (failure) throw failure.reason;
      this.#problems.delete(`cannot reconcile podset ${key}`);
    } catch (error) {
      if (!hasStatus(error, 404, 409))
        this.#complain(`cannot reconcile podset ${key}`, error, literalsInPods(set.spec.pods));
      throw error;
    }
  }

  async #do(set: PodSet, chore: Chore): Promise<void> {
    const pods = this.#kube().resource(Pod, set.metadata.namespace);
    const { name } = (chore.verb === 'create' ? chore.manifest : chore.pod).metadata;
    try {
      if (chore.verb === 'create') await pods.create(podFrom(set, chore.manifest));
      else if (chore.verb === 'delete') await pods.delete(name, { preconditions: { uid: chore.pod.metadata.uid } });
      else await pods.patch(name, { metadata: { uid: chore.pod.metadata.uid, ownerReferences: ownerReferences(set) } });
      this.#log.info({ podSet: keyOf(set), pod: name }, `${chore.verb} a pod of a PodSet`);
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      // Mostly the copy was behind, and the event that brings it up to date is on its way.
      const other = chore.verb === 'create' ? await pods.get(name) : undefined;
      if (other && setKeyOf(other) !== keyOf(set)) throw new Error(`the name ${name} is taken by someone else's pod`);
    }
  }

  /** An admission policy may quote the pod that it refuses, so the pod's `literals` are hidden. */
  #complain(subject: string, error: unknown, literals: readonly string[] = []): void {
    const message = messageOf(error);
    if (this.#problems.get(subject) !== message) this.#log.warn(`${subject}: ${hide(message, literals)}`);
    this.#problems.set(subject, message);
  }
}

function setKeyOf({ metadata: { namespace, labels } }: Pod): string {
  return keyOf({ metadata: { namespace, name: labels[POD_SET_LABEL] ?? '' } });
}
