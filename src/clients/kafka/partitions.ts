// Metadata v12 for all topics. The library's decoder takes over a second for 200,000 partitions, which is more
// than the evidence's two seconds can spare.
import { createAPI, metadataV12, type Reader } from '@platformatic/kafka';
import type { Metadata, Partition } from './answers.ts';

const NONE: readonly number[] = [];

export function decodePartitions(bytes: Buffer): Metadata {
  let at = 0;
  const int16 = () => bytes.readInt16BE((at += 2) - 2);
  const int32 = () => bytes.readInt32BE((at += 4) - 4);
  const varint = () => {
    for (let value = 0, shift = 0; ; shift += 7) {
      const byte = bytes.readUInt8(at++);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
  };
  /** Of a compact string or array. Null counts as empty. */
  const length = () => Math.max(varint() - 1, 0);
  const string = () => {
    const size = length();
    return bytes.toString('utf8', at, (at += size));
  };
  /** `likely` is shared if it is the same, as an ISR mostly is. Collecting garbage is most of the time here. */
  const ids = (likely?: readonly number[]) => {
    const count = length();
    if (likely?.length === count && likely.every((id, index) => id === bytes.readInt32BE(at + 4 * index))) {
      at += 4 * count;
      return likely;
    }
    // oxlint-disable-next-line no-new-array -- a list that grows by push takes four times the memory
    const list = new Array<number>(count);
    for (let index = 0; index < count; index++) list[index] = int32();
    return list;
  };
  const skipTags = () => {
    for (let left = varint(); left > 0; left--) {
      varint();
      const size = varint();
      at += size;
    }
  };

  at += 4; // throttle time
  for (let brokers = length(); brokers > 0; brokers--) {
    at += 4; // id
    string(); // host
    at += 4; // port
    string(); // rack
    skipTags();
  }
  string(); // cluster id
  at += 4; // controller id

  const partitions: Partition[] = [];
  const unreadableTopics: string[] = [];
  for (let topics = length(); topics > 0; topics--) {
    const errorCode = int16();
    const topic = string() || bytes.toString('base64url', at, at + 16);
    if (errorCode !== 0) unreadableTopics.push(topic);
    at += 17; // topic id, is internal
    for (let left = length(); left > 0; left--) {
      at += 2; // an error here only says that there is no leader
      const index = int32();
      const leader = int32();
      at += 4; // leader epoch
      const replicas = ids();
      partitions.push({ topic, index, leader, replicas, isr: ids(replicas) });
      ids(NONE); // offline replicas
      skipTags();
    }
    at += 4; // authorised operations
    skipTags();
  }
  return { partitions, unreadableTopics };
}

export const describePartitions = createAPI<[], Metadata>(
  metadataV12.api.key,
  metadataV12.api.version,
  () => metadataV12.createRequest(null, false, false),
  (_correlationId: number, _key: number, _version: number, reader: Reader) =>
    decodePartitions(reader.buffer.slice(reader.position)),
);
