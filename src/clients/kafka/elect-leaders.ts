import { createAPI, type Reader, Writer } from '@platformatic/kafka';

export interface TopicPartitions {
  readonly topic: string;
  readonly partitions: number[];
}

const PREFERRED = 0;

function encode(topics: TopicPartitions[], timeoutMs: number): Writer {
  return Writer.create()
    .appendInt8(PREFERRED)
    .appendArray(topics, (writer, { topic, partitions }) => {
      writer.appendString(topic).appendArray(partitions, (inner, index) => inner.appendInt32(index), true, false);
    })
    .appendInt32(timeoutMs)
    .appendTaggedFields();
}

/** The error code of the request, then that of each partition. */
function decode(_correlationId: number, _key: number, _version: number, reader: Reader): number[] {
  reader.readInt32();
  const overall = reader.readInt16();
  const byTopic = reader.readArray((topic) => {
    topic.readString();
    return topic.readArray((partition) => {
      partition.readInt32();
      const code = partition.readInt16();
      partition.readNullableString();
      return code;
    });
  });
  return [overall, ...byTopic.flat()];
}

/** ElectLeaders v2, which the library lacks. */
export const electLeaders = createAPI<[topics: TopicPartitions[], timeoutMs: number], number[]>(43, 2, encode, decode);
