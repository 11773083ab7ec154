import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { Logger } from 'pino';
import type { Clientset } from '../clients/kube/clientset.ts';
import { LeaseHold } from '../clients/kube/lease.ts';
import type { Blocker } from '../operations/blocker.ts';
import type { OperationContext } from '../operations/progress.ts';
import type { StepCall, StopReason } from '../operations/protocol.ts';
import { isOpen } from '../windows/calendar.ts';
import { hide } from '../yaml/secrets.ts';
import type { AdmittedRun } from './admitted-runs.ts';
import { expectSameCluster } from './cluster-identity.ts';
import type { Deps } from './deps.ts';
import { gateSlowdown, heartbeatTicks } from './heartbeat-throttle.ts';
import { WorkflowLink } from './workflow-link.ts';

const LOCK_DURATION_MS = 20_000;
const RENEW_EVERY_MS = 5000;
const TICK_MS = 1000;
const MAX_MESSAGE_LENGTH = 1000;
const PROMPT_REPORTS = 20;

const openSteps = new Set<Step>();

/** `againInMs` is for a wait that knows when the next look is worth it. */
export type Look<T> = { readonly done: T } | { readonly blocker: Blocker; readonly againInMs?: number };

/** Ends a step early. The workflow gets it as a result, not as a failure. */
export class Stop extends Error {
  readonly reason: StopReason;

  constructor(reason: StopReason) {
    super(reason);
    this.reason = reason;
  }
}

/** What one attempt hands to the next in its heartbeat. After a crash it is up to 3 s stale, so it is only a hint. */
interface Carried {
  spentMs: number;
  /** The active time at which the present run of errors began. */
  failingSinceMs?: number;
  /** How long errors of that run's sort are retried, as text, since JSON has no Infinity. */
  patience?: string;
  /** The last one reported. */
  blocker?: Blocker;
  reports: number;
  reportedAtMs: number;
  counters: Record<string, number>;
  /** Not `true`, or a heartbeat could be sent again as a result. */
  readonly signed: 'heartbeat';
}

/** One attempt at an activity. While it is open it heartbeats, renews the lock and counts active time. */
export class Step {
  readonly operation: OperationContext;
  readonly deps: Deps;
  readonly log: Logger;
  readonly isRetry: boolean;
  /** Set before the step's body begins. */
  run: AdmittedRun | undefined;
  /** What the step waits for just now. */
  blocker: Blocker | undefined;
  /** Whether a pause or cancel may end the step although it cannot see the cluster. */
  mayStopBlind = true;
  /** A disruptive step that mostly waits sets this, so that a closed window stops only its writes. */
  waitsPastWindow = false;
  /** Gives back what a workflow that was terminated no longer can. */
  onOrphaned?: () => Promise<unknown>;

  readonly #call: StepCall;
  readonly #context = Context.current();
  readonly #workflow: WorkflowLink;
  readonly #carried: Carried;
  readonly #ticker: NodeJS.Timeout;
  #countedAtMs = performance.now();
  #renewedAtMs = -Infinity;
  #gateAskedAtMs = performance.now();
  #renewal: Promise<unknown> = Promise.resolve();
  #ticks = 0;
  #overtaken = false;
  #committed = false;
  #orphaned = false;
  #isOnItsCluster = false;

  constructor(deps: Deps, call: StepCall) {
    const { activityType, attempt, workflowExecution } = this.#context.info;
    if (!workflowExecution) throw new Error('a step must belong to a workflow');
    this.deps = deps;
    this.operation = call.operation;
    this.log = deps.log.child({ operation: { ...call.operation, server: undefined }, step: activityType, attempt });
    this.isRetry = attempt > 1 || call.isResumed === true;
    this.#call = call;
    this.#workflow = new WorkflowLink(deps.temporal, workflowExecution, call.step);
    // Anyone who reaches Temporal can send a heartbeat, and its time decides when a watch or a timeout ends.
    const carried = this.#context.info.heartbeatDetails as Carried | undefined;
    this.#carried =
      carried?.signed === 'heartbeat'
        ? carried
        : { spentMs: 0, reports: 0, reportedAtMs: 0, counters: {}, signed: 'heartbeat' };
    this.#ticker = setInterval(() => this.#tick(), TICK_MS);
    openSteps.add(this);
  }

