// The Operations service as plain calls. The gRPC server and client both speak it, and embedded use skips the wire.
import { create, type DescMethodUnary, fromJson, type MessageInitShape, type MessageShape } from '@bufbuild/protobuf';
import {
  Failure_TypeSchema,
  FailureSchema,
  type Operation,
  Operation_State,
  Operation_StateSchema,
  type Operations,
  type WatchOperationRequestSchema,
  type Failure as WireFailure,
} from '../gen/pawl/v1/operations_pb.ts';
import { type Failure, isFailureType } from './failure.ts';

type Methods = typeof Operations.method;
export type UnaryName = Exclude<keyof Methods, 'watchOperation'>;
export type Unary<Method extends Pick<DescMethodUnary, 'input' | 'output'>> = (
  request: MessageInitShape<Method['input']>,
) => Promise<MessageShape<Method['output']>>;

/** Every call rejects with a PawlError. */
export type OperationsApi = { readonly [Name in UnaryName]: Unary<Methods[Name]> } & {
  watchOperation(
    request: MessageInitShape<typeof WatchOperationRequestSchema>,
    signal: AbortSignal,
  ): AsyncIterable<Operation>;
};

export const FAILURE_TRAILER = 'pawl-failure-bin';

export function isFinished({ state }: Operation): boolean {
  return state === Operation_State.SUCCEEDED || state === Operation_State.FAILED || state === Operation_State.CANCELLED;
}

export function stateOf({ state }: Operation): string {
  return Operation_StateSchema.value[state]?.name ?? 'UNKNOWN';
}

export function failureToWire({ type, ...text }: Failure): WireFailure {
  return create(FailureSchema, { ...text, type: fromJson(FailureSchema, { type }).type });
}

/** A type that only a newer server knows is read as INTERNAL. */
export function failureFromWire({ type, message, object, nextStep }: WireFailure): Failure {
  const name = Failure_TypeSchema.value[type]?.name;
  return { type: isFailureType(name) ? name : 'INTERNAL', message, object: object || undefined, nextStep };
}
