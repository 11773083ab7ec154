import type { Claim, Verdict } from '../../kafka/entities/claims.ts';
import type { Owned } from '../../kafka/entities/ledger.ts';
import { type EntityDocument, isLeftAlone } from '../../kafka/entities/schema.ts';
import { formatList } from '../../kafka/format-list.ts';
import { abridged } from '../../operations/lines.ts';
import type { Entities, Pass } from '../../services/kafka/entities/converge.ts';
import { readEntities, type Site, type StoredEntities } from '../../services/kafka/entities/site.ts';
import type { Step } from '../step.ts';
import { claimsBy, readRivals } from './request.ts';

/** The documents of one kind as this operation's claims, with all that they are judged against. */
export async function passOf<Document extends EntityDocument, Entry extends Owned, Work>(
  step: Step,
  site: Site,
  entities: Entities<NoInfer<Claim<Document> & { document: Document }>, Entry, Work>,
  documents: readonly Document[],
  timeMs: number,
  known?: StoredEntities,
): Promise<Pass<Claim<Document> & { document: Document }, Entry, Work>> {
  const ledger = known ?? (await readEntities(site));
  const claims = claimsBy(
    step,
    documents.filter(({ metadata }) => !isLeftAlone(metadata)),
    timeMs,
  );
  return {
    entities,
    claims,
    ledger,
    rivals: await readRivals(site, entities.noun, claims, entities.entriesIn(ledger)),
  };
}

export function warningsOf(
  documents: readonly EntityDocument[],
  verdicts: readonly Verdict<unknown, unknown>[],
): string[] {
  const left = documents.filter(({ metadata }) => isLeftAlone(metadata)).map(({ metadata }) => metadata.name);
  return [
    ...(left.length > 0 ? [`left out, as annotated as paused or unmanaged: ${formatList(left, 10)}`] : []),
    ...abridged(verdicts.flatMap(({ warnings }) => warnings)),
  ];
}
