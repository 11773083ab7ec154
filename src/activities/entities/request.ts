// An operation as the claimant of topics and users, and who stands against it.
import * as z from 'zod';
import { Lease } from '../../clients/kube/apis/coordination-v1.ts';
import { hashOf } from '../../kafka/declared/hash.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import { type Claim, claimOf, type Problem, type Rivals } from '../../kafka/entities/claims.ts';
import type { Owned } from '../../kafka/entities/ledger.ts';
import { ownersAmong } from '../../kafka/entities/resources.ts';
import type { EntityDocument } from '../../kafka/entities/schema.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Guard } from '../../services/kafka/entities/converge.ts';
import { readResources } from '../../services/kafka/entities/resources.ts';
import { type Site, stemOf } from '../../services/kafka/entities/site.ts';
import type { Step } from '../step.ts';

/** An annotation of the cluster's Lease for requests. This is a stored format. */
const REPEATS = 'pawl.dev/repeated-documents';
const Repeats = z.array(z.tuple([z.string(), z.number()]));
const MAX_REPEATS = 200;
const MAX_PROBLEMS = 5;

/** A schedule's runs are as old as the schedule. */
export function requestBy({ operation: { id, scheduleTime } }: Step, digest: string, timeMs: number): Owned {
  return { request: { id, digest, timeMs: scheduleTime ? Date.parse(scheduleTime) : timeMs } };
}

export function claimsBy<Document extends EntityDocument>(step: Step, documents: readonly Document[], timeMs: number) {
  const claims = documents.map((document) => claimOf(document, {}));
  const { request } = requestBy(
    step,
    hashOf(claims.map(({ name, owner }) => `${name} ${owner.digest}`).sort()),
    timeMs,
  );
  return claims.map((claim) => ({ ...claim, owner: { ...claim.owner, request } }));
}

export async function readRivals(
  site: Site,
  noun: 'topic' | 'user',
  claims: readonly Pick<Claim, 'name'>[],
  entries: ReadonlyMap<string, Owned>,
): Promise<Rivals> {
  const { podSets } = site.target;
  const isContested = podSets !== undefined && claims.some(({ name }) => entries.get(name)?.resource);
  const [resources, lease] = await Promise.all([
    isContested ? readResources(site, noun, podSets) : [],
    claims.length > 0 ? readLease(site) : undefined,
  ]);
  return { resources: ownersAmong(resources), repeats: repeatsIn(lease), nowMs: Date.now() };
}

/** For claims that the ledger still has from an earlier request with the same documents. */
export async function noteRepeat(
  site: Site,
  claims: readonly Claim[],
  entries: ReadonlyMap<string, Owned>,
): Promise<void> {
  const own = claims[0]?.owner.request;
  if (!own || !claims.some(({ name }) => (entries.get(name)?.request?.timeMs ?? Infinity) < own.timeMs)) return;
  const [leases, lease] = [site.kube.resource(Lease, site.namespace), await readLease(site)];
  const repeats = repeatsIn(lease);
  if ((repeats.get(own.digest) ?? 0) >= own.timeMs) return;
  const latest = [...repeats.set(own.digest, own.timeMs)].sort(([, a], [, b]) => b - a).slice(0, MAX_REPEATS);
  const annotations = { ...lease?.metadata.annotations, [REPEATS]: JSON.stringify(latest) };
  const labels = { 'app.kubernetes.io/managed-by': 'pawl' };
  await (lease
    ? leases.update({ ...lease, metadata: { ...lease.metadata, annotations } })
    : leases.create({ metadata: { name: namesOf(stemOf(site.target)).requests, labels, annotations } }));
}

export function guardOf(step: Step): Guard {
  return {
    confirm: () => step.confirm(),
    async waiting(blocker) {
      await step.explain(blocker);
      await step.checkStop(1000);
    },
  };
}

/** The advice is for the first. */
export function expectNoProblem(problems: Iterable<Problem>): void {
  const all = [...problems];
  const [first] = all;
  if (!first) return;
  const more = all.length > MAX_PROBLEMS ? [`and ${all.length - MAX_PROBLEMS} more`] : [];
  const message = [...all.slice(0, MAX_PROBLEMS).map((each) => each.message), ...more].join('; ');
  // An operation exists by now, which the type INVALID_REQUEST would deny.
  throw new PawlError(first.type === 'INVALID_REQUEST' ? 'UNSUPPORTED' : first.type, message, first);
}

function readLease({ kube, namespace, target }: Site): Promise<Lease | undefined> {
  return kube.resource(Lease, namespace).get(namesOf(stemOf(target)).requests);
}

function repeatsIn(lease: Lease | undefined): Map<string, number> {
  try {
    return new Map(Repeats.parse(JSON.parse(lease?.metadata.annotations[REPEATS] ?? '')));
  } catch {
    return new Map();
  }
}
