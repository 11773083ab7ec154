import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  defineQuery,
  defineSignal,
  patched,
  scheduleActivity,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { StepArgs, StepName, StepResult } from '../activities/index.ts';
import type { Blocker } from '../operations/blocker.ts';
import { durationMs } from '../operations/duration.ts';
import { type Failure, messageOf, PawlError } from '../operations/failure.ts';
import { asText } from '../operations/markdown.ts';
import type { OperationContext } from '../operations/progress.ts';
import {
  type BlockerReport,
  GATE_QUERY,
  type Gate,
  NOT_ADMITTED,
  type OperationInput,
  type Outcome,
  SIGNALS,
  type StepCall,
  type StepReturn,
  type StopReason,
  type Terms,
} from '../operations/protocol.ts';
import type { CommonRequest } from '../operations/request.ts';
import type { Calendar } from '../windows/calendar.ts';
import type { Controls } from './controls.ts';
import type { Reporter } from './reporter.ts';

const ACTIVITY_OPTIONS: ActivityOptions = {
  // Steps end themselves; only a missed heartbeat means that the worker is gone.
  startToCloseTimeout: '365 days',
  heartbeatTimeout: '5s',
  // Without the cap, recovery gets slower with every crash.
  retry: { initialInterval: '200ms', maximumInterval: '1s' },
};

/** These write only while the window is open. Others disturb nothing, or must finish what one of these began. */
const DISRUPTIVE: readonly StepName[] = [
  'approveInstallPlan',
  'deleteSubscription',
  'deleteCRDs',
  'deleteCSVs',
  'pauseOperator',
  'restartBroker',
  'writeObjects',
  'reconfigure',
  'raiseMetadataVersion',
  'stopNodes',
  'deleteObjects',
];

/** Unwinds an operation's steps to the shell, which holds, queues again or gives up. */
export class Interruption extends Error {
  readonly reason: StopReason;
  readonly summary: string;
  readonly blocker?: Blocker;

  constructor(reason: StopReason, summary: string, blocker?: Blocker) {
    super(`${reason} at "${summary}"`);
    this.reason = reason;
    this.summary = summary;
    this.blocker = blocker;
  }
}

/** Ends the operation with no rollback and no advice, as what the workflow knows of the cluster cannot be relied on. */
export class Untrusted extends PawlError {}

/** Runs an operation's activities one at a time, and keeps count of its active time. */
export class Steps {
  lock: string | undefined;
  failFast = true;
  calendar: Calendar | undefined;
  /** The operation has left something half done that must not wait for the next window. */
  mustFinish = false;
  /** Why the operation wants approval before it goes on. */
  checkpoint: string | undefined;
  readonly #operation: OperationContext;
  /** Absent for a run that is older than the key, and for one that no worker will run. */
  readonly #terms?: Terms;
  readonly #given: readonly string[];
  readonly #controls: Controls;
  readonly #reporter: Reporter;
  #budgetMs: number | undefined;
  #cluster: string | undefined;
  #count = 0;
  #current?: { readonly step: number; readonly summary: string; readonly blockedState: 'WAITING' | 'QUEUED' };

  constructor({ operation, request, signed }: OperationInput<CommonRequest>, controls: Controls, reporter: Reporter) {
    const timeoutMs = durationMs(request.timeout);
    this.#given = fieldsSetIn(request);
    this.#operation = operation;
    this.#terms = signed;
    this.#budgetMs = timeoutMs > 0 ? timeoutMs : undefined;
    this.#controls = controls;
    this.#reporter = reporter;

    // A step that the workflow has moved past may still be running on a worker that was frozen.
    setHandler(defineQuery<Gate, [number]>(GATE_QUERY), (step) =>
      step === this.#current?.step ? controls.gate : 'superseded',
    );
    setHandler(defineSignal<[BlockerReport | undefined]>(SIGNALS.blocker), (report) => {
      const current = this.#current;
      if (!report || !current || report.step !== current.step || (signed && !report.signed)) return;
      reporter.show({ state: current.blockedState, step: current.summary, blocker: report.blocker });
    });
  }

  /** Runs a step, unless the operation is paused, cancelled or out of time. */
  async run<Name extends StepName>(
    name: Name,
    summary: string,
    args: StepArgs<Name>,
    { timed = true } = {},
  ): Promise<StepResult<Name>> {
    this.passGate(summary);
    const budgetMs = timed ? this.#budgetMs : undefined;
    if (budgetMs !== undefined && budgetMs <= 0) throw new Interruption('timed-out', summary);
    const returned = await this.#schedule(name, summary, args, { budgetMs, blockedState: 'WAITING' });
    if (budgetMs !== undefined) this.#budgetMs = budgetMs - returned.spentMs;
    return this.#unwrap(returned, summary);
  }

