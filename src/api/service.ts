import { setTimeout as sleep } from 'node:timers/promises';
import { create, equals } from '@bufbuild/protobuf';
import type { Client } from '@temporalio/client';
import {
  CheckOperationResponseSchema,
  ListOperationsResponseSchema,
  type Operation,
  OperationSchema,
  Operations,
} from '../gen/pawl/v1/operations_pb.ts';
import { isFinished, type OperationsApi, stateOf } from '../operation/api.ts';
import { PawlError } from '../operation/failure.ts';
import { KINDS, type Kind, type KindField } from '../operation/kinds.ts';
import { SIGNALS } from '../operation/protocol.ts';
import { listRequest, steerRequest } from '../operation/request.ts';
import { calendarOf, expectOpening } from '../operation/timing.ts';
import { filterOf } from './filter.ts';
import { newOperation, type Placement, read } from './request.ts';
import { createScheduleService } from './schedules.ts';
import { Store } from './store.ts';

const WATCH_INTERVAL_MS = 400;
const { method } = Operations;

export function createService(client: Client, placement: Placement): OperationsApi {
  const store = new Store(client);
  const start = (kind: Kind) => async (message: object) => {
    const launch = newOperation(kind, message, placement);
    const calendar = calendarOf(launch.request);
    // A repeated request returns its operation also once the window is over.
    if (
      calendar.windows.length === launch.request.window.length &&
      calendar.windows.length > 0 &&
      !(await store.find(launch.operation.id))
    )
      expectOpening(calendar, 'INVALID_REQUEST');
    return (await store.start(launch)).operation;
  };

  const steer = (name: 'pause' | 'resume' | 'cancel' | 'approve') => async (message: object) => {
    const { id, ...steering } = read(steerRequest, method[`${name}Operation`].input, message);
    const { operation } = await store.get(id);
    // An operation that has finished is returned as it is, so that the call is safe to repeat.
    if (isFinished(operation)) return operation;
    if (name === 'approve') {
      const { plan = operation.planDigest } = steering;
      if (!operation.planDigest && operation.actions.some(({ verb }) => verb === `approve ${plan}`)) return operation;
      expectWaiting(operation, plan);
      steering.plan = plan;
    }
    await store.signal(id, SIGNALS[name], { ...steering, viaApi: true, time: new Date().toISOString() });
    return (await store.get(id)).operation;
  };

  return {
    ...(Object.fromEntries(KINDS.map((kind) => [kind.field, start(kind)])) as Record<
      KindField,
      ReturnType<typeof start>
    >),
    pauseOperation: steer('pause'),
    resumeOperation: steer('resume'),
    cancelOperation: steer('cancel'),
    approveOperation: steer('approve'),
    ...createScheduleService(client, store, placement),

    async getOperation(message) {
      return (await store.get(read(steerRequest, method.getOperation.input, message).id)).operation;
    },

    async checkOperation(message) {
      const { memo } = await store.get(read(steerRequest, method.checkOperation.input, message).id);
      return create(CheckOperationResponseSchema, { outdated: await placement.whyOutdated(memo) });
    },

    async listOperations(message) {
      const request = read(listRequest, method.listOperations.input, message);
      const { items, nextPageToken } = await store.list(request, filterOf(request));
      return create(ListOperationsResponseSchema, {
        operations: items.map(({ operation }) => operation),
        nextPageToken,
      });
    },

    async *watchOperation(message, signal) {
      const { id } = read(steerRequest, method.watchOperation.input, message);
      const over = new AbortController();
      // Only a shortcut past the last interval: polling alone would see the end too.
      let wakeUp = new AbortController();
      void store.ended(id, over.signal).then(() => wakeUp.abort());
      try {
        for (let last: Operation | undefined; !signal.aborted; ) {
          wakeUp = new AbortController();
          const { operation } = await store.get(id);
          if (!last || !equals(OperationSchema, last, operation)) yield operation;
          if (isFinished(operation)) return;
          last = operation;
          await sleep(WATCH_INTERVAL_MS, undefined, { signal: wakeUp.signal }).catch(() => undefined);
        }
      } finally {
        over.abort();
      }
    },
  };
}

function expectWaiting(operation: Operation, plan: string): void {
  const { id, planDigest } = operation;
  if (planDigest && plan === planDigest) return;
  const message = planDigest
    ? `${id} waits with the plan ${planDigest}, not ${plan}`
    : `${id} is ${stateOf(operation)}, and waits for no approval`;
  throw new PawlError('CONFLICT', message, { nextStep: `See it with "pawl ops get ${id}"` });
}
