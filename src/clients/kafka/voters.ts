// AddRaftVoter v0 and RemoveRaftVoter v0, which the library lacks.
import { createAPI, type Reader, Writer } from '@platformatic/kafka';

export interface Voter {
  readonly clusterId: string;
  readonly id: number;
  readonly directoryId: string;
}

export interface VoterEndpoint {
  readonly listener: string;
  readonly host: string;
  readonly port: number;
}

interface Answer {
  readonly errorCode: number;
  readonly errorMessage: string | null | undefined;
}

function decode(_correlationId: number, _key: number, _version: number, reader: Reader): Answer {
  reader.readInt32();
  return { errorCode: reader.readInt16(), errorMessage: reader.readNullableString() };
}

export const addVoter = createAPI<[voter: Voter, endpoint: VoterEndpoint, timeoutMs: number], Answer>(
  80,
  0,
  ({ clusterId, id, directoryId }: Voter, endpoint: VoterEndpoint, timeoutMs: number) =>
    Writer.create()
      .appendString(clusterId)
      .appendInt32(timeoutMs)
      .appendInt32(id)
      .appendUUID(directoryId)
      .appendArray([endpoint], (writer, { listener, host, port }) => {
        writer.appendString(listener).appendString(host).appendUnsignedInt16(port);
      })
      .appendTaggedFields(),
  decode,
);

export const removeVoter = createAPI<[voter: Voter], Answer>(
  81,
  0,
  ({ clusterId, id, directoryId }: Voter) =>
    Writer.create().appendString(clusterId).appendInt32(id).appendUUID(directoryId).appendTaggedFields(),
  decode,
);
