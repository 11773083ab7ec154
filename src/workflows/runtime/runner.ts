import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  defineQuery,
  scheduleActivity,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { Blocker } from '../../operations/blocker.ts';
import { type Failure, isFailureType, messageOf, PawlError } from '../../operations/failure.ts';
import { asSummary } from '../../operations/markdown.ts';
import {
  type BlockerReport,
  GATE_QUERY,
  type Gate,
  NOT_ADMITTED,
  type OperationInput,
  type Outcome,
  type StepCall,
  type StepReturn,
  type StopReason,
} from '../../operations/protocol.ts';
import type { OperationRecord } from '../../operations/record.ts';
import type { CommonRequest } from '../../operations/request.ts';
import type { Calendar } from '../../windows/calendar.ts';
import type { Controls } from './controls.ts';
import { FinalFailure, Stopped } from './errors.ts';
import type { Reporter } from './reporter.ts';
import type { StepName } from './step-name.ts';

const ACTIVITY_OPTIONS: ActivityOptions = {
  // Steps end themselves; only a missed heartbeat means that the worker is gone.
  startToCloseTimeout: '365 days',
  heartbeatTimeout: '5s',
  // Without the cap, recovery gets slower with every crash.
  retry: { initialInterval: '200ms', maximumInterval: '1s' },
};

/** A step whose waiting has added so many events is ended, and a new run of the workflow starts it again. */
const MAX_EVENTS_OF_STEP = 1000;

export interface RunOptions {
  /** By default the step counts against the operation's timeout. This is a limit of its own, or none. */
  readonly limit?: number | 'none';
  readonly calendar?: Calendar;
  readonly blockedState?: 'WAITING' | 'QUEUED';
  readonly isResumed?: boolean;
}

/** A step has ended early, and can run again once the operation has held. */
export class Interrupted extends Error {
  readonly reason: StopReason;
  readonly summary: string;

  constructor(reason: StopReason, summary: string) {
    super(`${reason} at "${summary}"`);
    this.reason = reason;
    this.summary = summary;
  }
}

/** Runs an operation's activities one at a time, and keeps count of its active time. */
export class Runner {
  readonly #input: OperationInput<CommonRequest>;
  readonly #record: OperationRecord;
  readonly #controls: Controls;
  readonly #reporter: Reporter;
  #count = 0;
  #current?: { step: number; summary: string; blockedState: 'WAITING' | 'QUEUED'; firstEvent: number };

