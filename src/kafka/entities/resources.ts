// KafkaTopic and KafkaUser resources, read as claims.
import type { EntityResource } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { withoutNulls } from '../declared/documents.ts';
import { type Claim, claimOf, type Problem } from './claims.ts';
import type { Owned } from './ledger.ts';
import { parseEntity } from './manifest.ts';
import { type EntityDocument, isLeftAlone } from './schema.ts';
import { collisionKeyOf } from './topics.ts';

export interface Claims<Document extends EntityDocument> {
  readonly claims: (Claim<Document> & { readonly document: Document })[];
  /** By the resources' UIDs. */
  readonly problems: Map<string, Problem>;
}

export function refOfResource({ kind, metadata }: EntityResource): string {
  return `${kind.toLowerCase()}.pawl.dev/${metadata.name}`;
}

/** Those that keep others from what they have claimed, as "kind/name" by their UIDs. */
export function ownersAmong(resources: readonly EntityResource[]): Map<string, string> {
  return new Map(
    resources.flatMap((each) => (isLeftAlone(each.metadata) ? [] : [[each.metadata.uid, refOfResource(each)]])),
  );
}

/** The resources must be of one kind. Of two for one topic, the one that has it keeps it, and otherwise the older wins. */
export function claimsOf<Document extends EntityDocument>(
  resources: readonly EntityResource[],
  entries: ReadonlyMap<string, Owned>,
): Claims<Document> {
  const problems = new Map<string, Problem>();
  const read = resources
    .filter(({ metadata }) => !isLeftAlone(metadata) && !metadata.deletionTimestamp)
    .flatMap((resource) => {
      const { apiVersion, kind, spec, metadata } = resource;
      const { name, labels, annotations, uid } = metadata;
      const document = withoutNulls({ apiVersion, kind, spec, metadata: { name, labels, annotations } });
      const parsed = parseEntity({ document, placeOf: () => '' });
      if ('document' in parsed) return [{ resource, claim: claimOf(parsed.document as Document, { resource: uid }) }];
      problems.set(uid, {
        type: 'INVALID_REQUEST',
        message: parsed.problems.join('; '),
        nextStep: 'Correct the resource',
      });
      return [];
    });
  const rankOf = ({ resource: { metadata }, claim }: (typeof read)[number]) =>
    `${entries.get(claim.name)?.resource === metadata.uid ? 0 : 1} ${metadata.creationTimestamp} ${metadata.name}`;
  const winners = new Map<string, (typeof read)[number]>();
  for (const each of read.toSorted((a, b) => (rankOf(a) < rankOf(b) ? -1 : 1))) {
    const { resource, claim } = each;
    const key = resource.kind === 'KafkaTopic' ? collisionKeyOf(claim.name) : claim.name;
    const winner = winners.get(key);
    if (!winner) winners.set(key, each);
    else
      problems.set(resource.metadata.uid, {
        type: 'CONFLICT',
        message: `there are two resources for the topic ${winner.claim.name}, and ${refOfResource(winner.resource)} has it`,
        nextStep: 'Delete one of them, or give it another spec.topicName',
      });
  }
  return { claims: [...winners.values()].map(({ claim }) => claim), problems };
}
