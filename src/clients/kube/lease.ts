import type { Lease } from './apis/coordination-v1.ts';
import { Lease as LeaseKind } from './apis/coordination-v1.ts';
import type { Clientset } from './clientset.ts';
import { microTime } from './meta.ts';
import type { Resource } from './resource.ts';
import { hasStatus } from './rest.ts';
import type { DraftOf } from './scheme.ts';

/** On a lock: the target as its holder named it, by which `pawl release` finds it. */
export const LOCK_TARGET = 'pawl.dev/target';

/** On a lock: someone who waits for it, and to whom a long operation gives way. It goes with the Lease. */
const WANTED_BY = 'pawl.dev/wanted-by';

export type Attempt =
  { readonly held: true } | { readonly held: false; readonly holder: string; readonly isWanted: boolean };

/** One party's hold on a Lease. It fences nothing: a holder that was frozen learns of its loss only by renewing. */
export class LeaseHold {
  readonly #leases: Resource<Lease, DraftOf<typeof LeaseKind>>;
  readonly #name: string;
  readonly #identity: string;
  readonly #durationMs: number;
  readonly #annotations: Record<string, string>;
  #observed?: { readonly record: string; readonly sinceMs: number };

  constructor(
    kube: Clientset,
    lease: { namespace: string; name: string; identity: string; durationMs: number; target?: string },
  ) {
    this.#annotations = lease.target === undefined ? {} : { [LOCK_TARGET]: lease.target };
    this.#leases = kube.resource(LeaseKind, lease.namespace);
    this.#name = lease.name;
    this.#identity = lease.identity;
    this.#durationMs = lease.durationMs;
  }

  /**
   * Takes the Lease if it is free, ours already, or has lapsed and `mayOvertake` agrees. It has lapsed when we have
   * seen it unchanged for its duration, so the holder's clock does not matter. Call it again to go on watching.
   */
  async tryAcquire(mayOvertake: (holder: string) => Promise<boolean> = async () => true): Promise<Attempt> {
    for (;;) {
      const lease = await this.#leases.get(this.#name);
      const holder = lease?.spec.holderIdentity ?? '';
      const others = lease !== undefined && holder !== '' && holder !== this.#identity;
      if (others && !(this.#hasLapsed(lease) && (await mayOvertake(holder))))
        return { held: false, holder, isWanted: WANTED_BY in lease.metadata.annotations };
      try {
        await this.#write(lease);
        return { held: true };
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
      }
    }
  }

  async exists(): Promise<boolean> {
    return (await this.#leases.get(this.#name)) !== undefined;
  }

  /** Tells the holder that we wait. */
  async want(): Promise<void> {
    await this.#leases
      .patch(this.#name, { metadata: { annotations: { [WANTED_BY]: this.#identity } } })
      .catch((error: unknown) => hasStatus(error, 404) || Promise.reject(error));
  }

  async isWanted(): Promise<boolean> {
    return (await this.#leases.get(this.#name))?.metadata.annotations[WANTED_BY] !== undefined;
  }

  /** False if the Lease is no longer ours. */
  renew(): Promise<boolean> {
    return this.#patchIfOurs('/spec/renewTime', microTime());
  }

  /** Leaves the Lease in place, free for the next party at once. */
  async vacate(): Promise<void> {
    await this.#patchIfOurs('/spec/holderIdentity', '');
  }

  /** Deletes the Lease if it is ours. */
  async remove(): Promise<void> {
    for (;;) {
      const lease = await this.#leases.get(this.#name);
      if (lease?.spec.holderIdentity !== this.#identity) return;
      const { uid, resourceVersion } = lease.metadata;
      try {
        await this.#leases.delete(this.#name, { preconditions: { uid, resourceVersion } });
        return;
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
      }
    }
  }

  #hasLapsed({ metadata, spec }: Lease): boolean {
    const record = `${metadata.uid} ${spec.holderIdentity} ${spec.renewTime}`;
    if (this.#observed?.record !== record) this.#observed = { record, sinceMs: performance.now() };
    const durationMs = spec.leaseDurationSeconds === undefined ? this.#durationMs : spec.leaseDurationSeconds * 1000;
    return performance.now() - this.#observed.sinceMs >= durationMs;
  }

  #write(lease: Lease | undefined): Promise<Lease> {
    const now = microTime();
    const renewal = { holderIdentity: this.#identity, leaseDurationSeconds: this.#durationMs / 1000, renewTime: now };
    if (!lease) {
      const metadata = {
        name: this.#name,
        labels: { 'app.kubernetes.io/managed-by': 'pawl' },
        annotations: this.#annotations,
      };
      return this.#leases.create({ metadata, spec: { ...renewal, acquireTime: now } });
    }
    const { spec } = lease;
    const handover =
      spec.holderIdentity === this.#identity ? {} : { acquireTime: now, leaseTransitions: spec.leaseTransitions + 1 };
    const { [WANTED_BY]: _, ...kept } = lease.metadata.annotations;
    const metadata = { ...lease.metadata, annotations: { ...kept, ...this.#annotations } };
    return this.#leases.update({ ...lease, metadata, spec: { ...spec, ...renewal, ...handover } });
  }

  async #patchIfOurs(path: string, value: string): Promise<boolean> {
    try {
      await this.#leases.patch(
        this.#name,
        [
          { op: 'test', path: '/spec/holderIdentity', value: this.#identity },
          { op: 'add', path, value },
        ],
        { unmetered: true },
      );
      return true;
    } catch (error) {
      // A failed test gives 422.
      if (hasStatus(error, 404, 422)) return false;
      throw error;
    }
  }
}
