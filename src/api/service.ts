import { setTimeout as sleep } from 'node:timers/promises';
import { create, type DescMessage, equals, type MessageInitShape, toJson } from '@bufbuild/protobuf';
import type * as z from 'zod';
import {
  ListOperationsResponseSchema,
  type Operation,
  OperationSchema,
  Operations,
} from '../gen/pawl/v1/operations_pb.ts';
import { isFinished, type OperationsApi } from '../operation/api.ts';
import { messageOf, PawlError } from '../operation/failure.ts';
import { KINDS, type Kind, type KindField, newOperationId } from '../operation/kinds.ts';
import type { Origin } from '../operation/progress.ts';
import { SIGNALS } from '../operation/protocol.ts';
import { listRequest, type Naming, parseInput, steerRequest } from '../operation/request.ts';
import type { Store } from './store.ts';

/** Where new operations run. */
export interface Placement {
  /** Fills in the context and its namespace. Throws a PawlError for a context that the workers do not have. */
  locate(context: string | undefined): { context: string; namespace: string; origin?: Origin };
  taskQueue(id: string): string;
}

const WATCH_INTERVAL_MS = 400;
const { method } = Operations;

const PROTO_NAMES: Naming = {
  field: (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
  help: 'Correct the request; reflection describes its fields',
};

export function createService(store: Store, placement: Placement): OperationsApi {
  const start = (kind: Kind) => async (message: object) => {
    const payload = jsonOf(method[kind.field].input, message);
    const request = parseInput(kind.request, payload, PROTO_NAMES);
    const { context, origin, ...located } = placement.locate(request.context);
    const local = origin ? undefined : kind.localInput?.(request);
    if (local)
      throw new PawlError('INVALID_REQUEST', `a server cannot read ${local}`, {
        nextStep: 'Push it as an image, or run without --server and PAWL_SERVER',
      });
    const id = request.requestId ?? newOperationId(kind, request);
    const operation = {
      id,
      kind: kind.name,
      context,
      namespace: request.namespace ?? located.namespace,
      target: kind.target(request),
    };
    return (await store.start({ operation, request, payload, taskQueue: placement.taskQueue(id), origin })).operation;
  };

  const steer = (name: 'pause' | 'resume' | 'cancel') => async (message: object) => {
    const { id, ...steering } = read(steerRequest, method[`${name}Operation`].input, message);
    const { operation } = await store.get(id);
    // An operation that has finished is returned as it is, so that the call is safe to repeat.
    if (isFinished(operation)) return operation;
    await store.signal(id, SIGNALS[name], steering);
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

    async getOperation(message) {
      return (await store.get(read(steerRequest, method.getOperation.input, message).id)).operation;
    },

    async listOperations(message) {
      const { items, nextPageToken } = await store.list(read(listRequest, method.listOperations.input, message));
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

function read<T>(schema: z.ZodType<T>, input: DescMessage, message: object): T {
  return parseInput(schema, jsonOf(input, message), PROTO_NAMES);
}

/** A message's JSON form leaves out fields that are unset, so that zod's defaults apply to them. */
function jsonOf(input: DescMessage, message: object): object {
  try {
    return toJson(input, create(input, message as MessageInitShape<DescMessage>)) as object;
  } catch (error) {
    throw new PawlError('INVALID_REQUEST', messageOf(error), { nextStep: PROTO_NAMES.help });
  }
}
