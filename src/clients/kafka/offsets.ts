import { listGroupsV4, listOffsetsV7, offsetFetchV8 } from '@platformatic/kafka';
import type { CommittedOffset, Partition } from './answers.ts';
import { batchesOf, nameOfError } from './batches.ts';
import { KafkaError } from './error.ts';
import { type Wire, WORK_TIMEOUT_MS } from './wire.ts';

const TIMES = { start: -2n, end: -1n };
const [CONSUMER, READ_UNCOMMITTED, ANY_EPOCH] = [-1, 0, -1];

/** Brokers only. */
export class Offsets {
  readonly #wire: Wire;

  constructor(wire: Wire) {
    this.#wire = wire;
  }

  /** Of the groups that this broker coordinates and the caller may describe. */
  async committed(): Promise<CommittedOffset[]> {
    const listed = await this.#wire.ask((c) => listGroupsV4.api.async(c, [], []), WORK_TIMEOUT_MS);
    if (listed.errorCode !== 0) throw new KafkaError('rejected', nameOfError(listed));
    const found: CommittedOffset[][] = [];
    for (const batch of batchesOf(listed.groups, () => 50)) {
      const asked = batch.map(({ groupId }) => ({ groupId, memberEpoch: ANY_EPOCH, topics: null }));
      const { groups } = await this.#wire.ask((c) => offsetFetchV8.api.async(c, asked, false), WORK_TIMEOUT_MS);
      // A group of another type, or one that has just gone, has no offsets.
      const failed = groups.find((each) => each.errorCode !== 0 && nameOfError(each) !== 'GROUP_ID_NOT_FOUND');
      if (failed) throw new KafkaError('rejected', nameOfError(failed));
      for (const { groupId: group, topics } of groups)
        for (const { name: topic, partitions } of topics)
          found.push(
            partitions
              .filter(({ committedOffset }) => committedOffset >= 0n)
              .map((each) => ({ group, topic, partition: each.partitionIndex, offset: Number(each.committedOffset) })),
          );
    }
    return found.flat();
  }

  /** Of the partitions that this broker leads, by "TOPIC/INDEX". */
  async at(time: keyof typeof TIMES, partitions: readonly Partition[]): Promise<Map<string, number>> {
    const asked = [...Map.groupBy(partitions, ({ topic }) => topic)].map(([name, own]) => ({
      name,
      partitions: own.map(({ index }) => ({
        partitionIndex: index,
        currentLeaderEpoch: ANY_EPOCH,
        timestamp: TIMES[time],
      })),
    }));
    const { topics } = await this.#wire.ask(
      (c) => listOffsetsV7.api.async(c, CONSUMER, READ_UNCOMMITTED, asked),
      WORK_TIMEOUT_MS,
    );
    return new Map(
      topics.flatMap(({ name, partitions: answers }) =>
        answers.flatMap((each) => (each.errorCode ? [] : [[`${name}/${each.partitionIndex}`, Number(each.offset)]])),
      ),
    );
  }
}