  /** Runs a step that a pause, a cancel or the timeout must not keep from running. */
  async runRegardless<Name extends StepName>(
    name: Name,
    summary: string,
    args: StepArgs<Name>,
  ): Promise<StepResult<Name>> {
    return this.#unwrap(await this.#schedule(name, summary, args, { blockedState: 'WAITING' }), summary);
  }

  /** Unwinds to the shell, which hands everything back and holds until someone approves. */
  stopForApproval(why: string): never {
    this.checkpoint = why;
    throw new Interruption('unapproved', 'wait for approval');
  }

  /** Gives what follows this much active time, unless the operation has no limit. */
  allow(ms: number): void {
    if (this.#budgetMs !== undefined) this.#budgetMs = ms;
  }

  /** Queues for a lock, which is not active time. Returns whether someone else had it meanwhile. */
  async acquire(lock: string): Promise<boolean> {
    const summary = 'take the lock';
    this.passGate(summary);
    const returned = await this.#schedule('acquireLock', summary, { lock }, { blockedState: 'QUEUED' });
    const { waited } = this.#unwrap(returned, summary);
    this.lock = lock;
    return waited;
  }

  /** Never fails: a lock that could not be released lapses by itself. */
  async release(lock: string): Promise<void> {
    this.lock = undefined;
    const options = { budgetMs: 10_000, blockedState: 'WAITING' } as const;
    await this.#schedule('releaseLock', 'release the lock', { lock }, options).catch(() => undefined);
  }

  /** Throws if the operation is paused or cancelled. */
  passGate(summary: string): void {
    const gate = this.#controls.gate;
    if (gate !== 'open') throw new Interruption(gate, summary);
  }

  async #schedule<Name extends StepName>(
    name: Name,
    summary: string,
    args: StepArgs<Name>,
    { budgetMs, blockedState }: { budgetMs?: number; blockedState: 'WAITING' | 'QUEUED' },
  ): Promise<StepReturn<StepResult<Name>>> {
    const step = ++this.#count;
    const calendar = DISRUPTIVE.includes(name) && !this.mustFinish ? this.calendar : undefined;
    const call: StepCall = {
      operation: this.#operation,
      step,
      cluster: this.#cluster,
      lock: this.lock,
      budgetMs,
      failFast: this.failFast,
      given: this.#given,
      calendar,
      signed: { name, runId: workflowInfo().runId },
    };
    this.#current = { step, summary, blockedState };
    this.#reporter.show({ state: 'RUNNING', step: summary });
    let returned: StepReturn<StepResult<Name>> | undefined;
    try {
      returned = await scheduleActivity(name, [call, args], {
        ...ACTIVITY_OPTIONS,
        summary: asText(summary).slice(0, 190),
      });
    } catch (error) {
      throw this.#distrust(error, summary) ?? error;
    } finally {
      this.#current = undefined;
    }
    // A worker of format 1 may have taken this task, and with it the result.
    if (returned && (returned.signed === true || !this.#terms || !patched('signed-results'))) return returned;
    // Every step starts by looking, so running it again repeats nothing.
    this.#reporter.finishStep(summary, "its result lacks a pawl worker's signature, so the step runs again");
    return this.#schedule(name, summary, args, { budgetMs, blockedState });
  }

  #distrust(error: unknown, summary: string): Untrusted | undefined {
    const cause =
      error instanceof ActivityFailure && error.cause instanceof ApplicationFailure ? error.cause : undefined;
    const [failure, proof] = (cause?.details ?? []) as [Failure?, { signed?: true }?];
    if (cause?.type === NOT_ADMITTED && failure) return new Untrusted('FORBIDDEN', failure.message, failure);
    if (!this.#terms || proof?.signed) return undefined;
    return new Untrusted(
      'INTERNAL',
      `"${summary}" was failed in Temporal, and not by a pawl worker with this key: ${messageOf(cause ?? error).slice(0, 200)}`,
      {
        nextStep: 'That step may have been carried out. See the history for who failed it, and check the cluster',
      },
    );
  }

  #unwrap<T extends Outcome>(returned: StepReturn<T>, summary: string): T {
    if ('stopped' in returned) throw new Interruption(returned.stopped, summary, returned.blocker);
    this.#cluster ??= returned.cluster;
    if (returned.done.outcome !== undefined) this.#reporter.finishStep(summary, returned.done.outcome);
    return returned.done;
  }
}

function fieldsSetIn(request: object): string[] {
  return Object.entries(request).flatMap(([name, value]: [string, unknown]) => {
    if (Array.isArray(value)) return value.length > 0 ? [name] : [];
    return typeof value === 'object' && value !== null ? fieldsSetIn(value) : value ? [name] : [];
  });
}
