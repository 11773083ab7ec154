import { posix } from 'node:path';
import { PassThrough, Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip, gunzipSync, zstdDecompressSync } from 'node:zlib';
import { extract } from 'tar-stream';
import { RegistryError } from './error.ts';

/** An image's regular files by path, with no leading slash. Nothing is written to disk. */
export type Files = Map<string, Buffer>;

export const MAX_FILES = 10_000;
export const MAX_BYTES = 64 << 20;

const WHITEOUT = '.wh.';
const OPAQUE = '.wh..wh..opq';

/** Lays one layer over `files`, and returns its unpacked size. */
export async function applyLayer(files: Files, layer: Buffer, maxBytes: number): Promise<number> {
  const added: Files = new Map();
  try {
    const tar = decompress(layer, maxBytes);
    const entries = extract();
    entries.end(tar);
    let count = files.size;
    for await (const entry of entries) {
      if (++count > MAX_FILES) throw new Error(`the image holds more than ${MAX_FILES} files`);
      const chunks: Buffer[] = [];
      for await (const chunk of entry) chunks.push(chunk as Buffer);
      const path = normalise(entry.header.name);
      const { dir, base } = posix.parse(path);
      // Whiteouts hide only what lower layers hold.
      if (base === OPAQUE) removeTree(files, dir);
      else if (base.startsWith(WHITEOUT)) removeTree(files, posix.join(dir, base.slice(WHITEOUT.length)));
      else if (entry.header.type === 'file') added.set(path, Buffer.concat(chunks));
      else if (entry.header.type === 'link') {
        const source = normalise(entry.header.linkname);
        added.set(path, added.get(source) ?? files.get(source) ?? Buffer.alloc(0));
      } else files.delete(path);
    }
    for (const [path, content] of added) files.set(path, content);
    return tar.length;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new RegistryError(
      'malformed',
      `a layer cannot be unpacked: ${code === 'ERR_BUFFER_TOO_LARGE' ? `the image is larger than ${MAX_BYTES >> 20} MiB` : message}`,
    );
  }
}

/** Whether a layer has a regular file under `directory`. It reads no further than the first, and keeps nothing. */
export async function hasFileUnder(
  layer: AsyncIterable<Uint8Array>,
  mediaType: string,
  directory: string,
): Promise<boolean> {
  // Node's zstd stream stops after one frame, so it cannot show that there is none.
  if (mediaType.endsWith('zstd')) return true;
  const entries = extract();
  const unpack = mediaType.endsWith('gzip') ? createGunzip() : new PassThrough();
  const source = Readable.from(layer);
  pipeline(source, unpack, entries as unknown as Writable).catch(() => undefined);
  try {
    for await (const entry of entries) {
      const { name, type } = entry.header;
      const path = posix.normalize(`/${name}`);
      if (type === 'file' && path.startsWith(posix.join('/', directory, '/')) && !posix.basename(path).startsWith('.'))
        return true;
      entry.resume();
    }
    return false;
  } catch (error) {
    throw error instanceof RegistryError
      ? error
      : new RegistryError('malformed', `a layer cannot be unpacked: ${(error as Error).message}`);
  } finally {
    source.destroy();
  }
}

function normalise(name: string): string {
  const path = posix.normalize(name.replace(/^\/+/, '') || '.').replace(/^\.$|\/$/, '');
  if (path === '..' || path.startsWith('../'))
    throw new Error(`the path ${JSON.stringify(name.slice(0, 200))} leads out of the image`);
  return path === '.' ? '' : path;
}

function removeTree(files: Files, root: string): void {
  for (const path of files.keys()) if (root === '' || path === root || path.startsWith(`${root}/`)) files.delete(path);
}

/** Goes by the content, as registries often carry the wrong media type. */
function decompress(layer: Buffer, maxBytes: number): Buffer {
  if (layer.length >= 2 && layer.readUInt16BE(0) === 0x1f8b) return gunzipSync(layer, { maxOutputLength: maxBytes });
  if (layer.length < 4 || layer.readUInt32LE(0) !== 0xfd2fb528) return layer;

  // Node's zstd stops without an error after one frame, and zstd:chunked layers have many.
  const frames: Buffer[] = [];
  for (let rest = layer, room = maxBytes; rest.length > 0; ) {
    if (rest.readUInt32LE(0) >>> 4 === 0x184d2a5) {
      rest = rest.subarray(8 + rest.readUInt32LE(4));
      continue;
    }
    // With `info`, the result is not the Buffer that Node's types declare.
    const { buffer, engine } = zstdDecompressSync(rest, { info: true, maxOutputLength: room }) as unknown as {
      buffer: Buffer;
      engine: { bytesWritten: number };
    };
    frames.push(buffer);
    room -= buffer.length;
    rest = rest.subarray(engine.bytesWritten);
  }
  return Buffer.concat(frames);
}
