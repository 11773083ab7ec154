// The options that decide how safely and how long records are kept.
import { hasPlaceholder, type Options } from './options.ts';
import type { Objection } from './refusals.ts';
import { decidingName, primaryName, valueOf } from './synonyms.ts';

type Weakens = (from: string, to: string) => boolean;

const NEVER = '9223372036854775807';
const amount = (value: string) => (Number(value) < 0 ? Infinity : Number(value));
const falls: Weakens = (from, to) => amount(to) < amount(from);
const rises: Weakens = (from, to) => amount(to) > amount(from);
const turnsOn: Weakens = (from, to) => /false/i.test(from) && /true/i.test(to);
const addsPolicy: Weakens = (from, to) => to.split(',').some((policy) => !from.includes(policy.trim()));

/** With Kafka's defaults, which are the same from 3.7 to 4.3. They are here as a cluster that is down cannot tell them. */
const GUARDED: Readonly<Record<string, readonly [fallback: string, weakens: Weakens]>> = {
  'min.insync.replicas': ['1', falls],
  'default.replication.factor': ['1', falls],
  'offsets.topic.replication.factor': ['3', falls],
  'transaction.state.log.replication.factor': ['3', falls],
  'transaction.state.log.min.isr': ['2', falls],
  'share.coordinator.state.topic.replication.factor': ['3', falls],
  'share.coordinator.state.topic.min.isr': ['2', falls],
  'unclean.leader.election.enable': ['false', turnsOn],
  'log.retention.ms': ['604800000', falls],
  'log.retention.bytes': ['-1', falls],
  'log.cleanup.policy': ['delete', addsPolicy],
  'log.cleaner.enable': ['true', turnsOn],
  // Retention then goes by the producers' clocks.
  'log.message.timestamp.type': ['CreateTime', (from, to) => from !== to && to === 'CreateTime'],
  'log.cleaner.delete.retention.ms': ['86400000', falls],
  'log.cleaner.min.compaction.lag.ms': ['0', falls],
  'log.flush.interval.messages': [NEVER, rises],
  'log.flush.interval.ms': [NEVER, rises],
  'offsets.retention.minutes': ['10080', falls],
};

export function bearsOnDurability(name: string): boolean {
  return Object.hasOwn(GUARDED, name);
}

export function weakens(name: string, from: string, to: string): boolean {
  return bearsOnDurability(name) && (GUARDED[name]?.[1](from, to) ?? false);
}

export function durabilityOf(options: Options): Options {
  return Object.fromEntries(Object.entries(options).filter(([name]) => bearsOnDurability(primaryName(name))));
}

/** The first option whose value keeps records less safely afterwards, or may. */
export function weakenedIn(before: Options, after: Options): string | undefined {
  return Object.entries(GUARDED).find(([name, [fallback]]) => {
    const [from = fallback, to = fallback] = [valueOf(before, name), valueOf(after, name)];
    return from !== to && (hasPlaceholder(from + to) || weakens(name, from, to));
  })?.[0];
}

/** A line that is lost or misspelt must not do what only a value that someone wrote may. */
export function omissionObjection(before: Options, after: Options): Objection | undefined {
  for (const [name, [fallback]] of Object.entries(GUARDED)) {
    const [dropped, heir] = [decidingName(before, name), decidingName(after, name)];
    if (dropped === undefined || dropped in after || (heir !== undefined && after[heir] !== before[heir])) continue;
    const [from = '', to = fallback] = [valueOf(before, name), valueOf(after, name)];
    if (!hasPlaceholder(from + to) && !weakens(name, from, to)) continue;
    return {
      message: `${dropped} is no longer declared, so ${name === dropped ? 'it' : name} would go from ${from} to ${heir ? `${to}, by ${heir}` : `Kafka's default of ${to}`}, which keeps records less safely`,
      nextStep: `Declare ${dropped}: ${before[dropped]} to keep it, or ${name}: ${to} if that is meant`,
    };
  }
  return undefined;
}

/** A node can have one option's old value and another's new one. Retention that counts under only one of two policies would then delete. */
export function policyObjection(before: Options, after: Options): Objection | undefined {
  const value = (options: Options, name: string) => valueOf(options, name) ?? GUARDED[name]?.[0] ?? '';
  const [deleted, deletes] = [before, after].map((options) => value(options, 'log.cleanup.policy').includes('delete'));
  if (deleted === deletes) return undefined;
  const name = ['log.retention.ms', 'log.retention.bytes'].find((each) => {
    const [counting = '', idle = ''] = (deletes ? [after, before] : [before, after]).map((options) =>
      value(options, each),
    );
    return counting !== idle && (hasPlaceholder(counting + idle) || weakens(each, counting, idle));
  });
  if (!name) return undefined;
  return {
    message: `log.cleanup.policy and ${name} change together, and in between a node could delete by the shorter retention`,
    nextStep: `Apply the change of ${deletes ? name : 'log.cleanup.policy'} first, and then the other`,
  };
}
