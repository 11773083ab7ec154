import { patched, workflowInfo } from '@temporalio/workflow';
import type { Turn } from '../../activities/declared/precedence.ts';
import type { CommonRequest } from '../../operations/request.ts';
import type { Op } from '../shell.ts';

/** Keeps an apply or a delete from writing over a later one. */
export class Precedence {
  readonly #op: Op;
  readonly #isDryRun: boolean;
  #turn: Turn;

  constructor(op: Op, { dryRun }: CommonRequest, cluster: string, content: object) {
    this.#op = op;
    this.#isDryRun = dryRun;
    this.#turn = { cluster, content, timeMs: workflowInfo().startTime.getTime() };
  }

  get turn(): Turn {
    return this.#turn;
  }

  /** A request that is refused declares nothing, so the first check comes after the plan. Later ones come before it. */
  async around<T extends object>(plan: () => Promise<T>): Promise<T> {
    const wasLatest = this.#turn.generation !== undefined;
    if (wasLatest) await this.check();
    const planned = await plan();
    if (!wasLatest && !('refusal' in planned && planned.refusal)) await this.check();
    return planned;
  }

  /** Throws if a later request has superseded this one. */
  async check(): Promise<void> {
    // A history of format 1 lacks this step.
    if (this.#isDryRun || !patched('precedence')) return;
    const { generation } = await this.#op.run('checkPrecedence', 'look for a later request', this.#turn);
    this.#turn = { ...this.#turn, generation };
  }
}
