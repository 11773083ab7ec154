import { Writer } from '@platformatic/kafka';

/** A Metadata v12 response, written with the library's encoder. `errors` gives error codes by topic. */
export function encodeMetadata(partitions, errors = {}) {
  const ids = (writer, list) => writer.appendArray(list, (inner, id) => inner.appendInt32(id), true, false);
  const partition = (writer, { index, leader, replicas, isr }) => {
    writer
      .appendInt16(leader < 0 ? 5 : 0)
      .appendInt32(index)
      .appendInt32(leader)
      .appendInt32(7);
    for (const list of [replicas, isr, []]) ids(writer, list);
  };
  // One piece for each topic, as the writer gets slow when it holds millions of small ones.
  const topics = [...Map.groupBy(partitions, ({ topic }) => topic)].map(
    ([name, members]) =>
      Writer.create()
        .appendInt16(errors[name] ?? 0)
        .appendString(name)
        .appendUUID(null)
        .appendBoolean(false)
        .appendArray(members, partition)
        .appendInt32(0).buffer,
  );
  return Writer.create()
    .appendInt32(0)
    .appendArray([1, 2], (writer, id) =>
      writer
        .appendInt32(id)
        .appendString(`host-${id}`)
        .appendInt32(9092)
        .appendString(id === 1 ? 'rack' : null),
    )
    .appendString('cluster')
    .appendInt32(1)
    .appendArray(topics, (writer, bytes) => writer.append(bytes))
    .appendTaggedFields().buffer;
}
