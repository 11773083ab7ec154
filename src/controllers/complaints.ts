import type { Logger } from 'pino';
import { hasStatus } from '../clients/kube/rest.ts';
import { messageOf } from '../operations/failure.ts';
import { hide } from '../yaml/secrets.ts';

/** Logs a problem that lasts only once. */
export class Complaints {
  readonly #log: Logger;
  readonly #last = new Map<string, string>();

  constructor(log: Logger) {
    this.#log = log;
  }

  /** An admission policy may quote the object that it refuses, so that object's `literals` are hidden. */
  add(subject: string, error: unknown, literals: readonly string[] = []): void {
    const message = messageOf(error);
    if (this.#last.get(subject) !== message) this.#log.warn(`${subject}: ${hide(message, literals)}`);
    this.#last.set(subject, message);
  }

  /** Passes on what `work` throws. A conflict or a missing object only means that a cache was behind. */
  async about<T>(subject: string, work: () => Promise<T>, literals?: () => readonly string[]): Promise<T> {
    try {
      const result = await work();
      this.#last.delete(subject);
      return result;
    } catch (error) {
      if (!hasStatus(error, 404, 409)) this.add(subject, error, literals?.());
      throw error;
    }
  }
}
