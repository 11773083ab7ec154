import { setTimeout as sleep } from 'node:timers/promises';
import { create, equals } from '@bufbuild/protobuf';
import type { Client } from '@temporalio/client';
import { KafkaStatusSchema } from '../gen/pawl/v1/kafka_status_pb.ts';
import {
  CheckOperationResponseSchema,
  ListOperationsResponseSchema,
  type Operation,
  OperationSchema,
  Operations,
} from '../gen/pawl/v1/operations_pb.ts';
import { isFinished, type OperationsApi, stateOf } from '../operations/api.ts';
import { kafkaStatusRequest } from '../operations/kafka-status.ts';
import type { Kind, KindField } from '../operations/kind.ts';
import { KINDS } from '../operations/kinds.ts';
import { equalTo } from '../operations/protocol.ts';
import { listRequest, steerRequest } from '../operations/request.ts';
import { calendarOf, expectOpening } from '../operations/timing.ts';
import { approve } from './approval.ts';
import { filterOf } from './filter.ts';
import { newOperation, type Placement, read } from './request.ts';
import { createScheduleService, type ScheduleService } from './schedules.ts';
import { type MayGet, Store } from './store.ts';

const WATCH_INTERVAL_MS = 400;
const { method } = Operations;

/** The API, with the further arguments by which a guard says who is calling. */
export type Service = Omit<OperationsApi, 'listOperations' | 'getKafkaStatus' | keyof ScheduleService> &
  ScheduleService & {
    getKafkaStatus(this: void, message: object, mayGet?: MayGet): ReturnType<OperationsApi['getKafkaStatus']>;
    listOperations(this: void, message: object, mayGet?: MayGet): ReturnType<OperationsApi['listOperations']>;
  };

export function createService(client: Client, placement: Placement): Service {
  const store = new Store(client, placement.key, placement.deadlineMs);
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

  const steer = (name: 'pause' | 'resume' | 'cancel') => async (message: object) => {
    const { id, ...steering } = read(steerRequest, method[`${name}Operation`].input, message);
    const { operation } = await store.get(id);
    // An operation that has finished is returned as it is, so that the call is safe to repeat.
    if (isFinished(operation)) return operation;
    await store.signal(id, name, steering);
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
    async approveOperation(message) {
      const { id, ...steering } = read(steerRequest, method.approveOperation.input, message);
      return approve(store, placement, id, steering);
    },
    ...createScheduleService(client, store, placement),

    async getOperation(message) {
      return (await store.get(read(steerRequest, method.getOperation.input, message).id)).operation;
    },

    async checkOperation(message) {
      const { memo } = await store.get(read(steerRequest, method.checkOperation.input, message).id);
      return create(CheckOperationResponseSchema, { outdated: await placement.whyOutdated(memo) });
    },

    async getKafkaStatus(message, mayGet) {
      const request = read(kafkaStatusRequest, method.getKafkaStatus.input, message);
      const { context, namespace: own } = placement.locate(request.context);
      const { namespace = own, name, selector } = request;
      const place = [
        equalTo('context', context),
        equalTo('namespace', namespace),
        equalTo('target', name ?? selector ?? ''),
      ];
      const { items } = await store.list(
        { pageSize: 20 },
        [...place, "ExecutionStatus = 'Running'"].join(' AND '),
        mayGet,
      );
      const unfinished = (await store.refresh(items))
        .map(({ operation }) => operation)
        .filter((operation) => !isFinished(operation) && !operation.dryRun)
        .map((operation) => ({
          id: operation.id,
          kind: operation.kind,
          state: stateOf(operation),
          blocker: operation.blocker?.message,
        }));
      return create(KafkaStatusSchema, await placement.kafkaStatus({ ...request, context, namespace }, unfinished));
    },

    async listOperations(message, mayGet) {
      const request = read(listRequest, method.listOperations.input, message);
      const { items, nextPageToken } = await store.list(request, filterOf(request), mayGet);
      // With no server, the question is often whether anything still moves, and the index cannot tell.
      return create(ListOperationsResponseSchema, {
        operations: (placement.hasWorker ? items : await store.refresh(items)).map(({ operation }) => operation),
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
