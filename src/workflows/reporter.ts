import { defineSearchAttributeKey } from '@temporalio/common';
import { setCurrentDetails, upsertMemo, upsertSearchAttributes } from '@temporalio/workflow';
import type { Action, FinishedStep, Memo, Progress, PendingControl } from '../operations/progress.ts';
import { SEARCH_ATTRIBUTES } from '../operations/protocol.ts';
import { detailsOf } from './details.ts';

const KEPT = 50;

/** Publishes progress in the memo, in search attributes and in the UI's current details. */
export class Reporter {
  #steps: readonly FinishedStep[] = [];
  #unpublished: Partial<Memo> = {};
  #published: Partial<Memo> = {};
  #indexed = '';

  /** Adds to the memo with the next `show`, which saves a history event. */
  note(parts: Pick<Memo, 'plan' | 'result' | 'steps'>): void {
    this.#unpublished = { ...this.#unpublished, ...parts };
  }

  finishStep(summary: string, outcome: string): void {
    const number = (this.#steps.at(-1)?.number ?? 0) + 1;
    this.#steps = [...this.#steps, { number, summary, outcome }].slice(-KEPT);
    this.note({ steps: this.#steps });
  }

  showWish(wish: PendingControl | undefined, action: Action): void {
    const actions = [...(this.#published.actions ?? []), action].slice(-KEPT);
    upsertMemo({ wish: wish ?? null, actions });
    this.#describe({ wish, actions });
  }

  show(progress: Omit<Progress, 'updateTime'>): void {
    const parts = { ...this.#unpublished, progress: { ...progress, updateTime: new Date().toISOString() } };
    upsertMemo(parts);
    this.#describe(parts);
    this.#unpublished = {};

    const indexed = `${progress.state}/${progress.blocker?.reason ?? ''}`;
    if (indexed === this.#indexed) return;
    this.#indexed = indexed;
    upsertSearchAttributes([
      { key: defineSearchAttributeKey(SEARCH_ATTRIBUTES.state, 'KEYWORD'), value: progress.state },
      { key: defineSearchAttributeKey(SEARCH_ATTRIBUTES.blocker, 'KEYWORD'), value: progress.blocker?.reason ?? null },
    ]);
  }

  #describe(parts: Partial<Memo>): void {
    this.#published = { ...this.#published, ...parts };
    setCurrentDetails(detailsOf(this.#published));
  }
}
