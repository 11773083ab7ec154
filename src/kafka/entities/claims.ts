// Who may say what becomes of a topic or a user: one resource, or else the latest request.
import { hashOf } from '../declared/hash.ts';
import type { Objection } from '../declared/refusals.ts';
import type { ReplicaCount } from '../rebalance/moves.ts';
import type { Owned } from './ledger.ts';
import { ADOPT, type EntityDocument, nameOf } from './schema.ts';

export interface Claim<Document extends EntityDocument = EntityDocument> {
  /** Its name in Kafka. */
  readonly name: string;
  /** Absent if it is to be deleted. */
  readonly document?: Document;
  readonly owner: Owned;
}

export interface Problem extends Objection {
  readonly type: 'CONFLICT' | 'FORBIDDEN' | 'INVALID_REQUEST' | 'NOT_FOUND' | 'SUPERSEDED' | 'UNSAFE' | 'UNSUPPORTED';
  /** Nothing is wrong but that the topic must first be moved to this number of replicas. */
  readonly replicas?: ReplicaCount;
}

/** What it takes to meet a claim. */
export interface Verdict<Entry, Work> {
  readonly name: string;
  /** What the ledger must say before the work begins, or for good if there is none. */
  readonly entry: Entry;
  readonly work?: Work;
  readonly action: 'create' | 'update' | 'delete';
  /** The work in words, which never hold a password. */
  readonly details: readonly string[];
  readonly warnings: readonly string[];
}

export type Judged<Entry, Work> = Verdict<Entry, Work> | { readonly name: string; readonly problem: Problem };

export interface Rivals {
  /** The resources that still stand for what they have claimed, as "kind/name" by their UIDs. */
  readonly resources: ReadonlyMap<string, string>;
  /** When each set of documents was last applied, by its digest. A repeat changes no ledger, and must count too. */
  readonly repeats: ReadonlyMap<string, number>;
  readonly nowMs: number;
}

export function claimOf<Document extends EntityDocument>(
  document: Document,
  by: Pick<Owned, 'resource' | 'request'>,
): Claim<Document> & { readonly document: Document } {
  return { name: nameOf(document), document, owner: { ...by, digest: hashOf(document.spec).slice(0, 10) } };
}

export function adopts({ document }: Claim): boolean {
  return document?.metadata.annotations?.[ADOPT] === 'true';
}

/** `noun` is "topic" or "user". A time that lies ahead comes from a wrong clock, and locks out nobody. */
export function ownershipProblem(
  noun: string,
  claim: Claim,
  entry: Owned | undefined,
  rivals: Rivals,
): Problem | undefined {
  const { name, owner } = claim;
  const object = entry?.resource === owner.resource ? undefined : rivals.resources.get(entry?.resource ?? '');
  if (object)
    return {
      type: 'CONFLICT',
      message: `the ${noun} ${name} belongs to the resource ${object}`,
      nextStep: `Change the resource with kubectl, or annotate it with pawl.dev/pause-reconciliation=true and run this again`,
      object,
    };
  if (!entry?.request) return undefined;
  if (!owner.request)
    return entry.digest === undefined || adopts(claim)
      ? undefined
      : {
          type: 'CONFLICT',
          message: `the ${noun} ${name} was declared in a file, by the operation ${entry.request.id}`,
          nextStep: `To hand it over to this resource, annotate the resource with ${ADOPT}=true`,
        };
  const latestMs = Math.max(entry.request.timeMs, rivals.repeats.get(entry.request.digest) ?? 0);
  if (entry.digest === owner.digest || latestMs <= owner.request.timeMs || latestMs > rivals.nowMs) return undefined;
  return {
    type: 'SUPERSEDED',
    message: `the later operation ${entry.request.id}, or a repeat of it, has since ${entry.digest ? 'declared' : 'deleted'} the ${noun} ${name}`,
    nextStep: 'Run the command again if it is still wanted. A schedule must be deleted and created again',
  };
}

/** A repeat, and an older request that declares the same, leave the entry's request as it is. */
export function nextOwner({ owner }: Claim, entry: Owned | undefined): Owned {
  const [before, own] = [entry?.request, owner.request];
  const stays =
    before && own && entry?.digest === owner.digest && (before.digest === own.digest || before.timeMs > own.timeMs);
  return { ...owner, request: stays ? before : own };
}
