import type { Blocker } from '../operations/blocker.ts';
import type { Outcome } from '../operations/protocol.ts';
import { expectOpening } from '../operations/timing.ts';
import { type Calendar, describeClosure } from '../windows/calendar.ts';
import type { Step } from './step.ts';

/** An activity, because time zone rules change, and a workflow that used them would not replay. */
export async function checkWindow(
  _: Step,
  { calendar }: { calendar: Calendar },
): Promise<Outcome & { closed?: { forMs: number; blocker: Blocker } }> {
  const { startMs } = expectOpening(calendar, 'TIMED_OUT');
  const nowMs = Date.now();
  if (startMs <= nowMs) return {};
  return {
    closed: {
      forMs: startMs - nowMs,
      blocker: { reason: 'WindowClosed', message: describeClosure(calendar, nowMs, startMs) },
    },
  };
}
