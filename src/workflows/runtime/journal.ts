import type { Outcome } from '../../operations/protocol.ts';
import type { OperationRecord } from '../../operations/record.ts';

/**
 * The results of an operation's steps. A new run of the workflow starts at the top of its function, and takes from
 * here what the earlier runs have done: the second call of a step gets that step's second result.
 */
export class Journal {
  readonly #record: OperationRecord;
  readonly #calls = new Map<string, number>();

  constructor(record: OperationRecord) {
    this.#record = record;
  }

  /** Counts a call, and returns its result if an earlier run has made it. */
  replay(key: string): unknown {
    const index = this.#calls.get(key) ?? 0;
    this.#calls.set(key, index + 1);
    return this.#record.results[key]?.[index];
  }

  begin(key: string): void {
    this.#record.results[key] ??= [];
  }

  finish(key: string, result: unknown): void {
    this.#record.results[key] = [...(this.#record.results[key] ?? []), lasting(result)];
  }

  /** For a plan that is made again. */
  clear(): void {
    this.#record.results = {};
    this.#calls.clear();
  }
}

export function lasting(result: unknown): object {
  const { outcome: _, hint: __, ...rest } = result as Outcome;
  return rest;
}
