// Makes the operations in Temporal agree with what a Kafka resource's status names, and reads how they stand.
import type { KafkaResource } from '../clients/kube/apis/pawl-v1alpha1.ts';
import { desiredOf, isPaused } from '../kafka/declared/resources.ts';
import { isFailing } from '../kafka/members.ts';
import { applyKafka } from '../operations/apply-kafka.ts';
import { isHold } from '../operations/blocker.ts';
import { deleteKafka } from '../operations/delete-kafka.ts';
import { messageOf } from '../operations/failure.ts';
import { isFinal } from '../operations/progress.ts';
import type { Caches } from './caches.ts';
import { LEADER, type Operations, pauseOf, type Seen } from './operations.ts';

const POLL_MS = { active: 500, held: 2000 };

const PAUSES = { annotated: 'its resource is annotated as paused', outdated: 'its resources have changed' };

interface Followed {
  /** As it was last seen, by which its operations are known once it has been deleted. */
  kafka: KafkaResource;
  /** Null for an operation that Temporal does not have. */
  seen: Map<string, Seen | null>;
  /** The one that this process has started and confirmed. */
  started?: string;
  problem?: string;
}

export class Applies {
  readonly #caches: Caches;
  readonly #operations: Operations;
  readonly #progressed: (key: string) => void;
  readonly #followed = new Map<string, Followed>();

  constructor(caches: Caches, operations: Operations, progressed: (key: string) => void) {
    this.#caches = caches;
    this.#operations = operations;
    this.#progressed = progressed;
  }

  /** Undefined before the first look. */
  seen(key: string, id: string): Seen | null | undefined {
    return this.#followed.get(key)?.seen.get(id);
  }

  /** Why Temporal could not be asked just now. */
  problemOf(key: string): string | undefined {
    return this.#followed.get(key)?.problem;
  }

  /** Returns when it should run again. */
  async reconcile(key: string): Promise<number | undefined> {
    const kafka = this.#caches.kafkas.get(key);
    const earlier = this.#followed.get(key);
    if (earlier && earlier.kafka.metadata.uid !== kafka?.metadata.uid) {
      for (const id of unfinishedOf(earlier.kafka))
        await this.#operations.steer(id, 'cancel', { reason: 'its resource was deleted' });
      this.#followed.delete(key);
    }
    if (!kafka || !this.#caches.pools.isFilled) return kafka && POLL_MS.active;
    const followed = {
      ...this.#followed.get(key),
      kafka,
      seen: this.#followed.get(key)?.seen ?? new Map<string, Seen | null>(),
    };
    this.#followed.set(key, followed);
    if (unfinishedOf(kafka).length === 0) return undefined;
    try {
      await this.#follow(key, followed);
      followed.problem = undefined;
    } catch (error) {
      followed.problem = messageOf(error);
      throw error;
    } finally {
      this.#progressed(key);
    }
    return [...followed.seen.values()].every((seen) => isHold(seen?.progress.blocker?.reason))
      ? POLL_MS.held
      : POLL_MS.active;
  }

  async #follow(key: string, followed: Followed): Promise<void> {
    const { kafka } = followed;
    const { operation: latest, superseded } = kafka.status;
    const ids = [...(latest ? [latest.id] : []), ...superseded];
    const found = await Promise.all(ids.map(async (id) => [id, (await this.#operations.find(id)) ?? null] as const));
    followed.seen = new Map(found);
    const present = latest && followed.seen.get(latest.id);
    const desired = desiredOf(kafka, this.#caches.pools.having(key));

    // A leader may have stopped before starting it, or before confirming the start.
    const mayBeUnstarted = !present || (!present.plan && present.endMs === undefined && followed.started !== latest.id);
    if (
      latest &&
      !isFinal(latest.state) &&
      mayBeUnstarted &&
      'documents' in desired &&
      desired.digest === latest.desiredState &&
      !isPaused(kafka)
    ) {
      const { namespace = '', name, uid } = kafka.metadata;
      await this.#operations.start(
        applyKafka,
        { documents: desired.documents, ...(latest.requireApproval && { requireApproval: true }) },
        { id: latest.id, namespace, resource: uid },
      );
      // The delete for an earlier resource of this name would refuse to run, but only after its window or approval.
      for (const { operation, endMs } of await this.#operations.on(namespace, name))
        if (operation.kind === deleteKafka.name && operation.resource && endMs === undefined)
          await this.#operations.steer(operation.id, 'cancel', { supersededBy: latest.id });
      followed.started = latest.id;
      if (!present) followed.seen.delete(latest.id);
    }

    // A request that is refused declares nothing, so the earlier ones only pause until its plan stands.
    const successor = present?.plan && present.progress.state !== 'FAILED' ? present.operation.id : undefined;
    for (const [id, seen] of found) {
      if (!seen || seen.endMs !== undefined) continue;
      if (successor && id !== successor) await this.#supersede(key, seen, successor);
      else if (isPaused(kafka)) await this.#followPause(seen, PAUSES.annotated);
      else {
        const isWanted = id === latest?.id && latest.desiredState === desired.digest;
        await this.#followPause(seen, isWanted ? undefined : PAUSES.outdated);
      }
    }
  }

  /** Waiting for a pod that fails would only keep out the apply that may mend it. */
  async #supersede(key: string, { operation, wish, actions = [] }: Seen, supersededBy: string): Promise<void> {
    const abandon = this.#caches.membersOf(key).some((member) => isFailing(member, Date.now()));
    const cancels = actions.filter(({ verb }) => verb === 'cancel').length;
    if (wish !== 'cancel' || (abandon && cancels < 2))
      await this.#operations.steer(operation.id, 'cancel', { supersededBy, abandon });
  }

  /** `reason` says why it should be paused. A pause for any other reason outlasts that. */
  async #followPause(seen: Seen, reason: string | undefined): Promise<void> {
    const [{ id }, pause] = [seen.operation, pauseOf(seen)];
    if (reason && !pause) await this.#operations.steer(id, 'pause', { reason });
    else if (!reason && pause?.by === LEADER && Object.values(PAUSES).includes(pause.reason ?? ''))
      await this.#operations.steer(id, 'resume');
  }
}

function unfinishedOf({ status: { operation, superseded } }: KafkaResource): string[] {
  return [...(operation && !isFinal(operation.state) ? [operation.id] : []), ...superseded];
}
