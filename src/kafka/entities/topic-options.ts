// The options of a topic, for a cluster that cannot be asked, and those that decide how safely it keeps records.
import { weakens } from '../declared/durability.ts';

const NAMES = `
  cleanup.policy compression.gzip.level compression.lz4.level compression.type compression.zstd.level
  delete.retention.ms file.delete.delay.ms flush.messages flush.ms follower.replication.throttled.replicas
  index.interval.bytes leader.replication.throttled.replicas local.retention.bytes local.retention.ms
  max.compaction.lag.ms max.message.bytes message.downconversion.enable message.format.version
  message.timestamp.after.max.ms message.timestamp.before.max.ms message.timestamp.difference.max.ms
  message.timestamp.type min.cleanable.dirty.ratio min.compaction.lag.ms min.insync.replicas preallocate
  remote.log.copy.disable remote.log.delete.on.disable remote.storage.enable retention.bytes retention.ms
  segment.bytes segment.index.bytes segment.jitter.ms segment.ms unclean.leader.election.enable`;

/** Those of Kafka 3.9 and 4.3 together. */
export const TOPIC_OPTIONS: ReadonlySet<string> = new Set(NAMES.trim().split(/\s+/));

/** The broker's option that each one overrides. */
const GUARDED = new Map([
  ['cleanup.policy', 'log.cleanup.policy'],
  ['delete.retention.ms', 'log.cleaner.delete.retention.ms'],
  ['flush.messages', 'log.flush.interval.messages'],
  ['flush.ms', 'log.flush.interval.ms'],
  ['message.timestamp.type', 'log.message.timestamp.type'],
  ['min.compaction.lag.ms', 'log.cleaner.min.compaction.lag.ms'],
  ['min.insync.replicas', 'min.insync.replicas'],
  ['retention.bytes', 'log.retention.bytes'],
  ['retention.ms', 'log.retention.ms'],
  ['unclean.leader.election.enable', 'unclean.leader.election.enable'],
]);

export function guardsRecords(name: string): boolean {
  return GUARDED.has(name);
}

/** A value that is not known counts as weaker. Kafka does not tell its default of flush.ms, which is never. */
export function weakensTopic(name: string, from: string, to: string | undefined): boolean {
  // Kafka lets tiered storage be turned off only where that deletes all that is in it.
  if (name === 'remote.storage.enable') return /true/i.test(from) && !/true/i.test(to ?? '');
  const overridden = GUARDED.get(name);
  return overridden !== undefined && (to === undefined || weakens(overridden, from, to));
}
