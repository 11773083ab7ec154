// The plan of an install or upgrade, whether it still holds, and what to say if it ends early.
import type { Survey } from '../../activities/olm/survey.ts';
import type * as activities from '../../activities/run-bundle.ts';
import { ROLLBACK } from '../../operations/record.ts';
import type { RunBundlePlan, RunBundleRequest } from '../../operations/run-bundle.ts';
import type { Definition, Planned } from '../runtime/define-workflow.ts';
import type { Inspection } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';
import { accessOf, expectNotResubscribed, OLM_LOCK, sinceOf } from './sequences.ts';

const steps = stepsOf<typeof activities>();

type Install = Definition<RunBundleRequest, Planned & { plan: RunBundlePlan; survey: Survey }>;

export function installDefinition({ isUpgrade }: { isUpgrade: boolean }): Install {
  return {
    async plan(op) {
      const { request, operation } = op;
      const { image, indexImage } = request;
      // The tag is resolved once, so that a push during a hold cannot change what is installed.
      const { bundle, index } =
        op.latest(steps.loadBundle) ??
        (await op.check(steps.loadBundle, 'pull the bundle', { image, indexImage, access: accessOf(request) }));
      const isScheduled = operation.scheduleTime !== undefined;
      const planned = await op.read(steps.preflight, 'check the cluster', {
        bundle,
        index,
        request,
        isUpgrade,
        isScheduled,
      });
      return { ...planned, lock: OLM_LOCK };
    },
    revalidate,
    adviceOnStopping(op, blocker) {
      const veto =
        blocker?.reason === 'NotUpgradeable'
          ? 'Let the operator finish, or override Upgradeable in the spec.overrides of its OperatorCondition. '
          : '';
      const [planned] = op.results(steps.preflight);
      if (!planned || !op.hasWritten) return `${veto}Nothing was written; run the command again to start over`;
      const gap = planned.survey.approach.kind === 'reinstall' ? ', without which the operator may lack its CSV' : '';
      return `${veto}Nothing is undone, and OLM goes on with a plan once it is approved. Run the command again${gap}, or "pawl cleanup ${planned.plan.package}"`;
    },
    adviceOnFailing(op, { reason }) {
      if (!op.request.rollbackOnFailure) return undefined;
      if (op.hasBegun(steps.prune))
        return `${op.results(steps.preflight)[0]?.plan.csv} is installed and was not rolled back`;
      const isCrash = reason === 'CrashLoop' || reason === 'Unstable';
      return isCrash ? 'A rollback removes that pod, so first run the command without a rollback' : undefined;
    },
  };
}

/** Throws if someone has removed or replaced the package. A rollback changes what the operation may expect to find. */
async function revalidate(op: Inspection, { survey }: { survey: Survey }): Promise<undefined> {
  const undo = op.within(ROLLBACK);
  const [[removing], [returning], [kept]] = [
    undo.results(steps.planCleanup),
    undo.results(steps.surveyRollback),
    op.results(steps.saveRollback),
  ];
  if (removing) await expectNotResubscribed(op, removing.removal);
  // The rollback itself may have deleted the catalog, or pointed it back.
  const isTakenBack = undo.hasBegun(steps.deleteCatalogs) || (returning && !returning.reinstall);
  const isManual =
    survey.before.subscription?.spec.installPlanApproval === 'Manual' ||
    op.results(steps.updateSubscription).length > 0;
  await op.check(steps.checkPackage, 'look for changes since the plan', {
    since: isTakenBack ? { survey, isServed: false } : sinceOf(op, survey),
    serving: returning?.reinstall && kept?.saved,
    needsManual:
      isManual && survey.approach.kind === 'upgrade' && !returning && op.results(steps.approveInstallPlan).length === 0,
  });
  return undefined;
}
