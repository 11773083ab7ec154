// The steps that every operation has.
import { Context } from '@temporalio/activity';
import type { Blocker } from '../operations/blocker.ts';
import { type OperationInput, SIGNATURE, type Terms } from '../operations/protocol.ts';
import { signedInput } from '../operations/signing-codec.ts';
import { expectOpening } from '../operations/timing.ts';
import { type Calendar, describeClosure } from '../windows/calendar.ts';
import { defineStep } from './define-step.ts';
import * as lock from './lock.ts';
import { leases } from './rights.ts';

export const acquireLock = defineStep(
  { disruptive: false, rights: [leases('get create update patch')] },
  lock.acquireLock,
);
export const releaseLock = defineStep(
  { disruptive: false, ignoresHolds: true, rights: [leases('get delete')] },
  lock.releaseLock,
);

/** Time zone rules change, so a workflow that used them would not replay. */
export const checkWindow = defineStep(
  { disruptive: false, rights: [] },
  async (_, { calendar }: { calendar: Calendar }): Promise<{ closed?: { forMs: number; blocker: Blocker } }> => {
    const { startMs } = expectOpening(calendar, 'TIMED_OUT');
    const nowMs = Date.now();
    if (startMs <= nowMs) return {};
    const blocker = { reason: 'WindowClosed', message: describeClosure(calendar, nowMs, startMs) } as const;
    return { closed: { forMs: startMs - nowMs, blocker } };
  },
);

/** Admits the run that will continue this one with this very input. Workflow code has no key. */
export const signRecord = defineStep(
  { disruptive: false, ignoresHolds: true, rights: [], keepsEncrypted: true },
  async ({ deps, run, operation }, input: OperationInput<unknown>) => {
    const { key, temporal, isExposed } = deps;
    const terms: Terms = {
      fingerprint: '',
      isExposed,
      ...run?.terms,
      continues: Context.current().info.workflowExecution?.runId,
    };
    const [payload] = await signedInput(key, temporal.options.namespace, operation.id, { ...input, signed: terms });
    return { terms, signature: [...(payload?.metadata?.[SIGNATURE] ?? [])] };
  },
);
