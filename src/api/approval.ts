// An approval answers OK only if it counts.
import { setTimeout as sleep } from 'node:timers/promises';
import { equals } from '@bufbuild/protobuf';
import { type Action, ActionSchema, type Operation } from '../gen/pawl/v1/operations_pb.ts';
import { isFinished, stateOf } from '../operations/api.ts';
import { PawlError } from '../operations/failure.ts';
import type { Steering } from '../operations/steering.ts';
import type { Placement } from './request.ts';
import type { Store } from './store.ts';

/** Longer than a workflow task may take on a worker that has died. */
const ANSWER_WITHIN_MS = 8000;

export async function approve(store: Store, placement: Placement, id: string, steering: Steering): Promise<Operation> {
  const { operation, memo, wasReset } = await store.get(id);
  if (wasReset) throw conflict(id, `${id} was reset in Temporal, and cannot go on`);
  const { plan = operation.planDigest } = steering;
  // Repeating an approval that has counted is safe.
  if ((!operation.planDigest || isFinished(operation)) && hasApproved(operation.actions, plan)) return operation;
  expectWaiting(operation, plan);

  await store.signal(id, 'approve', { ...steering, plan });
  const deadlineMs = performance.now() + (placement.isUnattended?.(memo) ? 0 : ANSWER_WITHIN_MS);
  for (; ; await sleep(50)) {
    const present = (await store.get(id)).operation;
    // Times cannot tell which actions are new, as they come from several clocks.
    const isNew = (action: Action) => !operation.actions.some((old) => equals(ActionSchema, old, action));
    if (hasApproved(present.actions.filter(isNew), plan)) return present;
    if (present.planDigest !== plan || isFinished(present) || present.stalled || performance.now() >= deadlineMs) {
      // With no worker, the stored approval will count if nothing has come before it.
      expectWaiting(present, plan);
      return present;
    }
  }
}

function hasApproved(actions: readonly Action[], plan: string): boolean {
  return actions.some(({ verb }) => verb === `approve ${plan}`);
}

function expectWaiting(operation: Operation, plan: string): void {
  const { id, planDigest, requested } = operation;
  if (stateOf(operation) === 'PAUSED')
    throw new PawlError('CONFLICT', `${id} is PAUSED, and waits for no approval`, {
      nextStep: `Run "pawl ops resume ${id}" first, which then asks again`,
    });
  if (!planDigest || isFinished(operation))
    throw conflict(id, `${id} is ${stateOf(operation)}, and waits for no approval`);
  if (plan !== planDigest) throw conflict(id, `${id} waits with the plan ${planDigest}, not ${plan}`);
  if (requested) throw conflict(id, `${id} waits for no approval, as a ${requested} has been requested`);
}

function conflict(id: string, message: string): PawlError {
  return new PawlError('CONFLICT', message, { nextStep: `See it with "pawl ops get ${id}"` });
}
