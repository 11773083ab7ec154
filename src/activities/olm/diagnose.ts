import type { Symptom } from '../../olm/diagnosis.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Step } from '../step.ts';

export type Diagnosis<T> = { readonly done: T } | { readonly blocker: Symptom };

/** OLM and the kubelet drop a symptom for a moment whenever they try again. */
const FORGET_AFTER_MS = 10_000;
/** A healthy step is over by then. An upgrade has five waits, and each ends half a pause late. */
const EAGER_FOR_MS = 6000;

/** As `step.waitFor`, but a symptom that outlasts its allowance is the cause of a failure. */
export function waitOrFail<T>(step: Step, look: () => Promise<Diagnosis<T>>): Promise<T> {
  const seen = new Map<string, { firstMs: number; lastMs: number }>();
  return step.waitFor(async () => {
    const diagnosis = await look();
    if ('done' in diagnosis) return diagnosis;
    if (!diagnosis.blocker.final) return step.spentMs < EAGER_FOR_MS ? { ...diagnosis, againInMs: 80 } : diagnosis;
    const { reason, message, object, final } = diagnosis.blocker;
    const nowMs = step.spentMs;
    const earlier = seen.get(reason);
    const firstMs = earlier && nowMs - earlier.lastMs < FORGET_AFTER_MS ? earlier.firstMs : nowMs;
    seen.set(reason, { firstMs, lastMs: nowMs });
    if (nowMs - firstMs < final.afterMs) return diagnosis;
    throw new PawlError('INSTALL_FAILED', message, { object, nextStep: final.nextStep, reason });
  });
}