  constructor(input: OperationInput<CommonRequest>, record: OperationRecord, controls: Controls, reporter: Reporter) {
    this.#input = input;
    this.#record = record;
    this.#controls = controls;
    this.#reporter = reporter;
    setHandler(defineQuery<Gate, [number]>(GATE_QUERY), (step) => this.#gateOf(step), {
      description: "For pawl's workers: whether a step may go on",
    });
  }

  /** Throws Interrupted if the step should run again, and a PawlError if the operation should end. */
  async run<Args, Result>(
    name: StepName<Args, Result>,
    summary: string,
    args: Args,
    options: RunOptions = {},
  ): Promise<Result> {
    const record = this.#record;
    const budgetMs = options.limit === undefined ? record.budgetMs : undefined;
    if (options.limit === undefined && !options.isResumed) this.expectTime(summary);
    const returned = await this.#schedule<Result>(name, summary, args, {
      ...options,
      budgetMs: typeof options.limit === 'number' ? options.limit : budgetMs,
    });
    if (budgetMs !== undefined) record.budgetMs = budgetMs - returned.spentMs;

    if ('stopped' in returned) {
      const { stopped, blocker } = returned;
      if (stopped === 'cancelled' || stopped === 'abandoned') throw this.#controls.cancellation(blocker);
      if (stopped !== 'timed-out') throw new Interrupted(stopped, summary);
      throw this.#timeout(blocker ? `at "${summary}": ${blocker.message}` : `before "${summary}"`, blocker);
    }
    record.cluster ??= returned.cluster;
    const { outcome } = returned.done as Outcome;
    if (outcome !== undefined) this.#reporter.finishStep(summary, outcome);
    return returned.done;
  }

  /** Throws if the timeout has passed. */
  expectTime(summary: string): void {
    if ((this.#record.budgetMs ?? Infinity) <= 0) throw this.#timeout(`before "${summary}"`);
  }

  /** Shows what the present step says that it waits for. */
  report(report: BlockerReport | undefined): void {
    const current = this.#current;
    if (!current || report?.step !== current.step || (this.#input.signed && !report.signed)) return;
    this.#reporter.show({ state: current.blockedState, step: current.summary, blocker: report.blocker });
  }

  #gateOf(step: number): Gate {
    // A step that the workflow has moved past may still be running on a worker that was frozen.
    if (step !== this.#current?.step) return 'superseded';
    const { gate } = this.#controls;
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    const isLong = continueAsNewSuggested && historyLength - this.#current.firstEvent > MAX_EVENTS_OF_STEP;
    return gate === 'open' && isLong ? 'history-full' : gate;
  }

  #timeout(where: string, blocker?: Blocker): Stopped {
    return new Stopped('TIMED_OUT', `the timeout of ${this.#input.request.timeout} passed ${where}`, blocker);
  }

  async #schedule<Result>(
    name: string,
    summary: string,
    args: unknown,
    options: RunOptions & { budgetMs?: number },
  ): Promise<StepReturn<Result>> {
    const { budgetMs, calendar, isResumed, blockedState = 'WAITING' } = options;
    const { operation, request, signed } = this.#input;
    const { cluster, lock, hasPlanned } = this.#record;
    const { runId, historyLength } = workflowInfo();
    const step = ++this.#count;
    const call: StepCall = {
      operation,
      step,
      cluster,
      lock,
      budgetMs,
      failFast: !hasPlanned,
      given: fieldsSetIn(request),
      calendar,
      isResumed,
      signed: { name, runId },
    };
    this.#current = { step, summary, blockedState, firstEvent: historyLength };
    this.#reporter.show({ state: 'RUNNING', step: summary });
    let returned: StepReturn<Result> | undefined;
    try {
      returned = await scheduleActivity(name, [call, args], { ...ACTIVITY_OPTIONS, summary: asSummary(summary) });
    } catch (error) {
      throw error instanceof ActivityFailure ? this.#failureIn(error, summary) : error;
    } finally {
      this.#current = undefined;
    }
    // A run that is older than the key has no signatures, and its steps check that for themselves.
    if (returned && (returned.signed === true || !signed)) return returned;
    // Every step starts by looking, so running it again repeats nothing.
    this.#reporter.finishStep(summary, "its result lacks a pawl worker's signature, so the step runs again");
    return this.#schedule(name, summary, args, options);
  }

  #failureIn(error: ActivityFailure, summary: string): PawlError {
    const cause = error.cause instanceof ApplicationFailure ? error.cause : undefined;
    const [failure, proof] = (cause?.details ?? []) as [Failure?, { signed?: true }?];
    if (failure && cause?.type === NOT_ADMITTED) return new FinalFailure({ ...failure, type: 'FORBIDDEN' });
    if (failure && isFailureType(failure.type) && (proof?.signed || !this.#input.signed))
      return new PawlError(failure.type, failure.message, failure);
    // What the workflow knows of the cluster cannot be relied on, so nothing is undone.
    return new FinalFailure({
      type: 'INTERNAL',
      message: `"${summary}" was failed in Temporal, and not by a pawl worker with this key: ${messageOf(cause ?? error).slice(0, 200)}`,
      nextStep: 'That step may have been carried out. See the history for who failed it, and check the cluster',
    });
  }
}

function fieldsSetIn(request: object): string[] {
  return Object.entries(request).flatMap(([name, value]: [string, unknown]) => {
    if (Array.isArray(value)) return value.length > 0 ? [name] : [];
    return typeof value === 'object' && value !== null ? fieldsSetIn(value) : value ? [name] : [];
  });
}
