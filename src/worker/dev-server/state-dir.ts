// The files of a state directory, which belong to one user alone.
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  statfsSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { messageOf, PawlError } from '../../operations/failure.ts';
import { fullDisk, tellsOfFullDisk } from '../../operations/full-disk.ts';
import { isLocked } from '../file-lock.ts';

/** The user may have named a directory that holds other things too. */
const OWN_NAMES = /^(temporal\.(db|json|log|pid|version)([.-].+)?|(start|users)\.lock|key|commands|running)$/;
/** A new database takes 0.7 MB, and a transaction needs room for its journal. */
const MIN_FREE_BYTES = 2 ** 20;

export class StateDir {
  readonly #directory: string;

  /** Creates the directory if it is missing, and closes pawl's files in it to other users. */
  constructor(directory: string) {
    this.#directory = directory;
    try {
      mkdirSync(directory, { recursive: true, mode: 0o700 });
      const { uid } = statSync(directory);
      if (uid !== 0) expectOwn(directory, uid);
      for (const name of readdirSync(directory)) if (OWN_NAMES.test(name)) makePrivate(this.path(name));
      isLocked(this.path('start.lock'));
    } catch (error) {
      if (tellsOfFullDisk(messageOf(error))) throw fullDisk(directory);
      throw new PawlError('INVALID_REQUEST', `cannot use the state directory ${directory}: ${messageOf(error)}`, {
        nextStep: 'Set PAWL_STATE_DIR to a directory of your own that you can write',
      });
    }
  }

  path(name = ''): string {
    return join(this.#directory, name);
  }

  /** The same for every spelling of the directory. */
  realPath(name: string): string {
    return join(realpathSync(this.#directory), name);
  }

  /** Empty if the file is missing. */
  read(name: string): string {
    try {
      return readFileSync(this.path(name), 'utf8');
    } catch {
      return '';
    }
  }

  /** A reader finds the old text or the new, whenever the writer is killed. */
  write(name: string, text: string): void {
    writeFileSync(this.path(`${name}.new`), text, { mode: 0o600 });
    renameSync(this.path(`${name}.new`), this.path(name));
  }

  isFull(): boolean {
    const { bavail, bfree, blocks, bsize } = statfsSync(this.#directory);
    // Some file systems report no size at all.
    return blocks > 0 && (process.geteuid?.() === 0 ? bfree : bavail) * bsize < MIN_FREE_BYTES;
  }
}

/** It must not open the file, since closing any descriptor of a lock file drops this process's lock. */
function makePrivate(path: string): void {
  try {
    const stats = lstatSync(path);
    expectOwn(path, stats.uid);
    if (stats.mode & 0o077) chmodSync(path, (stats.isSymbolicLink() ? statSync(path) : stats).mode & 0o700);
    if (stats.isDirectory()) for (const name of readdirSync(path)) makePrivate(join(path, name));
  } catch (error) {
    // Other commands remove their files meanwhile.
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
  }
}

function expectOwn(path: string, uid: number): void {
  if (uid !== process.geteuid?.()) throw new Error(`${path} belongs to another user (uid ${uid})`);
}
