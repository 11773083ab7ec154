// A failure as a gRPC status.
import { toBinary } from '@bufbuild/protobuf';
import { Metadata, type StatusObject, status } from '@grpc/grpc-js';
import { FailureSchema } from '../gen/pawl/v1/operations_pb.ts';
import { FAILURE_TRAILER, failureToWire } from '../operations/api.ts';
import { describeFailure, FAILURES, failureOf } from '../operations/failure.ts';
import { clip, oneLine } from '../operations/text.ts';

/** Many clients drop trailers of over 8 KiB, and these hold the failure twice: percent-encoded, and in base64. */
const MAX_BYTES = { message: 2400, nextStep: 600, object: 300 };

export function toStatus(error: unknown): StatusObject {
  const { type, message, nextStep, object } = failureOf(error);
  const failure = {
    type,
    message: clip(message, MAX_BYTES.message),
    nextStep: clip(nextStep, MAX_BYTES.nextStep),
    object: object && clip(object, MAX_BYTES.object),
  };
  const metadata = new Metadata();
  metadata.set(FAILURE_TRAILER, Buffer.from(toBinary(FailureSchema, failureToWire(failure))));
  // Tools such as grpcurl print the details as they are.
  const shown = (part: 'message' | 'nextStep') =>
    clip(oneLine(failure[part]).toWellFormed(), MAX_BYTES[part], (character) => encodeURI(character).length);
  const details = describeFailure({ type, message: shown('message'), nextStep: shown('nextStep') });
  return { code: status[FAILURES[type].status], details, metadata };
}
