import type { KubeObject } from '../clients/kube/meta.ts';
import { isLeftAlone } from '../kafka/entities/schema.ts';

/**
 * The KafkaTopics and KafkaUsers whose deletion asks for nothing to go, as they were paused or orphaned when last seen.
 * Only a watch shows that: either state can be over before a pass has looked.
 */
export class Spared {
  readonly #keys = new Map<string, string>();

  /** Takes every state of a resource, also its last. */
  saw(key: string, { metadata }: KubeObject): void {
    if (isLeftAlone(metadata) || metadata.finalizers.includes('orphan')) this.#keys.set(metadata.uid, key);
    else if (!metadata.deletionTimestamp) this.#keys.delete(metadata.uid);
  }

  has(uid = ''): boolean {
    return this.#keys.has(uid);
  }

  /** `needed` are the UIDs that a resource or a binding of this cluster still has. */
  keepOnly(key: string, needed: ReadonlySet<string | undefined>): void {
    for (const [uid, own] of this.#keys) if (own === key && !needed.has(uid)) this.#keys.delete(uid);
  }
}
