import { pipeline, Readable } from 'node:stream';
import { createGunzip, createZstdDecompress } from 'node:zlib';

const GZIP_MAGIC = 0x8b1f;
const ZSTD_MAGIC = 0xfd2fb528;
/** Each costs a call to the decoder, however little it holds. */
const MAX_ZSTD_PARTS = 100_000;
const OPTIONS = { chunkSize: 64 << 10 };

/** Goes by the content, as registries often carry the wrong media type. */
export async function* decompress(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const rest = source[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < 4) {
    const next = await rest.next();
    if (next.done) throw new Error('unexpected end of file');
    head = Buffer.concat([head, next.value]);
  }
  async function* whole(): AsyncGenerator<Buffer> {
    yield head;
    yield* { [Symbol.asyncIterator]: () => rest };
  }
  // An error of either stream reaches the reader of the last.
  const ignore = () => undefined;
  if (head.readUInt16LE(0) === GZIP_MAGIC) yield* pipeline(Readable.from(whole()), createGunzip(OPTIONS), ignore);
  else if (head.readUInt32LE(0) === ZSTD_MAGIC || isSkippableFrame(head))
    yield* pipeline(Readable.from(cutAtFrames(whole())), createZstdDecompress(OPTIONS), ignore);
  else yield* whole();
}

/**
 * Node's decoder ends without an error at input that goes on after a frame, and zstd:chunked layers have many
 * frames. So the input is cut at every header of a frame or block (RFC 8878).
 */
async function* cutAtFrames(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let pending = Buffer.alloc(0);
  let untilHeader = 0;
  let inFrame = false;
  let checksumBytes = 0;
  let parts = 0;
  for await (const chunk of source) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= (untilHeader > 0 ? 1 : inFrame ? 3 : 8)) {
      if (untilHeader > 0) {
        const piece = pending.subarray(0, untilHeader);
        pending = pending.subarray(piece.length);
        untilHeader -= piece.length;
        yield piece;
      } else if (++parts > MAX_ZSTD_PARTS) {
        throw new Error(`it has more than ${MAX_ZSTD_PARTS} zstd frames and blocks`);
      } else if (inFrame) {
        const header = pending.readUIntLE(0, 3);
        const isOneByteRepeated = ((header >> 1) & 3) === 1;
        inFrame = (header & 1) === 0;
        untilHeader = 3 + (isOneByteRepeated ? 1 : header >> 3) + (inFrame ? 0 : checksumBytes);
      } else if (isSkippableFrame(pending)) {
        untilHeader = 8 + pending.readUInt32LE(4);
      } else {
        const descriptor = pending.readUInt8(4);
        inFrame = true;
        checksumBytes = descriptor & 4;
        untilHeader = frameHeaderBytes(descriptor);
      }
    }
  }
  if (inFrame || untilHeader > 0 || pending.length > 0) throw new Error('unexpected end of file');
}

function isSkippableFrame(bytes: Buffer): boolean {
  return bytes.readUInt32LE(0) >>> 4 === 0x184d2a5;
}

function frameHeaderBytes(descriptor: number): number {
  const singleSegment = (descriptor >> 5) & 1;
  const window = 1 - singleSegment;
  const dictionaryId = [0, 1, 2, 4][descriptor & 3] ?? 0;
  const contentSize = [singleSegment, 2, 4, 8][descriptor >> 6] ?? 0;
  return 5 + window + dictionaryId + contentSize;
}
