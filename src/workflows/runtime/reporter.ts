import { defineSearchAttributeKey } from '@temporalio/common';
import { setCurrentDetails, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { Action, Memo, PendingControl, Progress } from '../../operations/progress.ts';
import { SEARCH_ATTRIBUTES } from '../../operations/protocol.ts';
import type { Calendar } from '../../windows/calendar.ts';
import { detailsOf } from './details.ts';

const KEPT = 50;

/** Publishes progress in the memo, in search attributes and in the UI's current details. */
export class Reporter {
  /** The windows and freezes that the operation keeps to, once it knows them. */
  calendar: Calendar | undefined;
  /** A run that continues another starts with that one's memo. */
  #memo: Partial<Memo> = workflowInfo().memo ?? {};
  #unpublished: Partial<Memo> = {};
  #indexed = '';

  /** All that has been published or noted. */
  get memo(): Partial<Memo> {
    return { ...this.#memo, ...this.#unpublished };
  }

  /** Adds to the memo with the next `show`, which saves a history event. A part that has not changed is not stored again. */
  note(parts: Pick<Memo, 'plan' | 'outline' | 'result' | 'steps'>): void {
    const memo: Record<string, unknown> = this.memo;
    const changed = Object.entries(parts).filter(
      ([key, part]) => part && JSON.stringify(part) !== JSON.stringify(memo[key]),
    );
    this.#unpublished = { ...this.#unpublished, ...Object.fromEntries(changed) };
  }

  finishStep(summary: string, outcome: string): void {
    const { steps = [] } = this.memo;
    this.note({ steps: [...steps, { number: (steps.at(-1)?.number ?? 0) + 1, summary, outcome }].slice(-KEPT) });
  }

  showAction(action: Action, pending: PendingControl | undefined): void {
    const actions = [...(this.#memo.actions ?? []), action].slice(-KEPT);
    upsertMemo({ wish: pending ?? null, actions });
    this.#describe({ wish: pending, actions });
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
    this.#memo = { ...this.#memo, ...parts };
    setCurrentDetails(detailsOf(this.#memo, this.calendar));
  }
}
