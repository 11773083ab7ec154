// Keeps a declared cluster's topics and users as their resources say, all of them in one pass. They change too often
// for an operation each, and restart nothing, so a pass takes no lock: their ledger keeps two writers apart.
import type { EntityResource } from '../clients/kube/apis/pawl-v1alpha1.ts';
import { isTerminating } from '../clients/kube/status.ts';
import { CLUSTER_LABEL } from '../kafka/declared/declaration.ts';
import type { Upkeep } from '../kafka/declared/ledger.ts';
import type { Claim, Problem } from '../kafka/entities/claims.ts';
import type { Owned, TopicEntry, UserEntry } from '../kafka/entities/ledger.ts';
import { type Claims, claimsOf, ownersAmong } from '../kafka/entities/resources.ts';
import { type EntityDocument, isLeftAlone, type TopicDocument, type UserDocument } from '../kafka/entities/schema.ts';
import { vanished } from '../kafka/entities/topics.ts';
import { describeFailure, messageOf, PawlError } from '../operations/failure.ts';
import { Cluster } from '../services/kafka/cluster.ts';
import { readClientsCa } from '../services/kafka/entities/clients-ca.ts';
import { converge, type Entities, type Guard } from '../services/kafka/entities/converge.ts';
import { readEntities, type Site, type StoredEntities } from '../services/kafka/entities/site.ts';
import { Topics } from '../services/kafka/entities/topics.ts';
import { renewUsers } from '../services/kafka/entities/user-secrets.ts';
import { Users } from '../services/kafka/entities/users.ts';
import { readLedger } from '../services/kafka/inventory.ts';
import { podSetsTarget } from '../services/kafka/target.ts';
import type { Caches } from './caches.ts';
import { type Report, stalledBy, writeStatuses } from './entity-status.ts';
import type { Grace } from './grace.ts';
import type { Verdict } from './kafka-rules.ts';
import type { Operations } from './operations.ts';
import { ReplicaChanges } from './replica-changes.ts';
import type { Spared } from './spared.ts';
import { deleteMarked, keepFinalizers } from './topic-deletions.ts';
import { UserDeletions } from './user-deletions.ts';

const AGAIN_IN_MS = { grace: 2000, trouble: 10_000, usual: 60_000, unused: 600_000 };
const PAUSED: Verdict = {
  reason: 'Paused',
  message: 'it is annotated as paused or unmanaged, so pawl leaves it alone',
};

interface Scene {
  readonly key: string;
  readonly site: Site;
  readonly cluster: Cluster;
  readonly upkeep?: Upkeep;
  ledger: StoredEntities;
}

export class EntityReconciler {
  readonly #caches: Caches;
  readonly #replicas: ReplicaChanges;
  readonly #guard: Guard;
  readonly #spared: Spared;
  readonly #grace: Grace;
  readonly #deletions: UserDeletions;

  constructor(caches: Caches, operations: Operations, spared: Spared, grace: Grace, signal: AbortSignal) {
    const check = async () => signal.throwIfAborted();
    this.#caches = caches;
    this.#replicas = new ReplicaChanges(operations);
    this.#spared = spared;
    this.#grace = grace;
    this.#deletions = new UserDeletions(spared, grace);
    this.#guard = { confirm: check, waiting: check };
  }

