// The steps of a cleanup. The rollback of an install uses them too.
import { defineStep } from './define-step.ts';
import * as cleanup from './olm/cleanup.ts';
import * as leftovers from './olm/leftovers.ts';
import * as planning from './olm/plan-cleanup.ts';
import { CRD_REVIEW, crds, INVENTORY, LEFTOVERS, ORPHANS, olm, servers } from './olm/rights.ts';

export { whyCleanupIsOutdated as whyOutdated } from './olm/outdated.ts';

export const planCleanup = defineStep(
  { disruptive: false, rights: [INVENTORY, CRD_REVIEW, LEFTOVERS, servers('list')] },
  planning.planCleanup,
);
export const checkSubscription = defineStep({ disruptive: false, rights: [INVENTORY] }, cleanup.checkSubscription);
export const deleteSubscription = defineStep(
  {
    disruptive: true,
    rights: [INVENTORY, olm('delete', 'subscriptions installplans'), olm('patch', 'catalogsources')],
  },
  cleanup.deleteSubscription,
);
export const deleteCRDs = defineStep(
  { disruptive: true, rights: [INVENTORY, CRD_REVIEW, crds('delete')] },
  cleanup.deleteCRDs,
);
export const deleteCSVs = defineStep(
  { disruptive: true, rights: [INVENTORY, CRD_REVIEW, ORPHANS, olm('patch delete', 'clusterserviceversions')] },
  cleanup.deleteCSVs,
);
export const deleteCatalogs = defineStep(
  { disruptive: false, rights: [olm('get patch delete', 'catalogsources'), servers('list delete')] },
  cleanup.deleteCatalogs,
);
export const deleteOperatorGroup = defineStep(
  { disruptive: false, rights: [INVENTORY, olm('delete', 'operatorgroups')] },
  cleanup.deleteOperatorGroup,
);
export const findLeftovers = defineStep({ disruptive: false, rights: [LEFTOVERS] }, leftovers.findLeftovers);
