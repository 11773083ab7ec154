// What the runtime throws through a workflow's code. Anything else that is thrown there is a bug, and fails the workflow task.
import type { Blocker } from '../../operations/blocker.ts';
import { type Failure, PawlError } from '../../operations/failure.ts';

/** A cancel or the timeout has ended the operation. The kind supplies the next step. */
export class Stopped extends PawlError {
  readonly blocker?: Blocker;

  constructor(type: 'CANCELLED' | 'TIMED_OUT', message: string, blocker?: Blocker) {
    super(type, message, { object: type === 'TIMED_OUT' ? blocker?.object : undefined, nextStep: '' });
    this.blocker = blocker;
  }
}

/** A failure to which the kind has nothing to add, and which it must not undo. */
export class FinalFailure extends PawlError {
  constructor(failure: Failure) {
    super(failure.type, failure.message, failure);
  }
}

/** The operation has waited before its first write, so its plan is made again. */
export class PlanAgain extends Error {}

/** The history is long, so a new run takes over. */
export class HistoryFull extends Error {}
