// What a worker checks for itself before a step, whatever the API has checked.
import { Context } from '@temporalio/activity';
import { describeRight } from '../clients/kube/reviews.ts';
import { expectContext, expectRegistries } from '../operations/allow-lists.ts';
import type { Blocker } from '../operations/blocker.ts';
import { PawlError } from '../operations/failure.ts';
import type { Reach } from '../operations/kind.ts';
import { type StepCall } from '../operations/protocol.ts';
import { type AdmittedRuns, unsigned } from './admitted-runs.ts';
import { NotAllowedHere, RightWithdrawn } from './faults.ts';
import type { Step } from './step.ts';

const BLOCKER: Blocker = {
  reason: 'Unconfirmed',
  message: 'no pawl server has confirmed that it started this run. If one stopped while it did, repeat the request',
};

/** Must pass before the step touches a cluster. */
export async function expectAdmitted(step: Step, call: StepCall, runs: AdmittedRuns): Promise<void> {
  const { activityType, workflowExecution = { workflowId: '', runId: '' } } = Context.current().info;
  while (!(step.run = await runs.find(workflowExecution))) {
    await step.explain(BLOCKER);
    await step.checkStop(0);
  }
  step.blocker = undefined;
  const isSigned = call.signed?.runId === workflowExecution.runId && call.signed.name === activityType;
  if (step.run.terms && !isSigned) throw unsigned(`the step ${activityType}`);

  const { allowed, ownContext } = step.deps;
  try {
    expectContext(allowed, step.operation.context, ownContext);
    if (activityType !== 'releaseLock') expectRegistries(allowed, step.run.reach, step.deps.ownImages);
  } catch (error) {
    throw error instanceof PawlError ? new NotAllowedHere(error) : error;
  }
}

/** For an image that the request does not name, or that is pulled again later. The admitting server's lists hold too. */
export function allowsImages({ deps, run }: Step, reach: Reach): boolean {
  try {
    for (const lists of [deps.allowed, run?.terms?.allowed ?? {}]) expectRegistries(lists, reach, deps.ownImages);
    return true;
  } catch (error) {
    if (error instanceof PawlError) return false;
    throw error;
  }
}

/** A schedule acts for whoever created it, for as long as they could create it again. */
export async function expectCreatorsRights({ kube, run }: Step): Promise<void> {
  const creator = run?.terms?.creator;
  if (!creator) return;
  for (const right of creator.rights)
    if (!(await kube.reviews.may(right, creator.user)))
      throw new RightWithdrawn(
        `${creator.user.username}, who created the schedule, may no longer ${describeRight(right)}`,
      );
}
