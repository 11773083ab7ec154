import { Context } from '@temporalio/activity';
import type { Kind } from '../operations/kind.ts';
import { asActivity } from './activity.ts';
import { AdmittedRuns } from './admitted-runs.ts';
import { stepsIn } from './define-step.ts';
import type { Deps } from './deps.ts';
import { loadSteps } from './load.ts';
import * as runtime from './runtime.ts';
import { startScheduledRun } from './schedule.ts';

/** A worker loads only the kinds that it serves, as the Kafka library is a third of its start. */
export async function createActivities(deps: Deps, kinds: readonly Kind[]): Promise<object> {
  return activitiesOf(deps, [runtime, ...(await Promise.all(kinds.map(loadSteps)))]);
}

/** The activities for the steps that these modules export. */
export function activitiesOf(deps: Deps, modules: readonly object[]): object {
  const runs = new AdmittedRuns(deps.temporal, deps.key);
  return {
    ...Object.fromEntries(modules.flatMap(stepsIn).map(([name, step]) => [name, asActivity(deps, runs, name, step)])),
    startScheduledRun: (id: string, firedAtMs: number) => startScheduledRun(deps, id, firedAtMs),
    // Whoever could schedule this could cancel the run anyway, so it needs no admission.
    async cancelOwnRun() {
      const { workflowId = '', runId } = Context.current().info.workflowExecution ?? {};
      await deps.temporal.workflow.getHandle(workflowId, runId).cancel();
    },
  };
}
