import { ApplicationFailure, CancellationScope, workflowInfo } from '@temporalio/workflow';
import type * as activities from '../../activities/runtime.ts';
import type { Blocker } from '../../operations/blocker.ts';
import { durationMs } from '../../operations/duration.ts';
import { type Failure, PawlError } from '../../operations/failure.ts';
import type { OperationInput } from '../../operations/protocol.ts';
import type { Approvable, OperationRecord, Revision } from '../../operations/record.ts';
import type { CommonRequest } from '../../operations/request.ts';
import type { Calendar } from '../../windows/calendar.ts';
import { continueAsNew, takeOver } from './carry-over.ts';
import { Controls } from './controls.ts';
import { endAs } from './ending.ts';
import { FinalFailure, HistoryFull, PlanAgain, Stopped } from './errors.ts';
import { Holds } from './holds.ts';
import { Journal } from './journal.ts';
import { Lock } from './lock.ts';
import { type Inspection, Op, type Runtime } from './op.ts';
import { Reporter } from './reporter.ts';
import { Runner } from './runner.ts';
import { stepsOf } from './step-name.ts';

const { checkWindow } = stepsOf<typeof activities>();

export interface Planned extends Approvable {
  /** The Lease, in the operation's namespace, to hold while running. */
  readonly lock: string;
  /** With this, the plan is shown and the operation fails. */
  readonly refusal?: Failure;
  /** There is nothing to do, so nothing to approve or to wait for. */
  readonly isIdle?: boolean;
  /** It queues without asking a holder of the lock to give way. */
  readonly isPatient?: boolean;
  readonly clusterWindows?: readonly string[];
}

export interface Definition<Request extends CommonRequest, P extends Planned> {
  /** It only reads. Until the first write, it runs again after every hold. */
  plan(op: Op<Request>): Promise<P>;
  /**
   * From the first write on, this runs after every hold. It throws if the operation is superseded or refused, and
   * returns what differs from the plan, which needs a new approval if the plan had one.
   */
  revalidate(op: Inspection<NoInfer<Request>>, planned: NoInfer<P>, shown: Approvable): Promise<Revision | undefined>;
  /** What a person should know and do when the operation is cancelled or times out at this blocker. */
  adviceOnStopping(op: Inspection<NoInfer<Request>>, blocker: Blocker | undefined): string;
  /** What to add to the next step of any other failure. */
  adviceOnFailing?(op: Inspection<NoInfer<Request>>, failure: Failure): string | undefined;
}

/** Makes the workflow of a kind of operation. `run` is called with the lock held and the plan approved. */
export function defineWorkflow<Request extends CommonRequest, P extends Planned>(
  definition: Definition<Request, P>,
  run: (op: Op<Request>, planned: P) => Promise<object>,
): (input: OperationInput<Request>) => Promise<object> {
  const attempt = async (runtime: Runtime): Promise<object> => {
    const { input, record, holds, journal, lock, reporter } = runtime;
    const op = new Op<Request>(runtime);
    if (!record.hasWritten) journal.clear();
    lock.forgetLoan();
    holds.begin(undefined);
    const planned = await definition.plan(op);
    const shown = () => ({ ...planned, ...record.revision });
    [record.hasPlanned, record.basis] = [true, planned.basis];
    reporter.note({ plan: shown().plan, outline: shown().outline });
    if (planned.refusal) throw new PawlError(planned.refusal.type, planned.refusal.message, planned.refusal);
    const calendar = (reporter.calendar = calendarFor(input.request, planned));

    if (input.request.dryRun) {
      // It is refused for a window as the operation would be.
      const { closed } = calendar
        ? await op.read(checkWindow, 'check the window', { calendar }, { limit: 'none' })
        : {};
      if (closed) reporter.finishStep('check the window', `it would wait, as ${closed.blocker.message}`);
      return planned.plan;
    }
    const revalidate = () => definition.revalidate(new Op(runtime, { mayHold: false }), planned, shown());
    holds.begin({ ...planned, calendar, revalidate });
    if (!record.hasWritten) await holds.clear('take the lock');
    const result = await run(op, planned);
    if (runtime.inherited) throw runtime.inherited;
    await lock.release();
    reporter.note({ result });
    return result;
  };

  const drive = async (runtime: Runtime): Promise<object> => {
    await takeOver(runtime);
    for (;;) {
      try {
        return await attempt(runtime);
      } catch (error) {
        if (error instanceof HistoryFull)
          throw await continueAsNew(runtime).then(() => runtime.controls.cancellation());
        if (!(error instanceof PlanAgain)) throw error;
      }
    }
  };

  return (input) => {
    // pawl sends no such input, and a task that failed on it would be tried for ever.
    if (!input?.operation || typeof input.request?.timeout !== 'string')
      throw ApplicationFailure.nonRetryable(
        'this is no request of a pawl server. Start operations through pawl.',
        'FORBIDDEN',
      );
    const runtime = createRuntime(input, (error) => explain(definition, new Op<Request>(runtime), error));
    // Temporal's own cancellation would abandon a deleted pod, so it reaches the steps only as a cancel signal does.
    return CancellationScope.nonCancellable(async () => {
      try {
        const outcome = await drive(runtime);
        runtime.reporter.show({ state: 'SUCCEEDED' });
        return outcome;
      } catch (error) {
        // Any other error is a bug. It fails only the workflow task, so that a corrected release goes on from here.
        throw error instanceof PawlError ? await endAs(runtime, error) : error;
      }
    });
  };
}

function createRuntime(input: OperationInput<CommonRequest>, explain: Runtime['explain']): Runtime {
  const record: OperationRecord = input.carried ?? {
    createTimeMs: workflowInfo().startTime.getTime(),
    results: {},
    latest: {},
    budgetMs: durationMs(input.request.timeout) || undefined,
  };
  const reporter = new Reporter();
  const controls = new Controls(record, reporter, input.signed);
  const runner = new Runner(input, record, controls, reporter);
  controls.onBlocker = (report) => runner.report(report);
  const parts = { input, record, reporter, controls, runner, lock: new Lock(record, runner) };
  return { ...parts, holds: new Holds(parts), journal: new Journal(record), explain };
}

function explain<Request extends CommonRequest>(
  definition: Pick<Definition<Request, Planned>, 'adviceOnStopping' | 'adviceOnFailing'>,
  op: Inspection<Request>,
  error: PawlError,
): Failure {
  const { failure } = error;
  if (error instanceof FinalFailure) return failure;
  if (error instanceof Stopped) return { ...failure, nextStep: definition.adviceOnStopping(op, error.blocker) };
  const advice = definition.adviceOnFailing?.(op, failure);
  return advice ? { ...failure, nextStep: `${failure.nextStep}. ${advice}` } : failure;
}

function calendarFor({ window, freeze, timeZone }: CommonRequest, { clusterWindows }: Planned): Calendar | undefined {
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