  get kube(): Clientset {
    return this.deps.clusters(this.operation.context);
  }

  get namespace(): string {
    return this.operation.namespace;
  }

  /** The request's fields that are set, which advice must not ask for again. */
  get given(): readonly string[] {
    return this.#call.given ?? [];
  }

  /** The step's active time over all attempts. Time without a worker, or with a frozen one, is left out. */
  get spentMs(): number {
    const nowMs = performance.now();
    this.#carried.spentMs += Math.min(nowMs - this.#countedAtMs, 2 * TICK_MS);
    this.#countedAtMs = nowMs;
    return Math.round(this.#carried.spentMs);
  }

  /** The active time until the operation times out. */
  get leftMs(): number {
    return (this.#call.budgetMs ?? Infinity) - this.spentMs;
  }

  /** Numbers that the next attempt takes over, as they were up to 3 s before. */
  get counters(): Record<string, number> {
    return this.#carried.counters;
  }

  get holdsLock(): boolean {
    return this.#call.lock !== undefined;
  }

  /** Temporal has given up on this attempt, or the worker is shutting down. */
  get isAbandoned(): boolean {
    return this.#context.cancellationSignal.aborted;
  }

  /** Must pass before the step does anything. Within one process a context cannot move, so once is enough. */
  async checkCluster(): Promise<void> {
    await expectSameCluster(this, this.#call.cluster);
    this.#isOnItsCluster = true;
  }

  /** An API server, a webhook or a container may quote a value from the request's documents. */
  withoutLiterals(text: string): string {
    return hide(text, this.run?.literals ?? []);
  }

  lock(name: string): LeaseHold {
    const { namespace, id, target } = this.operation;
    return new LeaseHold(this.kube, {
      namespace,
      name,
      identity: `${this.deps.installation}/${id}`,
      durationMs: LOCK_DURATION_MS,
      target,
    });
  }

  /** Whether another operation waits for the lock, and has asked for its turn. */
  async isLockWanted(): Promise<boolean> {
    const { lock } = this.#call;
    return lock !== undefined && this.lock(lock).isWanted();
  }

  /** For a committed step that can still take its work back: whether a pause, a cancel or a Terminate waits for it. */
  async isAskedToHold(): Promise<boolean> {
    const gate = await this.#workflow.gate().catch(() => 'open');
    return gate !== 'open' && gate !== 'history-full';
  }

  /** Looks until it is done, saying meanwhile what it waits for. Throws Stop when it should wait no longer. */
  async waitFor<T>(look: () => Promise<Look<T>>): Promise<T> {
    const startedMs = performance.now();
    for (;;) {
      const lookedMs = performance.now();
      const seen = await look();
      this.#carried.failingSinceMs = undefined;
      if ('done' in seen) {
        this.blocker = undefined;
        return seen.done;
      }
      const isLong = performance.now() - startedMs > 30_000;
      const againAtMs = performance.now() + (seen.againInMs ?? (isLong ? 1000 : 200));
      await this.explain(seen.blocker);
      await this.checkStop((isLong ? 3000 : 1000) * gateSlowdown(openSteps.size));
      await sleep(Math.max(againAtMs - performance.now(), 0));
      await this.kube.limit.awaitSlack(performance.now() - startedMs);
      this.deps.meter.blocked(this.operation, seen.blocker.reason, (performance.now() - lookedMs) / 1000);
    }
  }

  /** To be called just before a write: throws Stop unless the lock is held, the workflow still wants this step and its window is open. */
  async confirm(): Promise<void> {
    await this.#renew();
    await this.checkStop(0);
    this.#checkWindow();
  }

  /** From here on the step must be seen through: the timeout or an abandoning cancel ends it, but no pause, cancel or Terminate. */
  commit(): void {
    this.#committed = true;
  }

  /** Throws if the step should end. The workflow is asked if its last answer is older than `maxAgeMs`. */
  async checkStop(maxAgeMs: number): Promise<void> {
    if (this.isAbandoned) {
      // After Terminate no other attempt will come, so a committed one stays.
      this.#orphaned ||= (await this.#workflow.gate()) === 'closed';
      if (!(this.#committed && this.#orphaned)) this.#context.cancellationSignal.throwIfAborted();
    }
    this.checkTimeout();
    if (this.#overtaken && !this.#committed) throw new Stop('overtaken');
    if (performance.now() - this.#gateAskedAtMs < maxAgeMs || (this.#committed && this.#orphaned)) return;
    // A committed step goes on without Temporal.
    const gate = await this.#workflow
      .gate()
      .catch((error: unknown) => (this.#committed ? 'open' : Promise.reject(error)));
    this.#gateAskedAtMs = performance.now();
    this.#orphaned = gate === 'closed';
    if (this.#committed ? gate === 'abandoned' : gate !== 'open')
      throw new Stop(gate === 'closed' || gate === 'open' ? 'superseded' : gate);
    if (!this.#committed && !this.waitsPastWindow) this.#checkWindow();
  }

  checkTimeout(): void {
    if (this.leftMs <= 0) throw new Stop('timed-out');
  }

  /**
   * Tells the workflow of a changed blocker. Each report costs six history events, so after the first few they
   * come ever more slowly: a month of flapping makes under 2,000.
   */
  async explain({ reason, message, object }: Blocker): Promise<void> {
    const blocker = { reason, message: this.withoutLiterals(message).slice(0, MAX_MESSAGE_LENGTH), object };
    const carried = this.#carried;
    this.blocker = blocker;
    const isDue = this.spentMs - carried.reportedAtMs >= (carried.reports - PROMPT_REPORTS) * 2000;
    if (carried.blocker?.message === blocker.message || !isDue) return;
    this.log.info({ blocker }, 'waiting');
    if (await this.#workflow.report(blocker))
      Object.assign(carried, { blocker, reports: carried.reports + 1, reportedAtMs: this.spentMs });
  }

  /** Notes an error, and returns how long errors with that patience have lasted. */
  async noteError(message: string, patienceMs: number): Promise<number> {
    const carried = this.#carried;
    // After an outage, the denials of an API server that is starting still get all their time.
    if (carried.patience !== String(patienceMs)) carried.failingSinceMs = undefined;
    carried.patience = String(patienceMs);
    carried.failingSinceMs ??= this.spentMs;
    await this.explain({ reason: 'Retrying', message });
    return this.spentMs - carried.failingSinceMs;
  }

  /** Leaves the step's time so far out of the operation's timeout. */
  restartClock(): void {
    this.#countedAtMs = performance.now();
    Object.assign(this.#carried, { spentMs: 0, failingSinceMs: undefined });
  }

  async close(): Promise<void> {
    clearInterval(this.#ticker);
    openSteps.delete(this);
    this.#heartbeat();
    await this.#renewal;
    const { lock } = this.#call;
    if (!this.#orphaned || !lock || !this.#isOnItsCluster) return;
    const complain = (error: unknown) => this.log.error({ err: error }, 'cannot clean up after a terminated workflow');
    await this.onOrphaned?.().catch(complain);
    await this.lock(lock).remove().catch(complain);
  }

  /** It comes last among the checks, as asking the workflow can take seconds. */
  #checkWindow(): void {
    const { calendar } = this.#call;
    if (calendar && !isOpen(calendar, Date.now())) throw new Stop('window-closed');
  }

  #tick(): void {
    if (++this.#ticks >= (this.blocker ? heartbeatTicks(openSteps.size) : 1)) this.#heartbeat();
    if (performance.now() - this.#renewedAtMs < RENEW_EVERY_MS - TICK_MS / 2) return;
    // A renewal that fails is not a loss. If the lock lapses meanwhile, the next one that gets through shows it.
    this.#renewal = this.#renew().catch((error: unknown) => this.log.debug({ err: error }, 'cannot renew the lock'));
  }

  #heartbeat(): void {
    this.#ticks = 0;
    this.#context.heartbeat({ ...this.#carried, spentMs: this.spentMs });
  }

  async #renew(): Promise<void> {
    const { lock } = this.#call;
    if (!lock || this.#overtaken || !this.#isOnItsCluster) return;
    this.#renewedAtMs = performance.now();
    if (!(await this.lock(lock).renew())) this.#overtaken = true;
  }
}
