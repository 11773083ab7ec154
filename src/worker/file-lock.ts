// Node has no flock. SQLite takes the system's file locks, which end with the process, even after kill -9.
import { DatabaseSync } from 'node:sqlite';
import { setTimeout as sleep } from 'node:timers/promises';

export type Unlock = () => void;
type Mode = 'shared' | 'exclusive';

const SQLITE_BUSY = 5;

export function tryLock(path: string, mode: Mode): Unlock | undefined {
  const database = new DatabaseSync(path);
  try {
    database.exec(
      mode === 'exclusive'
        ? 'PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE'
        : 'BEGIN; SELECT count(*) FROM sqlite_schema',
    );
    return () => {
      if (database.isOpen) database.close();
    };
  } catch (error) {
    database.close();
    if (error instanceof Error && 'errcode' in error && error.errcode === SQLITE_BUSY) return undefined;
    throw error;
  }
}

/** Undefined if the lock is still taken after `timeoutMs`. */
export async function lock(path: string, mode: Mode, timeoutMs: number): Promise<Unlock | undefined> {
  for (const deadlineMs = performance.now() + timeoutMs; ; await sleep(20 + Math.random() * 30)) {
    const unlock = tryLock(path, mode);
    if (unlock || performance.now() > deadlineMs) return unlock;
  }
}

export function isLocked(path: string): boolean {
  const unlock = tryLock(path, 'exclusive');
  unlock?.();
  return unlock === undefined;
}
