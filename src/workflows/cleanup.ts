import type * as activities from '../activities/cleanup.ts';
import type { CleanupRequest, CleanupResult } from '../operations/cleanup.ts';
import { expectNotResubscribed, OLM_LOCK, type Removed, remove } from './olm/sequences.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';
import type { Op } from './runtime/op.ts';
import { stepsOf } from './runtime/step-name.ts';

const { planCleanup } = stepsOf<typeof activities>();

export const Cleanup = defineWorkflow(
  {
    async plan(op: Op<CleanupRequest>) {
      const { package: name, keepCrds, keepOperatorGroup, allowDataLoss } = op.request;
      const keep = { crds: keepCrds || [], group: keepOperatorGroup, catalogs: [] };
      const planned = await op.read(planCleanup, 'find what belongs to the package', {
        package: name,
        keep,
        allowDataLoss,
      });
      return { ...planned, lock: OLM_LOCK, isIdle: planned.plan.objects.length === 0 };
    },
    revalidate: (op, { removal }) => expectNotResubscribed(op, removal),
    adviceOnStopping: (op, blocker) =>
      blocker?.reason === 'Finalizer'
        ? "Let the finalizer's controller finish, or remove the finalizer by hand, and run the command again"
        : `${op.hasWritten ? 'What was deleted stays deleted' : 'Nothing was deleted'}; run the command again to finish`,
  },
  async (op, { plan: { objects, crds }, removal }): Promise<CleanupResult> => {
    const { spared, left }: Removed = objects.length > 0 ? await remove(op, removal) : { spared: [], left: [] };
    const customResources = crds
      .filter(({ name }) => !spared.includes(`customresourcedefinition/${name}`))
      .reduce((sum, crd) => sum + Math.max(crd.objects, 0), 0);
    return {
      package: op.request.package,
      deleted: objects.filter((object) => !spared.includes(object)),
      customResources,
      left,
    };
  },
);
