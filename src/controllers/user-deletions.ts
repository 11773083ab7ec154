// Finds the users whose resources were deleted. A finalizer could hang the namespace, so the ledger tells of that.
import { type EntityResource, UserResource } from '../clients/kube/apis/pawl-v1alpha1.ts';
import { hashOf } from '../kafka/declared/hash.ts';
import { CLUSTER_LABEL } from '../kafka/declared/declaration.ts';
import { crdUidOf, isResourceDeleted } from '../services/kafka/binding.ts';
import { type Site, type StoredEntities, writeEntities } from '../services/kafka/entities/site.ts';
import type { Grace } from './grace.ts';
import type { Spared } from './spared.ts';

export class UserDeletions {
  readonly #spared: Spared;
  readonly #grace: Grace;

  constructor(spared: Spared, grace: Grace) {
    this.#spared = spared;
    this.#grace = grace;
  }

  /**
   * A resource is also missing after its CRD was deleted, or while a backup is restored, and neither asks for its user
   * to go. Both change the binding. A resource that is spared loses its binding, so that its user outlasts it.
   */
  async look(key: string, site: Site, before: StoredEntities, cached: readonly EntityResource[]) {
    const isNeeded = cached.length > 0 || [...before.users.values()].some((entry) => entry.binding);
    const crd = isNeeded && before.map ? await crdUidOf(site.kube, UserResource) : undefined;
    const binding = crd && hashOf([before.map?.metadata.uid, crd]);
    const unbound = [...before.users].flatMap(([name, entry]) =>
      entry.binding && this.#spared.has(entry.resource) ? [[name, { ...entry, binding: undefined }] as const] : [],
    );
    const ledger =
      unbound.length > 0
        ? await writeEntities(site, before, { ...before, users: new Map([...before.users, ...unbound]) })
        : before;

    const missingIn = (resources: readonly EntityResource[]) => {
      const uids = new Set(resources.map(({ metadata }) => metadata.uid));
      return [...ledger.users].flatMap(([name, entry]) =>
        binding && entry.binding === binding && !uids.has(entry.resource ?? '') ? [name] : [],
      );
    };
    const absent = missingIn(cached);
    // A cluster that is deleted keeps its users' passwords, for the day that its resources come back.
    const isKept = absent.length > 0 && (await isResourceDeleted(site, site.target.podSets ?? ''));
    const missing = isKept ? [] : absent;
    const due = this.#grace.due(key, 'user', missing);
    // A resource whose label is lost or mistyped is not among the cluster's, and has not been deleted either.
    const fresh = due.size > 0 ? (await site.kube.resource(UserResource, site.namespace).list()).items : undefined;
    const isReplaced = (name: string) =>
      fresh?.some(({ metadata }) => metadata.name === name && metadata.labels[CLUSTER_LABEL] === site.target.podSets);
    const gone = fresh ? missingIn(fresh).filter((name) => due.has(name) && !isReplaced(name)) : [];
    // An entry keeps its binding until nothing of it is left, so that a pass that fails is made up for.
    const revoked = gone.map((name) => ({ name, owner: { resource: ledger.users.get(name)?.resource, binding } }));
    return { binding, ledger, revoked, isWaiting: due.size < missing.length };
  }
}
