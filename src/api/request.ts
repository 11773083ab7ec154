// From a message to a checked request, and to where it will run.
import { create, type DescMessage, type MessageInitShape, toJson } from '@bufbuild/protobuf';
import type * as z from 'zod';
import { Operations } from '../gen/pawl/v1/operations_pb.ts';
import { messageOf, PawlError } from '../operations/failure.ts';
import type { KafkaStatus, KafkaStatusRequest, Work } from '../operations/kafka-status.ts';
import { type Key, storedSizeOf } from '../operations/key.ts';
import { type Kind, newOperationId, requestOf } from '../operations/kind.ts';
import type { NewOperation } from '../operations/launch.ts';
import type { Memo, Origin } from '../operations/progress.ts';
import { type CommonRequest, type Naming, parseInput } from '../operations/request.ts';

/** Where new operations run. */
export interface Placement {
  /** Fills in the context and its namespace. Throws a PawlError for a context that the workers do not have. */
  locate(context: string | undefined): { context: string; server: string; namespace: string; origin?: Origin };
  taskQueue(id: string): string;
  /** Absent for a command that only reads and steers the operations of a server. */
  readonly key?: Key;
  /** How long a call to Temporal may take, if not as long as a caller of a server would wait. */
  readonly deadlineMs?: number;
  readonly terms?: NewOperation['terms'];
  /** True for a server, which runs a worker itself. */
  readonly hasWorker?: boolean;
  /** Whether it is certain that no worker reads the operation's signals just now. */
  isUnattended?(memo: Memo): boolean;
  /** Asks the operation's cluster and registry why it no longer stands for its request. */
  whyOutdated(memo: Memo): Promise<string | undefined>;
  /** Asks a Kafka cluster's nodes. `unfinished` are the operations on it that this Temporal has. */
  kafkaStatus(
    request: KafkaStatusRequest & { context: string; namespace: string },
    unfinished: readonly Work[],
  ): Promise<KafkaStatus>;
}

const PROTO_NAMES: Naming = {
  field: (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
  help: 'Correct the request; reflection describes its fields',
};

/** Each costs an access review. */
const MAX_SECRETS = 50;
/** Aliases in YAML can make a request larger than it was sent. History holds a copy for many of its steps. */
const MAX_STORED_KIB = 512;

export function newOperation(kind: Kind, message: object, placement: Placement): NewOperation {
  const payload = jsonOf(Operations.method[kind.field].input, message);
  const request = requestOf(kind, payload, PROTO_NAMES);
  expectModest(kind, request);
  const { context, server, origin, ...located } = placement.locate(request.context);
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
    server,
    namespace: request.namespace ?? located.namespace,
    target: kind.target(request),
  };
  return { operation, request, payload, taskQueue: placement.taskQueue(id), origin, terms: placement.terms };
}

function expectModest(kind: Kind, request: CommonRequest): void {
  const isPacked = kind.field === 'applyKafka';
  if ((isPacked ? storedSizeOf(request) : Buffer.byteLength(JSON.stringify(request))) > MAX_STORED_KIB << 10)
    throw new PawlError(
      'INVALID_REQUEST',
      `${isPacked ? 'compressed' : 'written out'}, the request is larger than ${MAX_STORED_KIB} KiB`,
      {
        nextStep: isPacked ? 'Apply the topics and users in several parts' : 'Send less',
      },
    );
  if (new Set(kind.reach?.(request).secrets).size > MAX_SECRETS)
    throw new PawlError('INVALID_REQUEST', `the request names over ${MAX_SECRETS} Secrets`, {
      nextStep: 'Keep several keys in one Secret',
    });
}

export function read<T>(schema: z.ZodType<T>, input: DescMessage, message: object): T {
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
