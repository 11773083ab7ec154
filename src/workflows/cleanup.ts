import type { StepResult } from '../activities/index.ts';
import type { CleanupPlan, CleanupRequest, CleanupResult } from '../operations/cleanup.ts';
import { OLM_LOCK, type Removed, remove } from './olm/sequences.ts';
import { defineOperation } from './shell.ts';

export const Cleanup = defineOperation<CleanupRequest, CleanupPlan, CleanupResult>((request, op) => {
  const keep = { crds: request.keepCrds || [], group: request.keepOperatorGroup, catalogs: [] };
  let planned: StepResult<'planCleanup'> | undefined;
  let begun = false;

  return {
    async plan() {
      // Once something is deleted, a new look would no longer find what belonged to it.
      if (!planned || !begun)
        planned = await op.run('planCleanup', 'find what belongs to the package', {
          package: request.package,
          keep,
          allowDataLoss: request.allowDataLoss,
        });
      return { plan: planned.plan, lock: OLM_LOCK, isIdle: planned.plan.objects.length === 0 };
    },

    async run({ objects, crds }) {
      begun = true;
      const { spared, left }: Removed =
        planned && objects.length > 0 ? await remove(op, planned.removal) : { spared: [], left: [] };
      const customResources = crds
        .filter(({ name }) => !spared.includes(`customresourcedefinition/${name}`))
        .reduce((sum, crd) => sum + Math.max(crd.objects, 0), 0);
      return {
        package: request.package,
        deleted: objects.filter((object) => !spared.includes(object)),
        customResources,
        left,
      };
    },

    adviceOnStopping: (blocker) =>
      blocker?.reason === 'Finalizer'
        ? "Let the finalizer's controller finish, or remove the finalizer by hand, and run the command again"
        : `${begun ? 'What was deleted stays deleted' : 'Nothing was deleted'}; run the command again to finish`,
  };
});
