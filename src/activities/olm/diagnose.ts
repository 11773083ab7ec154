import type { Symptom } from '../../olm/diagnosis.ts';
import { PawlError } from '../../operation/failure.ts';
import type { Step } from '../step.ts';

export type Examined<T> = { readonly done: T } | { readonly blocker: Symptom };

/** OLM and the kubelet drop a symptom for a moment whenever they try again. */
const FORGET_AFTER_MS = 10_000;
/** A healthy step is over by then. An upgrade has five waits, and each ends half a pause late. */
const EAGER_FOR_MS = 6000;

/** As `step.waitFor`, but a symptom that outlasts its allowance is the cause of a failure. */
export function waitOrFail<T>(step: Step, look: () => Promise<Examined<T>>): Promise<T> {
  const seen = new Map<string, { firstMs: number; lastMs: number }>();
  return step.waitFor(async () => {
    const examined = await look();
    if ('done' in examined) return examined;
    if (!examined.blocker.final) return step.spentMs < EAGER_FOR_MS ? { ...examined, againInMs: 80 } : examined;
    const { reason, message, object, final } = examined.blocker;
    const nowMs = step.spentMs;
    const earlier = seen.get(reason);
    const firstMs = earlier && nowMs - earlier.lastMs < FORGET_AFTER_MS ? earlier.firstMs : nowMs;
    seen.set(reason, { firstMs, lastMs: nowMs });
    if (nowMs - firstMs < final.afterMs) return examined;
    throw new PawlError('INSTALL_FAILED', message, { object, nextStep: final.nextStep });
  });
}
