// Stops a cluster whose Kafka resource was deleted. A finalizer could hang the namespace, so the ledger tells of that.
import { KafkaResource } from '../clients/kube/apis/pawl-v1alpha1.ts';
import type { KubeObject } from '../clients/kube/meta.ts';
import { withFields } from '../kafka/declared/operations.ts';
import { isPaused } from '../kafka/declared/resources.ts';
import { deleteKafka } from '../operations/delete-kafka.ts';
import { PawlError } from '../operations/failure.ts';
import { operationIdOf } from '../operations/kind.ts';
import { bindingOf, isBound, writeBinding } from '../services/kafka/binding.ts';
import type { Caches } from './caches.ts';
import type { Subject } from './certificates.ts';
import type { Notice } from './events.ts';
import type { Operations } from './operations.ts';

/** "kubectl replace --force" deletes a resource and creates it again. */
export const GRACE_MS = 5000;
const AGAIN_AFTER_MS = 600_000;

export interface Deletion {
  readonly againInMs?: number;
  readonly notices?: readonly Notice[];
}

export class Deletions {
  readonly #caches: Caches;
  readonly #operations: Operations;
  readonly #missingSinceMs = new Map<string, number>();
  /** The clusters that are to run on without their resource, by the last that was seen of it. */
  readonly #spared = new Set<string>();

  constructor(caches: Caches, operations: Operations) {
    this.#caches = caches;
    this.#operations = operations;
  }

  /** Takes every state of a resource, also its last. Returns true if the ledger may have to follow. */
  saw(key: string, kafka: KubeObject): boolean {
    const { finalizers, deletionTimestamp } = kafka.metadata;
    const wasSpared = this.#spared.has(key);
    if (isPaused(kafka) || finalizers.includes('orphan')) this.#spared.add(key);
    else if (!deletionTimestamp) this.#spared.delete(key);
    return wasSpared !== this.#spared.has(key);
  }

  /** A delete that has stopped the nodes is still followed to its end. */
  isFollowing(key: string): boolean {
    return this.#missingSinceMs.has(key);
  }

  forget(key: string): void {
    this.#missingSinceMs.delete(key);
    if (!this.#caches.kafkas.get(key)) this.#spared.delete(key);
  }

  async reconcile({ key, ledger, present }: Subject, kafka: KafkaResource | undefined): Promise<Deletion | void> {
    const { cluster, ...place } = this.#caches.slowPlaceOf(key);
    const { resource, upkeep } = ledger;
    const bind = (binding?: string) => writeBinding(place, cluster, present, binding);
    if (!resource || (kafka && kafka.metadata.uid !== resource.uid)) return this.forget(key);
    if (this.#spared.has(key)) return bind().then(() => this.forget(key));
    if (kafka) {
      this.forget(key);
      const binding = resource.binding ?? (await bindingOf(place, cluster, present));
      if (binding) return bind(binding);
      throw new Error('pawl cannot get the CRD kafkas.pawl.dev, by which it tells that from the loss of the CRD');
    }
    if (!(await isBound(place, cluster, present))) return this.forget(key);
    if (await place.kube.resource(KafkaResource, place.namespace).get(cluster)) return;
    const sinceMs = this.#missingSinceMs.get(key) ?? performance.now();
    this.#missingSinceMs.set(key, sinceMs);
    if (performance.now() - sinceMs < GRACE_MS) return { againInMs: GRACE_MS };

    const last = (await this.#operations.on(place.namespace, cluster)).find(
      ({ operation }) => operation.kind === deleteKafka.name && operation.resource === resource.uid,
    );
    const { state, blocker, failure } = last?.progress ?? {};
    if (state === 'SUCCEEDED') return this.forget(key);
    // Temporal forgets a cancel in time, and the ledger does not.
    if (state === 'CANCELLED') return bind().then(() => this.forget(key));
    if (!last || (state === 'FAILED' && Date.now() - (last.endMs ?? 0) > AGAIN_AFTER_MS)) {
      const { window, freeze, timeZone, requireApproval, allowDataLoss } = upkeep?.operations ?? {};
      const fields = { name: cluster, window, freeze, timeZone, requireApproval, allowDataLoss };
      const id = operationIdOf(deleteKafka, cluster);
      await this.#operations.start(deleteKafka, fields, { id, namespace: place.namespace, resource: resource.uid });
    }
    if (failure) throw new PawlError(failure.type, failure.message, failure);
    if (!last || !blocker) return;
    const message = `the resource was deleted, and the operation ${last.operation.id} waits to stop the cluster: ${withFields(blocker.message)}`;
    return { notices: [{ type: 'Warning', reason: 'DeleteWaiting', message }] };
  }
}
