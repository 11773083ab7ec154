import { ActivityFailure, defineSearchAttributeKey, SearchAttributeType } from '@temporalio/common';
import { proxyActivities, setCurrentDetails, workflowInfo } from '@temporalio/workflow';
import { asText } from '../operations/markdown.ts';
import type { Recurrence } from '../operations/schedule.ts';

const { startScheduledRun } = proxyActivities<{
  startScheduledRun(this: void, id: string, firedAtMs: number): Promise<string>;
}>({ startToCloseTimeout: '20s', retry: { maximumInterval: '5s' }, summary: 'start a run, if one is due' });

const FIRED_AT = defineSearchAttributeKey('TemporalScheduledStartTime', SearchAttributeType.DATETIME);

/** The action of every Schedule, at an opening and on a trigger. It says which run it has started, or fails with why it could not. */
export async function StartScheduledRun(recurrence: Recurrence | undefined): Promise<string> {
  const { typedSearchAttributes, startTime } = workflowInfo();
  const firedAt = typedSearchAttributes.get(FIRED_AT) ?? startTime;
  const outcome = await startScheduledRun(String(recurrence?.id), firedAt.getTime()).catch((error: unknown) => {
    throw error instanceof ActivityFailure ? (error.cause ?? error) : error;
  });
  setCurrentDetails(asText(outcome));
  return outcome;
}
