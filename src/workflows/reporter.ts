import { defineSearchAttributeKey } from '@temporalio/common';
import { upsertMemo, upsertSearchAttributes } from '@temporalio/workflow';
import type { FinishedStep, Memo, Progress, Wish } from '../operation/progress.ts';
import { SEARCH_ATTRIBUTES } from '../operation/protocol.ts';

const KEPT_STEPS = 50;

/** Publishes progress in the memo and in search attributes. */
export class Reporter {
  #steps: readonly FinishedStep[] = [];
  #unpublished: Partial<Memo> = {};
  #indexed = '';

  /** Adds to the memo with the next `show`, which saves a history event. */
  note(parts: Pick<Memo, 'plan' | 'result' | 'steps'>): void {
    this.#unpublished = { ...this.#unpublished, ...parts };
  }

  finishStep(summary: string, outcome: string): void {
    const number = (this.#steps.at(-1)?.number ?? 0) + 1;
    this.#steps = [...this.#steps, { number, summary, outcome }].slice(-KEPT_STEPS);
    this.note({ steps: this.#steps });
  }

  showWish(wish: Wish | undefined): void {
    upsertMemo({ wish: wish ?? null });
  }

  show(progress: Omit<Progress, 'updateTime'>): void {
    upsertMemo({ ...this.#unpublished, progress: { ...progress, updateTime: new Date().toISOString() } });
    this.#unpublished = {};

    const indexed = `${progress.state}/${progress.blocker?.reason ?? ''}`;
    if (indexed === this.#indexed) return;
    this.#indexed = indexed;
    upsertSearchAttributes([
      { key: defineSearchAttributeKey(SEARCH_ATTRIBUTES.state, 'KEYWORD'), value: progress.state },
      { key: defineSearchAttributeKey(SEARCH_ATTRIBUTES.blocker, 'KEYWORD'), value: progress.blocker?.reason ?? null },
    ]);
  }
}
