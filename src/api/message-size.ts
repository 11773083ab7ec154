// How large a request may be. It is judged before the request is decoded, which takes time for every field.
import { BinaryReader } from '@bufbuild/protobuf/wire';
import type { ServiceDefinition } from '@grpc/grpc-js';
import { ApplyKafkaRequestSchema } from '../gen/pawl/v1/apply_kafka_pb.ts';
import { PawlError } from '../operations/failure.ts';

const MAX_KIB = 256;
/** For the one field that may hold thousands of topics. */
export const MAX_DOCUMENTS_BYTES = 8 << 20;

/** What a request that is too large is decoded to. */
const TOO_LARGE = {};

export function withSizeLimits(service: ServiceDefinition): ServiceDefinition {
  return Object.fromEntries(
    Object.entries(service).map(([name, method]) => {
      const fits = (bytes: Buffer) =>
        bytes.length <= MAX_KIB << 10 || (name === 'applyKafka' && hasOneLargeField(bytes));
      const requestDeserialize = (bytes: Buffer): unknown =>
        fits(bytes) ? method.requestDeserialize(bytes) : TOO_LARGE;
      return [name, { ...method, requestDeserialize }];
    }),
  );
}

export function expectFitting(request: object): void {
  if (request !== TOO_LARGE) return;
  throw new PawlError(
    'INVALID_REQUEST',
    `the request is larger than ${MAX_KIB} KiB, which only an apply's documents may be`,
    {
      nextStep: 'Send less',
    },
  );
}

function hasOneLargeField(bytes: Buffer): boolean {
  const reader = new BinaryReader(bytes);
  for (let documents = 0; reader.pos - documents <= MAX_KIB << 10; ) {
    if (reader.pos >= reader.len) return true;
    const [number, type] = reader.tag();
    const { length } = reader.skip(type, number);
    if (number === ApplyKafkaRequestSchema.field.documents.number) documents = Math.max(documents, length);
  }
  return false;
}
