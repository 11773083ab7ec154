// The options that Kafka 3.9 and 4.3 both want at 1 or above, and at 0 or above. A running Kafka validates only what
// it can change live, and crashes on the rest at its next start.

const POSITIVE = `
  alter.log.dirs.replication.quota.window.num alter.log.dirs.replication.quota.window.size.seconds
  background.threads compression.lz4.level controller.quota.window.num controller.quota.window.size.seconds
  delegation.token.expiry.check.interval.ms delegation.token.expiry.time.ms delegation.token.max.lifetime.ms
  group.consumer.heartbeat.interval.ms group.consumer.max.heartbeat.interval.ms
  group.consumer.max.session.timeout.ms group.consumer.max.size group.consumer.min.heartbeat.interval.ms
  group.consumer.min.session.timeout.ms group.consumer.session.timeout.ms group.coordinator.threads group.max.size
  group.share.heartbeat.interval.ms group.share.max.heartbeat.interval.ms group.share.max.session.timeout.ms
  group.share.min.heartbeat.interval.ms group.share.min.session.timeout.ms group.share.session.timeout.ms
  kafka.metrics.polling.interval.secs leader.imbalance.check.interval.seconds log.cleaner.max.compaction.lag.ms
  log.dir.failure.timeout.ms log.flush.interval.messages log.retention.check.interval.ms log.roll.hours
  max.request.partition.size.limit metadata.log.max.record.bytes.between.snapshots metrics.num.samples
  metrics.sample.window.ms min.insync.replicas num.io.threads num.network.threads num.partitions
  num.recovery.threads.per.data.dir offsets.commit.timeout.ms offsets.load.buffer.size
  offsets.retention.check.interval.ms offsets.retention.minutes offsets.topic.num.partitions
  offsets.topic.replication.factor offsets.topic.segment.bytes producer.id.expiration.ms queued.max.requests
  quota.window.num quota.window.size.seconds remote.fetch.max.wait.ms remote.log.index.file.cache.total.size.bytes
  remote.log.manager.copy.max.bytes.per.second remote.log.manager.copy.quota.window.num
  remote.log.manager.copy.quota.window.size.seconds remote.log.manager.fetch.max.bytes.per.second
  remote.log.manager.fetch.quota.window.num remote.log.manager.fetch.quota.window.size.seconds
  remote.log.manager.task.interval.ms remote.log.manager.thread.pool.size remote.log.reader.max.pending.tasks
  remote.log.reader.threads replication.quota.window.num replication.quota.window.size.seconds
  socket.listen.backlog.size socket.request.max.bytes telemetry.max.bytes
  transaction.abort.timed.out.transaction.cleanup.interval.ms transaction.max.timeout.ms
  transaction.remove.expired.transaction.cleanup.interval.ms transaction.state.log.load.buffer.size
  transaction.state.log.min.isr transaction.state.log.num.partitions transaction.state.log.replication.factor
  transaction.state.log.segment.bytes transactional.id.expiration.ms`;

const NOT_NEGATIVE = `
  connection.failed.authentication.delay.ms log.cleaner.backoff.ms log.cleaner.delete.retention.ms
  log.cleaner.io.buffer.size log.cleaner.min.cleanable.ratio log.cleaner.min.compaction.lag.ms log.cleaner.threads
  log.flush.offset.checkpoint.interval.ms log.flush.start.offset.checkpoint.interval.ms log.index.interval.bytes
  log.message.timestamp.after.max.ms log.message.timestamp.before.max.ms log.roll.jitter.hours
  log.segment.delete.delay.ms max.connection.creation.rate max.connections max.connections.per.ip
  max.incremental.fetch.session.cache.slots message.max.bytes metadata.log.max.snapshot.interval.ms
  metadata.max.idle.interval.ms remote.log.metadata.custom.metadata.max.bytes replica.fetch.backoff.ms
  replica.fetch.max.bytes replica.fetch.response.max.bytes`;

export const MINIMUMS: ReadonlyMap<string, number> = new Map(
  [NOT_NEGATIVE, POSITIVE].flatMap((names, minimum) =>
    names
      .trim()
      .split(/\s+/)
      .map((name) => [name, minimum] as const),
  ),
);
