// The steps of an install or upgrade, and of its rollback.
import { defineStep } from './define-step.ts';
import * as catalog from './olm/catalog.ts';
import * as cleanup from './olm/cleanup.ts';
import * as config from './olm/configure.ts';
import * as index from './olm/index-catalog.ts';
import * as installPlan from './olm/install-plan.ts';
import * as load from './olm/load.ts';
import * as operator from './olm/operator.ts';
import * as planning from './olm/preflight.ts';
import * as pruning from './olm/prune.ts';
import * as replacement from './olm/replacement.ts';
import { CRD_REVIEW, crds, DIAGNOSIS, INVENTORY, ORPHANS, olm, PULL, servers } from './olm/rights.ts';
import * as rollback from './olm/rollback.ts';
import * as subscribe from './olm/subscribe.ts';
import * as survey from './olm/survey.ts';
import { apps, core, optional, rightsIn } from './rights.ts';

export {
  checkSubscription,
  deleteCatalogs,
  deleteCRDs,
  deleteCSVs,
  deleteOperatorGroup,
  deleteSubscription,
  findLeftovers,
  planCleanup,
} from './cleanup.ts';
export { whyInstallIsOutdated as whyOutdated } from './olm/outdated.ts';

export const loadBundle = defineStep({ disruptive: false, rights: [PULL] }, load.loadBundle);
export const preflight = defineStep(
  { disruptive: false, rights: [INVENTORY, DIAGNOSIS, CRD_REVIEW, PULL] },
  planning.preflight,
);
export const checkPackage = defineStep({ disruptive: false, rights: [INVENTORY] }, survey.checkPackage);
export const awaitUpgradeable = defineStep({ disruptive: false, rights: [INVENTORY] }, replacement.awaitUpgradeable);
export const createCatalog = defineStep(
  {
    disruptive: false,
    rights: [
      INVENTORY,
      DIAGNOSIS,
      PULL,
      servers('get create patch'),
      olm('create patch', 'catalogsources'),
      optional(rightsIn('discovery.k8s.io')('list', 'endpointslices')),
    ],
  },
  catalog.createCatalog,
);
export const createIndexCatalog = defineStep(
  { disruptive: false, rights: [DIAGNOSIS, olm('get create patch', 'catalogsources')] },
  index.createIndexCatalog,
);
export const orphanCSVs = defineStep(
  { disruptive: false, rights: [INVENTORY, olm('patch delete', 'clusterserviceversions')] },
  cleanup.orphanCSVs,
);
export const ensureOperatorGroup = defineStep(
  { disruptive: false, rights: [olm('list create', 'operatorgroups')] },
  subscribe.ensureOperatorGroup,
);
export const createSubscription = defineStep(
  { disruptive: false, rights: [INVENTORY, olm('create patch', 'subscriptions')] },
  subscribe.createSubscription,
);
export const updateSubscription = defineStep(
  { disruptive: false, rights: [olm('get patch', 'subscriptions')] },
  subscribe.updateSubscription,
);
export const waitForInstallPlan = defineStep(
  { disruptive: false, rights: [INVENTORY, DIAGNOSIS, olm('delete', 'installplans')] },
  installPlan.waitForInstallPlan,
);
export const approveInstallPlan = defineStep(
  {
    disruptive: true,
    rights: [INVENTORY, DIAGNOSIS, CRD_REVIEW, core('get', 'configmaps'), olm('patch', 'installplans')],
  },
  installPlan.approveInstallPlan,
);
export const configureSubscription = defineStep(
  { disruptive: false, rights: [olm('get patch', 'subscriptions')] },
  config.configureSubscription,
);
export const getInstalledCSV = defineStep(
  {
    disruptive: false,
    rights: [
      INVENTORY,
      DIAGNOSIS,
      crds('get'),
      apps('delete', 'deployments'),
      optional(core('delete', 'pods'), olm('patch', 'clusterserviceversions/status')),
    ],
  },
  operator.getInstalledCSV,
);
export const watchStability = defineStep(
  { disruptive: false, rights: [INVENTORY, DIAGNOSIS] },
  operator.watchStability,
);
export const prune = defineStep(
  { disruptive: false, rights: [INVENTORY, ORPHANS, servers('list delete'), olm('patch', 'catalogsources')] },
  pruning.prune,
);

export const saveRollback = defineStep(
  { disruptive: false, rights: [INVENTORY, PULL, core('get create', 'configmaps')] },
  rollback.saveRollback,
);
export const saveConfig = defineStep(
  { disruptive: false, rights: [INVENTORY, olm('patch', 'catalogsources')] },
  config.saveConfig,
);
export const surveyRollback = defineStep({ disruptive: false, rights: [INVENTORY] }, rollback.surveyRollback);
export const restoreConfig = defineStep(
  { disruptive: false, rights: [INVENTORY, olm('patch', 'subscriptions')] },
  config.restoreConfig,
);
export const restoreCatalog = defineStep(
  { disruptive: false, rights: [INVENTORY, olm('patch', 'catalogsources')] },
  catalog.restoreCatalog,
);
export const discardPlans = defineStep(
  { disruptive: false, rights: [olm('list delete', 'installplans')] },
  subscribe.discardPlans,
);
