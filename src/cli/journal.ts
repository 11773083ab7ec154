import { createHash, randomUUID } from 'node:crypto';
import { linkSync, mkdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf } from '../operations/failure.ts';
import { fullDisk, tellsOfFullDisk } from '../operations/full-disk.ts';

/**
 * Remembers which operation a command started, from before the start until its end has been reported. Temporal
 * alone cannot tell this: a command killed just after its roll finished would, run again, roll a second time.
 */
export class JournalEntry {
  readonly #directory: string;
  readonly #path: string;

  /** `command` must hold everything that makes two commands the same. */
  constructor(stateDir: string, command: unknown) {
    this.#directory = join(stateDir, 'commands');
    this.#path = join(this.#directory, createHash('sha256').update(JSON.stringify(command)).digest('hex').slice(0, 32));
  }

  read(): { id: string; idleMs: number } | undefined {
    const stats = statSync(this.#path, { throwIfNoEntry: false });
    const id = stats && readFileSync(this.#path, 'utf8').trim();
    return stats && id ? { id, idleMs: Date.now() - stats.mtimeMs } : undefined;
  }

  /** Records `id`, unless a command that started at the same moment was first. Returns the one recorded. */
  record(id: string): string {
    const draft = `${this.#path}.${randomUUID()}`;
    try {
      mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
      writeFileSync(draft, id, { flush: true, mode: 0o600 });
      linkSync(draft, this.#path);
      return id;
    } catch (error) {
      const first = this.read();
      if (first) return first.id;
      throw tellsOfFullDisk(messageOf(error)) ? fullDisk(dirname(this.#directory)) : error;
    } finally {
      rmSync(draft, { force: true });
    }
  }

  /** Marks the command as active for as long as this process lives. */
  keepFresh(): void {
    const touch = () => {
      try {
        utimesSync(this.#path, new Date(), new Date());
      } catch {
        // Another command has reported the end.
      }
    };
    touch();
    setInterval(touch, 30_000).unref();
  }

  /** Unless a later command has recorded another operation meanwhile. */
  forget(id: string): void {
    if (this.read()?.id === id) rmSync(this.#path, { force: true });
  }
}
