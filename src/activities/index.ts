import type { Outcome } from '../operation/protocol.ts';
import { asActivity } from './activity.ts';
import type { Deps } from './deps.ts';
import { chooseBroker, planRoll } from './kafka/plan.ts';
import { restartBroker } from './kafka/restart.ts';
import { acquireLock, releaseLock } from './lock.ts';
import { createCatalog } from './olm/catalog.ts';
import { approveInstallPlan, getInstalledCSV, waitForInstallPlan } from './olm/install-plan.ts';
import { loadBundle } from './olm/load.ts';
import { preflight } from './olm/preflight.ts';
import { createSubscription, ensureOperatorGroup } from './olm/subscribe.ts';
import type { Step } from './step.ts';

/** The names are activity types in stored histories: never rename one. */
const STEPS = {
  acquireLock,
  releaseLock,
  loadBundle,
  preflight,
  createCatalog,
  ensureOperatorGroup,
  createSubscription,
  waitForInstallPlan,
  approveInstallPlan,
  getInstalledCSV,
  planRoll,
  chooseBroker,
  restartBroker,
};

export type StepName = keyof typeof STEPS;
export type StepArgs<Name extends StepName> = Parameters<(typeof STEPS)[Name]>[1];
export type StepResult<Name extends StepName> = Awaited<ReturnType<(typeof STEPS)[Name]>> & Outcome;

export function createActivities(deps: Deps): object {
  const bodies = Object.entries<(step: Step, args: never) => Promise<unknown>>(STEPS);
  return Object.fromEntries(bodies.map(([name, body]) => [name, asActivity(deps, name, body)]));
}
