import { proxyActivities, setCurrentDetails, sleep } from '@temporalio/workflow';
import type { Launched } from '../activities/schedule.ts';
import { asText } from '../operations/markdown.ts';
import type { Recurrence } from '../operations/schedule.ts';

const { launchScheduled } = proxyActivities<{ launchScheduled(this: void, id: string): Promise<Launched> }>({
  startToCloseTimeout: '10s',
  retry: { maximumInterval: '5s' },
});

const LOOKS = 20;
/** So that changed time zone rules are noticed. */
const LONGEST_SLEEP_MS = 86_400_000;

/**
 * Temporal's own calendars skip or double a time on the days that clocks change. So the Schedule only ticks every
 * minute to keep one of these alive, and this sleeps until the window opens. Its timer fires after an outage too.
 */
export async function FollowSchedule({ id }: Recurrence): Promise<void> {
  for (let looks = 1; ; looks++) {
    const { outcome, lookAgainInMs } = await launchScheduled(id);
    // It ends only when the next look is far off, as its successor may start a minute late.
    if (lookAgainInMs === undefined || (looks >= LOOKS && lookAgainInMs > 120_000) || looks >= 50 * LOOKS) return;
    const sleepMs = Math.min(Math.max(lookAgainInMs, 1), LONGEST_SLEEP_MS);
    setCurrentDetails(`${asText(outcome)}. The next look is at ${new Date(Date.now() + sleepMs).toISOString()}.`);
    await sleep(sleepMs);
  }
}
