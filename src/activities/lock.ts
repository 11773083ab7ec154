import { WorkflowNotFoundError } from '@temporalio/client';
import { isHold } from '../operations/blocker.ts';
import type { Memo } from '../operations/progress.ts';
import { EMBEDDED_QUEUE_PREFIX, type Outcome } from '../operations/protocol.ts';
import { parseHolder } from '../services/lock-holder.ts';
import type { Step } from './step.ts';

/** A waiting operation looks once a second. */
const GIVE_WAY_MS = 5000;

export interface Queueing {
  /** It asks no holder to give way. Two operations that move replicas could otherwise undo each other's batches for ever. */
  readonly isPatient?: boolean;
  /** It has just released the lock for someone else, who must get to it first. */
  readonly givesWay?: boolean;
}

export async function acquireLock(
  step: Step,
  { lock, isPatient, givesWay }: Queueing & { lock: string },
): Promise<Outcome & { waited: boolean }> {
  const hold = step.lock(lock);
  // An earlier attempt may have waited.
  let waited = step.isRetry;
  if (givesWay)
    await step.waitFor(async () =>
      step.spentMs > GIVE_WAY_MS || (await hold.exists())
        ? { done: undefined }
        : { blocker: { reason: 'Locked', message: 'a waiting operation gets its turn', object: `lease/${lock}` } },
    );
  await step.waitFor(async () => {
    const attempt = await hold.tryAcquire(async (holder) => !(await stillRuns(step, holder)));
    if (attempt.held) return { done: undefined };
    waited = true;
    if (!isPatient && !attempt.isWanted) await hold.want();
    const { installation, id } = parseHolder(attempt.holder);
    const whose = installation === step.deps.installation ? '' : ' of another pawl installation';
    return {
      blocker: { reason: 'Locked', message: `the operation ${id}${whose} holds the lock`, object: `lease/${lock}` },
    };
  });
  return { waited };
}

export async function releaseLock(step: Step, { lock }: { lock: string }): Promise<Outcome> {
  await step.lock(lock).remove();
  return {};
}

/** A holder that stopped renewing only because every worker was down will be back, and should not lose its turn. */
async function stillRuns({ deps }: Step, holder: string): Promise<boolean> {
  const { installation, id } = parseHolder(holder);
  if (!deps.lasting || installation !== deps.installation) return false;
  try {
    const { status, taskQueue, memo } = await deps.temporal.workflow.getHandle(id).describe();
    const { progress }: Partial<Memo> = memo ?? {};
    // A holder that waits for a person or a window has only failed to delete its Lease.
    const isHeld = isHold(progress?.blocker?.reason);
    return status.name === 'RUNNING' && !isHeld && !taskQueue.startsWith(EMBEDDED_QUEUE_PREFIX);
  } catch (error) {
    return !(error instanceof WorkflowNotFoundError);
  }
}
