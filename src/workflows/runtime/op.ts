import { durationMs } from '../../operations/duration.ts';
import { type Failure, PawlError } from '../../operations/failure.ts';
import type { OperationContext } from '../../operations/progress.ts';
import { approvalName, ROLLBACK, resultKey } from '../../operations/record.ts';
import type { CommonRequest } from '../../operations/request.ts';
import { FinalFailure, Stopped } from './errors.ts';
import type { Checkpoint, Holds, Parts } from './holds.ts';
import { type Journal, lasting } from './journal.ts';
import type { RunOptions } from './runner.ts';
import type { StepName } from './step-name.ts';

/** A short timeout is often what made the operation fail. */
const MIN_UNDO_MS = 120_000;

/** What all scopes of one run share. */
export interface Runtime extends Parts {
  readonly holds: Holds;
  readonly journal: Journal;
  /** Adds the kind's advice to a failure. */
  explain(error: PawlError): Failure;
  /** What an earlier run has met, and the next step that is not in the journal must therefore throw. */
  inherited?: PawlError;
  /** The step that was begun last, until it has finished. */
  underWay?: { readonly key: string; readonly args: unknown };
}

type StepOptions = Pick<RunOptions, 'limit'>;
type Recorded<Result> = Omit<Result, 'outcome' | 'hint'>;

/** What `revalidate` and a kind's advice may do: read, and ask what has been done. */
export type Inspection<Request extends CommonRequest = CommonRequest> = Pick<
  Op<Request>,
  'request' | 'operation' | 'createTimeMs' | 'hasWritten' | 'check' | 'latest' | 'results' | 'hasBegun' | 'underWay'
> & { within(scope: string): Inspection<Request> };

/**
 * An operation, as its workflow sees it. Before each step it holds for as long as it must: while it is paused, for
 * an approval, for its window and for the lock. A step that is interrupted runs again afterwards.
 */
export class Op<Request extends CommonRequest = CommonRequest> {
  readonly #runtime: Runtime;
  readonly #scope?: string;
  /** False while the holds themselves are running its steps. */
  readonly #mayHold: boolean;

  constructor(runtime: Runtime, { scope, mayHold = true }: { scope?: string; mayHold?: boolean } = {}) {
    this.#runtime = runtime;
    this.#scope = scope;
    this.#mayHold = mayHold;
  }

  get request(): Request {
    return this.#runtime.input.request as Request;
  }

  get operation(): OperationContext {
    return this.#runtime.input.operation;
  }

  get createTimeMs(): number {
    return this.#runtime.record.createTimeMs;
  }

  get hasWritten(): boolean {
    return this.#runtime.record.hasWritten === true;
  }

  /** For a plan that is made again: the basis of the one before it. */
  get lastBasis(): string | undefined {
    return this.#runtime.record.basis;
  }

  /** Runs a step that writes, once. */
  step<Args, Result>(name: StepName<Args, Result>, summary: string, args: NoInfer<Args>): Promise<Recorded<Result>> {
    return this.#once(name, () => this.#untilDone(name, summary, args, { writes: true }));
  }

  /** Runs a step that only reads, once for each plan. */
  read<Args, Result>(
    name: StepName<Args, Result>,
    summary: string,
    args: NoInfer<Args>,
    options?: StepOptions,
  ): Promise<Recorded<Result>> {
    return this.#once(name, () => this.#untilDone(name, summary, args, { ...options, writes: false }));
  }

  /** Runs a step whose answer is good only just now, every time. `latest` has its last result. */
  async check<Args, Result>(name: StepName<Args, Result>, summary: string, args: NoInfer<Args>): Promise<Result> {
    const result = await this.#untilDone(name, summary, args, { writes: false });
    this.#runtime.record.latest[name] = lasting(result);
    return result;
  }

  /**
   * For a loop that works out from `results` what is left, and whose arguments must not outlast a hold. It runs a
   * step that writes, or returns undefined if the operation has had to hold first.
   */
  async attempt<Args, Result>(
    name: StepName<Args, Result>,
    summary: string,
    args: NoInfer<Args>,
  ): Promise<Result | undefined> {
    const { holds } = this.#runtime;
    const { count } = holds;
    await this.#clear(summary);
    const result = holds.count === count ? await this.#run(name, summary, args, { writes: true }) : undefined;
    this.#runtime.underWay = undefined;
    if (result) this.#finish(name, result);
    return result;
  }