  /** Returns when it should run again, if nothing happens. */
  async reconcile(key: string): Promise<number | undefined> {
    const caches = this.#caches;
    if (!caches.hasPods) return 1000;
    const isRunning = caches.setsOf(key).length > 0;
    const isUsed = caches.topics.having(key).length + caches.users.having(key).length > 0;
    const { cluster: name, ...place } = isUsed ? caches.placeOf(key) : caches.slowPlaceOf(key);
    const topics = await keepFinalizers(place, name, caches.topics.having(key), this.#spared, isRunning);
    const users = caches.users.having(key);
    const report = (verdict: Verdict, resources: readonly EntityResource[]) =>
      writeStatuses(
        place,
        resources.map((resource) => ({ resource, verdict: isLeftAlone(resource.metadata) ? PAUSED : verdict })),
      );
    const failures: unknown[] = [];
    /** What is known of a resource stands while the cluster cannot be asked. */
    const attempt = <T>(resources: readonly EntityResource[], work: () => Promise<T>) =>
      work().catch(async (error: unknown) => {
        failures.push(error);
        const message = error instanceof PawlError ? describeFailure(error.failure) : messageOf(error);
        await report(
          { holds: 'Reconciling', reason: 'Retrying', message },
          resources.filter((each) => !isSettled(each)),
        );
      });

    const againInMs = await attempt([...topics, ...users], async () => {
      const { clusterId, metadataLevel, upkeep } = (isRunning && (await readLedger(place, name))) || {};
      if (clusterId === undefined || metadataLevel === undefined) {
        await report(homeless(name, isRunning), [...topics, ...users]);
        return isRunning && isUsed ? AGAIN_IN_MS.trouble : undefined;
      }
      const site = { ...place, target: { ...podSetsTarget(name), clusterId } };
      const ledger = await readEntities(site);
      const bound = [...ledger.users.values()].flatMap(({ resource, binding }) => (binding ? [resource] : []));
      const cached = [...topics, ...users, ...caches.topics.having(key), ...caches.users.having(key)];
      this.#spared.keepOnly(key, new Set([...bound, ...cached.map(({ metadata }) => metadata.uid)]));
      if (!isUsed && ledger.users.size === 0) {
        // The resource that an operation was started for may have been the last one.
        const counts = { namespace: place.namespace, cluster: name, differing: [], declared: new Map() };
        if (ledger.topics.size === 0 || !caches.topics.isFilled) return AGAIN_IN_MS.unused;
        await this.#replicas.reconcile(key, counts);
        return this.#replicas.isAtRest(key) ? AGAIN_IN_MS.unused : AGAIN_IN_MS.trouble;
      }
      return Cluster.observe(place, site.target, async (cluster) => {
        const scene = { key, site, cluster, ledger, upkeep };
        const ofUsers = await attempt(users, () => this.#users(scene, users));
        if (failures.length > 0) scene.ledger = await readEntities(site);
        const ofTopics = await attempt(topics, () => this.#topics(scene, topics));
        await attempt([], () => this.#renew(scene, name));
        return Math.min(ofUsers ?? Infinity, ofTopics ?? Infinity);
      });
    });
    if (failures.length > 0) throw failures[0];
    return againInMs ?? undefined;
  }

  async #topics(scene: Scene, resources: readonly EntityResource[]): Promise<number> {
    const deleted = await deleteMarked(scene, resources, {
      spared: this.#spared,
      grace: this.#grace,
      guard: this.#guard,
    });
    scene.ledger = deleted.ledger;
    await writeStatuses(scene.site, deleted.reports);
    const claims = claimsOf<TopicDocument>(resources, scene.ledger.topics);
    // A pass that fails halfway leaves the former id nowhere but in the status.
    const fieldsOf = (topicName: string, { id }: TopicEntry, { status }: EntityResource) => ({
      topicName,
      topicId: id,
      warnings: status.topicName === topicName && (status.topicId ?? id) !== id ? [vanished(topicName)] : [],
    });
    const follow = async (problems: ReadonlyMap<string, Problem>) => {
      const { key, site, upkeep } = scene;
      const differing = [...problems.values()].flatMap(({ replicas }) => replicas ?? []);
      const declared = new Map(claims.claims.map(({ name, document }) => [name, document.spec.replicas]));
      const counts = { namespace: site.namespace, cluster: site.target.podSets ?? '', upkeep, differing, declared };
      const following = this.#replicas.reconcile(key, counts);
      // The other topics do not depend on Temporal, and the next pass asks it again.
      return differing.length > 0 ? following : following.catch(() => undefined);
    };
    const againInMs = await this.#converge(scene, new Topics(), resources, claims, fieldsOf, follow);
    if (deleted.isWaiting) return AGAIN_IN_MS.grace;
    return deleted.reports.length > 0 || !this.#replicas.isAtRest(scene.key)
      ? Math.min(AGAIN_IN_MS.trouble, againInMs)
      : againInMs;
  }

  async #users(scene: Scene, resources: readonly EntityResource[]): Promise<number> {
    const { key, site } = scene;
    if (!this.#caches.users.isFilled) return AGAIN_IN_MS.usual;
    const { binding, ledger, revoked, isWaiting } = await this.#deletions.look(key, site, scene.ledger, resources);
    scene.ledger = ledger;
    const { claims, problems } = claimsOf<UserDocument>(resources, ledger.users);
    const bound = claims.map((claim) => ({ ...claim, owner: { ...claim.owner, binding } }));
    // A resource that has taken the place of a deleted one keeps what that had.
    const all = [...bound, ...revoked.filter(({ name }) => !claims.some((claim) => claim.name === name))];
    const entities = new Users(site, { own: [], clientsCa: () => readClientsCa(site, site.target.podSets ?? '') });
    const fieldsOf = (name: string, { principal, secret }: UserEntry) => ({
      username: principal?.slice('User:'.length),
      secret: secret && name,
    });
    const againInMs = await this.#converge(scene, entities, resources, { claims: all, problems }, fieldsOf);
    // Only a ledger that exists has a binding.
    return !ledger.map && scene.ledger.map ? 0 : Math.min(againInMs, isWaiting ? AGAIN_IN_MS.grace : Infinity);
  }

  async #converge<C extends Claim, Entry extends Owned, Work>(
    scene: Scene,
    entities: Entities<C, Entry, Work>,
    resources: readonly EntityResource[],
    { claims, problems: unreadable }: Pick<Claims<EntityDocument>, 'problems'> & { claims: readonly C[] },
    fieldsOf: (name: string, entry: Entry, resource: EntityResource) => Report['fields'],
    follow?: (problems: ReadonlyMap<string, Problem>) => Promise<Verdict | undefined>,
  ): Promise<number> {
    const { site, cluster } = scene;
    const rivals = { resources: ownersAmong(resources), repeats: new Map<string, number>(), nowMs: Date.now() };
    const pass = { entities, claims, ledger: scene.ledger, rivals };
    const { verdicts, problems, ledger } = await converge(site, cluster, pass, {
      guard: this.#guard,
      isAllOrNothing: false,
    });
    scene.ledger = ledger;
    const moving = await follow?.(problems);
    const names = new Map(claims.map(({ name, owner }) => [owner.resource, name]));
    const warnings = new Map(verdicts.map((each) => [each.name, each.warnings]));
    const reports = resources
      .filter((resource) => !isTerminating(resource))
      .map((resource): Report => {
        const { uid } = resource.metadata;
        const name = names.get(uid) ?? '';
        const [problem, entry] = [unreadable.get(uid) ?? problems.get(name), entities.entriesIn(ledger).get(name)];
        if (moving && problem?.replicas) return { resource, verdict: moving };
        if (problem || !entry) return { resource, verdict: problem ? stalledBy(problem) : PAUSED };
        const verdict = { holds: 'Ready', reason: 'Applied', message: `the ${entities.noun} is as declared` } as const;
        const fields = fieldsOf(name, entry, resource);
        const all = [...new Set([...(fields?.warnings ?? []), ...(warnings.get(name) ?? [])])];
        return { resource, verdict, fields: { ...fields, warnings: all.length > 0 ? all : undefined } };
      });
    await writeStatuses(site, reports);
    const unrevoked = claims.find(({ name, document }) => !document && problems.has(name));
    if (unrevoked) throw new Error(problems.get(unrevoked.name)?.message);
    return problems.size > 0 ? AGAIN_IN_MS.trouble : AGAIN_IN_MS.usual;
  }

  /** It goes by the Secrets, and so serves the users of files too. */
  async #renew({ site, ledger }: Scene, cluster: string): Promise<void> {
    if (![...ledger.users.values()].some(({ secret }) => secret === 'certificate')) return;
    const ca = await readClientsCa(site, cluster);
    const { problems, warnings = [] } = 'signer' in ca ? await renewUsers(site, ca, this.#guard) : { problems: [ca] };
    const [trouble] = [...problems.map(({ message }) => message), ...warnings];
    if (trouble) throw new Error(`users' certificates cannot be renewed: ${trouble}`);
  }
}

function isSettled(resource: EntityResource): boolean {
  const { status, metadata } = resource;
  const isWaiting = status.conditions.some(({ type, status: truth }) => type === 'Reconciling' && truth === 'True');
  return status.observedGeneration === metadata.generation && !isWaiting && !isTerminating(resource);
}

function homeless(cluster: string, isRunning: boolean): Verdict {
  if (!cluster)
    return { holds: 'Stalled', reason: 'InvalidSpec', message: `metadata.labels["${CLUSTER_LABEL}"] is required` };
  const message = isRunning
    ? `the cluster ${cluster} has not finished its first apply`
    : `no cluster ${cluster} of pawl's own runs in this namespace. For any other, apply the document as a file`;
  return { holds: 'Reconciling', reason: 'WaitingForKafka', message };
}
