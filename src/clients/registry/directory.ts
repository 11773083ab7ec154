import { createHash } from 'node:crypto';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { RegistryError } from './error.ts';
import { type Files, MAX_BYTES, MAX_FILES } from './layers.ts';

/** Reads the files directly inside some folders of `root`, as if they were an image, under the same limits. */
export async function readDirectory(
  root: string,
  folders: readonly string[],
): Promise<{ files: Files; digest: string }> {
  const files: Files = new Map();
  const hash = createHash('sha256');
  let size = 0;
  try {
    for (const folder of folders) {
      for (const name of (await readdir(join(root, folder))).sort()) {
        const path = `${folder}/${name}`;
        // An editor's swap and lock files must not change the digest.
        const stats = name.startsWith('.') ? undefined : await stat(join(root, path));
        if (!stats?.isFile()) continue;
        size += stats.size;
        if (size > MAX_BYTES || files.size >= MAX_FILES)
          throw new Error(`it holds more than ${MAX_BYTES >> 20} MiB or ${MAX_FILES} files`);
        const content = await readFile(join(root, path));
        files.set(path, content);
        hash.update(`${path}\0${content.length}\0`).update(content);
      }
    }
  } catch (error) {
    const { code, path, message } = error as NodeJS.ErrnoException;
    throw new RegistryError(
      'malformed',
      `${root} cannot be read as a bundle: ${code === 'ENOENT' ? `${path} does not exist` : message}`,
      'Name the directory that holds manifests/ and metadata/',
    );
  }
  return { files, digest: `sha256:${hash.digest('hex')}` };
}
