// How far consumer groups are behind, and which of them `kafkaExporter` asks for.
import { RE2JS } from 're2js';
import * as z from 'zod';
import type { CommittedOffset } from '../clients/kafka/answers.ts';
import { text } from './declared/fields.ts';

export interface Position extends CommittedOffset {
  /** Undefined if the partition's leader did not tell. */
  readonly end?: number;
}

const pattern = text
  .refine((source) => {
    try {
      return source.length <= 1000 && RE2JS.compile(source).programSize() <= 10_000;
    } catch {
      return false;
    }
  }, 'must be a regular expression in the syntax of RE2, of up to 1,000 characters')
  .optional();

/** The ledger stores this too. */
export const LagFilter = z.object({
  topicRegex: pattern,
  groupRegex: pattern,
  topicExcludeRegex: pattern,
  groupExcludeRegex: pattern,
});

export type LagFilter = z.output<typeof LagFilter>;

const ofItsPod = z.unknown().optional();

/** The fields that describe the exporter's own pod are dropped, as there is none. */
export const kafkaExporter = z
  .strictObject({
    ...LagFilter.shape,
    image: ofItsPod,
    resources: ofItsPod,
    template: ofItsPod,
    logging: ofItsPod,
    enableSaramaLogging: ofItsPod,
    livenessProbe: ofItsPod,
    readinessProbe: ofItsPod,
  })
  .transform((given) => LagFilter.parse(given));

/** As for Kafka's exporter, a pattern need match only a part of a name. */
export function matching(positions: readonly Position[], filter: LagFilter): Position[] {
  const chosen = (field: 'topic' | 'group') => {
    const [include, exclude] = [filter[`${field}Regex`], filter[`${field}ExcludeRegex`]].map((source) =>
      source ? RE2JS.compile(source) : undefined,
    );
    const names = [...new Set(positions.map((each) => each[field]))];
    return new Set(names.filter((name) => (include?.matcher(name).find() ?? true) && !exclude?.matcher(name).find()));
  };
  const [topics, groups] = [chosen('topic'), chosen('group')];
  return positions.filter(({ topic, group }) => topics.has(topic) && groups.has(group));
}

export function lagOf({ offset, end }: Position): number | undefined {
  return end === undefined ? undefined : Math.max(end - offset, 0);
}

/** For each group and topic, with the largest first. A sum that lacks a partition is left unset. */
export function lagsIn(positions: readonly Position[]): { group: string; topic: string; lag?: number }[] {
  return [...Map.groupBy(positions, ({ group, topic }) => `${topic} ${group}`).values()]
    .map((own) => {
      const [{ group = '', topic = '' } = {}, lag] = [own[0], own.reduce((sum, each) => sum + (lagOf(each) ?? NaN), 0)];
      return { group, topic, lag: Number.isNaN(lag) ? undefined : lag };
    })
    .sort((a, b) => (b.lag ?? Number.MAX_VALUE) - (a.lag ?? Number.MAX_VALUE) || a.group.localeCompare(b.group, 'en'));
}
