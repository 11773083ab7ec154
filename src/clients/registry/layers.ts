import { posix } from 'node:path';
import { Readable, type Writable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { extract, type Header } from 'tar-stream';
import { decompress } from './decompress.ts';
import { RegistryError } from './error.ts';

/** An image's regular files by path, with no leading slash. Nothing is written to disk. */
export type Files = Map<string, Buffer>;

export const MAX_FILES = 10_000;
export const MAX_BYTES = 64 << 20;

const WHITEOUT = '.wh.';
const OPAQUE = '.wh..wh..opq';
const MAX_PATH_LENGTH = 1024;
const MAX_LINK_HOPS = 8;

/** A file's content, or the path that a symbolic link leads to. */
type Tree = Map<string, Buffer | string>;

export function tooLarge(): RegistryError {
  return overLimit(`is larger than ${MAX_BYTES >> 20} MiB`);
}

/** Lays the layers over each other, lowest first. The limits are on all that they hold, hidden or not. */
export async function flatten(layers: AsyncIterable<Buffer>): Promise<Files> {
  const tree: Tree = new Map();
  let room = MAX_BYTES;
  let count = 0;
  async function* counted(tar: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of tar) {
      room -= chunk.length;
      if (room < 0) throw tooLarge();
      yield chunk;
    }
  }

  for await (const layer of layers) {
    const added: Tree = new Map();
    await readTar(counted(decompress(Readable.from([layer]))), async ({ name, type, size, linkname }, read) => {
      if (++count > MAX_FILES) throw overLimit(`holds more than ${MAX_FILES} files`);
      if (size > MAX_BYTES) throw tooLarge();
      const path = normalise(name);
      const { dir, base } = posix.parse(path);
      // Whiteouts hide only what lower layers hold.
      if (base === OPAQUE) removeTree(tree, dir);
      else if (base.startsWith(WHITEOUT)) removeTree(tree, posix.join(dir, base.slice(WHITEOUT.length)));
      else if (type === 'file') added.set(path, await read());
      else if (type === 'symlink') added.set(path, posix.resolve('/', dir, linkname ?? '').slice(1));
      else if (type === 'link') {
        const source = normalise(linkname ?? '');
        added.set(path, added.get(source) ?? tree.get(source) ?? source);
      } else tree.delete(path);
      return false;
    });
    for (const [path, node] of added) tree.set(path, node);
  }
  return followLinks(tree);
}

/** Whether a layer has a regular file that is wanted. It reads no further than the first, and keeps nothing. */
export function hasFile(layer: AsyncIterable<Buffer>, isWanted: (path: string) => boolean): Promise<boolean> {
  return readTar(decompress(layer), async ({ name, type }) => type === 'file' && isWanted(posix.normalize(`/${name}`)));
}

/** Visits each entry until `visit` returns true, and returns whether it did. */
async function readTar(
  tar: AsyncIterable<Buffer>,
  visit: (header: Header, read: () => Promise<Buffer>) => Promise<boolean>,
): Promise<boolean> {
  const entries = extract();
  pipeline(tar, entries as unknown as Writable).catch((error: Error) => entries.destroy(error));
  try {
    for await (const entry of entries) {
      if (await visit(entry.header, () => buffer(entry as AsyncIterable<Buffer>))) return true;
      entry.resume();
    }
    return false;
  } catch (error) {
    if (error instanceof RegistryError) throw error;
    throw new RegistryError('malformed', `a layer cannot be unpacked: ${(error as Error).message}`);
  }
}

/** Links that lead to no file are left out. */
function followLinks(tree: Tree): Files {
  const files: Files = new Map();
  for (const [path, start] of tree) {
    let node: Buffer | string | undefined = start;
    for (let hops = 0; typeof node === 'string' && hops < MAX_LINK_HOPS; hops++) node = tree.get(node);
    if (node instanceof Buffer) files.set(path, node);
  }
  return files;
}

function normalise(name: string): string {
  if (name.length > MAX_PATH_LENGTH) throw new Error(`a path is longer than ${MAX_PATH_LENGTH} characters`);
  const path = posix.normalize(name.replace(/^\/+/, '') || '.').replace(/^\.$|\/$/, '');
  if (path === '..' || path.startsWith('../'))
    throw new Error(`the path ${JSON.stringify(name.slice(0, 200))} leads out of the image`);
  return path === '.' ? '' : path;
}

function removeTree(tree: Tree, root: string): void {
  const prefix = root && `${root}/`;
  for (const path of tree.keys()) if (path === root || path.startsWith(prefix)) tree.delete(path);
}

function overLimit(what: string): RegistryError {
  return new RegistryError(
    'malformed',
    `the image ${what}`,
    'Build the bundle FROM scratch, with only manifests/, metadata/ and tests/',
  );
}
