// The long holds before disruptive work: for an approval, and for a maintenance window.
import { PawlError } from '../operations/failure.ts';
import type { OperationInput } from '../operations/protocol.ts';
import type { CommonRequest } from '../operations/request.ts';
import type { Calendar } from '../windows/calendar.ts';
import type { Controls } from './controls.ts';
import { digestOf } from './digest.ts';
import type { Reporter } from './reporter.ts';
import type { Planned } from './shell.ts';
import type { Steps } from './steps.ts';

/** So that changed time zone rules are noticed. */
const LONGEST_HOLD_MS = 7 * 86_400_000;

export class Admission {
  readonly #request: Partial<CommonRequest>;
  readonly #scope?: string;
  readonly #steps: Steps;
  readonly #controls: Controls;
  readonly #reporter: Reporter;
  #approved?: string;
  /** Of the plan that was last run. */
  ranWith?: string;

  /** A request that was stored before these fields existed lacks them. */
  constructor(
    { request, digestScope }: OperationInput<Partial<CommonRequest>>,
    steps: Steps,
    controls: Controls,
    reporter: Reporter,
  ) {
    this.#request = request;
    this.#scope = digestScope;
    this.#steps = steps;
    this.#controls = controls;
    this.#reporter = reporter;
  }

  lacksApproval(planned: Planned<object>): boolean {
    const isWanted = this.#request.requireApproval === true || this.#approved !== undefined;
    return isWanted && !planned.isIdle && digestOf(planned, this.#scope) !== this.#approved;
  }

  /** False after a hold, when the plan must be made again. */
  async admit(planned: Planned<object>): Promise<boolean> {
    this.#steps.calendar = this.#calendar(planned);
    const { checkpoint } = this.#steps;
    if (checkpoint) {
      const digest = `${digestOf(planned, this.#scope)}-canary`;
      if (digest !== this.#approved) {
        const isStale = planned.basis !== this.ranWith;
        const message = `${checkpoint}${isStale ? '. The plan has changed since, so they would not restart as it did' : ''}`;
        if (await this.#ask(digest, 'Canary', message)) this.#approved = digest;
        return false;
      }
      [this.#approved, this.#steps.checkpoint] = [digestOf(planned, this.#scope), undefined];
    }
    if (this.lacksApproval(planned)) {
      const digest = digestOf(planned, this.#scope);
      const hasChanged = this.#approved !== undefined;
      const message = hasChanged ? 'the plan has changed since it was approved' : 'the plan needs approval';
      if (await this.#ask(digest, 'Approval', message)) this.#approved = digest;
      return false;
    }

    const closed = planned.isIdle ? undefined : await this.closure();
    if (!closed) return true;
    this.#reporter.show({ state: 'WAITING', step: 'wait for the window', blocker: closed.blocker });
    await this.#controls.sleep(Math.min(closed.forMs, LONGEST_HOLD_MS));
    this.#steps.passGate('wait for the window');
    return false;
  }

  /** Undefined while the window is open. */
  async closure() {
    const { calendar } = this.#steps;
    return (
      calendar && (await this.#steps.run('checkWindow', 'check the window', { calendar }, { timed: false })).closed
    );
  }

  /** Only for a dry run, which is refused for a window as the operation would be. */
  async rehearse(planned: Planned<object>): Promise<void> {
    this.#steps.calendar = this.#calendar(planned);
    const closed = await this.closure();
    if (closed) this.#reporter.finishStep('check the window', `it would wait, as ${closed.blocker.message}`);
  }

  async #ask(digest: string, reason: 'Approval' | 'Canary', message: string): Promise<boolean> {
    const step = 'wait for approval';
    this.#steps.passGate(step);
    this.#reporter.show({ state: 'AWAITING_APPROVAL', step, blocker: { reason, message }, planDigest: digest });
    const isApproved = await this.#controls.approval(digest);
    if (!isApproved) this.#steps.passGate(step);
    return isApproved;
  }

  #calendar({ clusterWindows }: Planned<object>): Calendar | undefined {
    const { window = [], freeze = [], timeZone = 'UTC' } = this.#request;
    const windows = window.filter((text) => text !== 'cluster');
    const usesCluster = windows.length < window.length;
    if (usesCluster && !clusterWindows?.length) {
      throw new PawlError('UNSUPPORTED', 'the target has no maintenanceTimeWindows of its own', {
        nextStep: 'Name the window itself, in place of "cluster"',
      });
    }
    return window.length + freeze.length > 0
      ? { windows, utcWindows: usesCluster ? clusterWindows : [], freezes: freeze, timeZone }
      : undefined;
  }
}
