import type { Outcome } from '../operations/protocol.ts';
import { asActivity } from './activity.ts';
import { AdmittedRuns } from './admitted-runs.ts';
import type { Deps } from './deps.ts';
import { acquireLock, releaseLock } from './lock.ts';
import { createCatalog, restoreCatalog } from './olm/catalog.ts';
import {
  deleteCatalogs,
  deleteCRDs,
  deleteCSVs,
  deleteOperatorGroup,
  deleteSubscription,
  orphanCSVs,
} from './olm/cleanup.ts';
import { configureSubscription, restoreConfig, saveConfig } from './olm/configure.ts';
import { createIndexCatalog } from './olm/index-catalog.ts';
import { approveInstallPlan, waitForInstallPlan } from './olm/install-plan.ts';
import { findLeftovers } from './olm/leftovers.ts';
import { loadBundle } from './olm/load.ts';
import { getInstalledCSV, watchStability } from './olm/operator.ts';
import { planCleanup } from './olm/plan-cleanup.ts';
import { preflight } from './olm/preflight.ts';
import { prune } from './olm/prune.ts';
import { awaitUpgradeable } from './olm/replacement.ts';
import { saveRollback, surveyRollback } from './olm/rollback.ts';
import { createSubscription, discardPlans, ensureOperatorGroup, updateSubscription } from './olm/subscribe.ts';
import { launchScheduled } from './schedule.ts';
import type { Step } from './step.ts';
import { checkWindow } from './window.ts';

const loaders: (() => Promise<unknown>)[] = [];

/** The Kafka library is a third of a worker's start, which an OLM command should not pay. */
function lazily<Args, Result>(load: () => Promise<(step: Step, args: Args) => Promise<Result>>) {
  loaders.push(load);
  return async (step: Step, args: Args) => (await load())(step, args);
}

/** For a worker of many operations, whose heartbeats would stall while it loads a step. */
export async function loadAllSteps(): Promise<void> {
  await Promise.all(loaders.map((load) => load()));
}

/** The names are activity types in stored histories: never rename one. */
const STEPS = {
  acquireLock,
  releaseLock,
  checkWindow,
  loadBundle,
  preflight,
  createCatalog,
  ensureOperatorGroup,
  createSubscription,
  waitForInstallPlan,
  approveInstallPlan,
  getInstalledCSV,
  createIndexCatalog,
  updateSubscription,
  discardPlans,
  orphanCSVs,
  watchStability,
  prune,
  saveRollback,
  surveyRollback,
  restoreCatalog,
  planCleanup,
  deleteSubscription,
  deleteCRDs,
  deleteCSVs,
  deleteCatalogs,
  deleteOperatorGroup,
  findLeftovers,
  awaitUpgradeable,
  configureSubscription,
  saveConfig,
  restoreConfig,
  planRoll: lazily(async () => (await import('./kafka/plan.ts')).planRoll),
  reviewRoll: lazily(async () => (await import('./kafka/plan.ts')).reviewRoll),
  chooseBroker: lazily(async () => (await import('./kafka/choose.ts')).chooseBroker),
  restartBroker: lazily(async () => (await import('./kafka/restart.ts')).restartBroker),
  pauseOperator: lazily(async () => (await import('./kafka/operator.ts')).pauseOperator),
  resumeOperator: lazily(async () => (await import('./kafka/operator.ts')).resumeOperator),
  planApply: lazily(async () => (await import('./declared/plan.ts')).planApply),
  checkPrecedence: lazily(async () => (await import('./declared/precedence.ts')).checkPrecedence),
  ensurePodSetCrd: lazily(async () => (await import('./declared/write.ts')).ensurePodSetCrd),
  issueCertificates: lazily(async () => (await import('./declared/write.ts')).issueCertificates),
  writeObjects: lazily(async () => (await import('./declared/write.ts')).writeObjects),
  awaitNodes: lazily(async () => (await import('./declared/nodes.ts')).awaitNodes),
  awaitVolumes: lazily(async () => (await import('./declared/nodes.ts')).awaitVolumes),
  reconfigure: lazily(async () => (await import('./declared/reconfigure.ts')).reconfigure),
  verifyNodes: lazily(async () => (await import('./declared/verify.ts')).verifyNodes),
  retireNodes: lazily(async () => (await import('./declared/finish.ts')).retireNodes),
  raiseMetadataVersion: lazily(async () => (await import('./declared/finish.ts')).raiseMetadataVersion),
  planDelete: lazily(async () => (await import('./declared/delete.ts')).planDelete),
  stopNodes: lazily(async () => (await import('./declared/delete.ts')).stopNodes),
  deleteObjects: lazily(async () => (await import('./declared/delete.ts')).deleteObjects),
};

export type StepName = keyof typeof STEPS;
export type StepArgs<Name extends StepName> = Parameters<(typeof STEPS)[Name]>[1];
export type StepResult<Name extends StepName> = Awaited<ReturnType<(typeof STEPS)[Name]>> & Outcome;

export function createActivities(deps: Deps): object {
  const runs = new AdmittedRuns(deps.temporal, deps.key);
  const bodies = Object.entries<(step: Step, args: never) => Promise<unknown>>(STEPS);
  return {
    ...Object.fromEntries(bodies.map(([name, body]) => [name, asActivity(deps, runs, name, body)])),
    launchScheduled: (id: string) => launchScheduled(deps, id),
  };
}