  /** Holds until someone approves. The digest that they approve ends with `label`. */
  async approval(label: string, message: string, reason: Checkpoint['reason'] = 'Canary'): Promise<void> {
    // An approval that comes late must not count for the same point of another scope.
    const checkpoint = { label: this.#key(label).replace(/\W+/g, '-'), message, reason };
    await this.#once(approvalName(label), () => this.#clear('wait for approval', checkpoint).then(() => ({})));
  }

  /** Runs `take` before the steps of `work`, and `giveBack` after them and before every hold. */
  borrowing<Args, T>(
    loan: {
      take: readonly [StepName<Args, unknown>, string];
      giveBack: readonly [StepName<Args, unknown>, string];
      args: Args;
    },
    work: () => Promise<T>,
  ): Promise<T> {
    const { lock, runner, holds } = this.#runtime;
    const take = () => runner.run(...loan.take, loan.args, { calendar: holds.calendar });
    return lock.borrow({ take, giveBack: () => runner.run(...loan.giveBack, loan.args, { limit: 'none' }) }, work);
  }

  /** Lets an operation that waits for the lock have it before the next step. */
  giveWay(): void {
    this.#runtime.holds.givesWay = true;
  }

  /** From here on the operation waits for no window and no approval, as it has left something half done. */
  mustFinish(): void {
    this.#runtime.holds.mustFinish = true;
  }

  /** Steps in a scope have results of their own, and their summaries begin with it. A second roll needs one. */
  within(scope: string): Op<Request> {
    return new Op(this.#runtime, { scope: resultKey(scope, this.#scope), mayHold: this.#mayHold });
  }

  /**
   * For a `catch`: runs `rollback`, which says what it has undone, and returns the error to throw. Nothing is undone
   * after a cancel, after a bug, or if a later operation has taken over.
   */
  async undo(error: unknown, rollback: (op: Op<Request>) => Promise<string>): Promise<unknown> {
    if (!(error instanceof PawlError) || error instanceof FinalFailure) return error;
    if (error.failure.type === 'CANCELLED' || error.failure.type === 'SUPERSEDED') return error;
    const failure = (this.#runtime.record.undoing ??= this.#giveUp(error));
    this.mustFinish();
    try {
      return new FinalFailure({
        ...failure,
        nextStep: `${await rollback(this.within(ROLLBACK))}. ${failure.nextStep}`,
      });
    } catch (second) {
      if (!(second instanceof PawlError) || second instanceof FinalFailure) return second;
      const { message, nextStep } = this.#runtime.explain(second);
      return new FinalFailure({ ...failure, nextStep: `The rollback did not finish either: ${message}. ${nextStep}` });
    }
  }

  /** The results of the step's finished calls in this scope. */
  results<Result>(name: StepName<never, Result>): readonly Recorded<Result>[] {
    return (this.#runtime.record.results[this.#key(name)] ?? []) as Recorded<Result>[];
  }

  latest<Result>(name: StepName<never, Result>): Recorded<Result> | undefined {
    return this.#runtime.record.latest[name] as Recorded<Result> | undefined;
  }

  hasBegun(name: StepName<never, unknown>): boolean {
    return this.#key(name) in this.#runtime.record.results;
  }

  /** The step's arguments, if it is the one that was begun last and has not finished. */
  underWay<Args>(name: StepName<Args, unknown>): Args | undefined {
    const { underWay } = this.#runtime;
    return underWay?.key === this.#key(name) ? (underWay.args as Args) : undefined;
  }

  #key(name: string): string {
    return resultKey(name, this.#scope);
  }

  #titled(summary: string): string {
    return this.#scope === undefined ? summary : `${this.#scope}: ${summary}`;
  }

  async #once<Result>(name: string, run: () => Promise<Result>): Promise<Result> {
    const earlier = this.#runtime.journal.replay(this.#key(name));
    if (earlier !== undefined) return earlier as Result;
    const result = await run();
    this.#finish(name, result);
    return result;
  }

  #finish(name: string, result: unknown): void {
    const { journal, holds } = this.#runtime;
    journal.finish(this.#key(name), result);
    holds.hasAdvanced ||= this.hasWritten;
  }

  async #clear(summary: string, checkpoint?: Checkpoint): Promise<void> {
    if (!this.#mayHold) return;
    const { inherited, holds } = this.#runtime;
    this.#runtime.inherited = undefined;
    if (inherited) throw inherited;
    await holds.clear(this.#titled(summary), checkpoint);
  }

  async #untilDone<Args, Result>(
    name: StepName<Args, Result>,
    summary: string,
    args: Args,
    options: StepOptions & { writes: boolean },
  ): Promise<Result> {
    for (;;) {
      await this.#clear(summary);
      const result = await this.#run(name, summary, args, options);
      if (result !== undefined) return result;
    }
  }

  /** Undefined if the step was interrupted. */
  async #run<Args, Result>(
    name: StepName<Args, Result>,
    summary: string,
    args: Args,
    { writes, limit }: StepOptions & { writes: boolean },
  ): Promise<Result | undefined> {
    const runtime = this.#runtime;
    const { record, runner, holds, journal } = runtime;
    if (writes) {
      runner.expectTime(this.#titled(summary));
      record.hasWritten = true;
      journal.begin(this.#key(name));
      runtime.underWay = { key: this.#key(name), args };
    }
    try {
      const result = await runner.run(name, this.#titled(summary), args, { limit, calendar: holds.calendar });
      if (writes) runtime.underWay = undefined;
      return result;
    } catch (error) {
      if (!this.#mayHold) throw error;
      await holds.recover(error);
      return undefined;
    }
  }

  #giveUp(error: PawlError): Failure {
    const { record, reporter } = this.#runtime;
    reporter.finishStep('give up', error.message);
    if (record.budgetMs !== undefined) record.budgetMs = Math.max(durationMs(this.request.timeout), MIN_UNDO_MS);
    const failure = this.#runtime.explain(error);
    return error instanceof Stopped ? { ...failure, nextStep: 'Remove the cause, or allow a longer timeout' } : failure;
  }
}
