// Calls that change many things at once, each of which Kafka may refuse by itself.
import { protocolErrorsCodesById } from '@platformatic/kafka';
import type { Refusal } from './answers.ts';
import { KafkaError } from './error.ts';

/** A controller that is writing thousands of records answers late. The connection itself gives up after 20 s. */
export const BATCH_TIMEOUT_MS = 18_000;
/** Kafka fails a request as a whole if it makes over 10,000 records. */
const RECORDS_PER_REQUEST = 5000;

/** Asking again would not change these answers. */
const FINAL = new Set([
  'CLUSTER_AUTHORIZATION_FAILED',
  'INVALID_CONFIG',
  'INVALID_PARTITIONS',
  'INVALID_REPLICATION_FACTOR',
  'INVALID_REPLICA_ASSIGNMENT',
  'INVALID_REQUEST',
  'INVALID_TOPIC_EXCEPTION',
  'POLICY_VIOLATION',
  'REASSIGNMENT_IN_PROGRESS',
  'SECURITY_DISABLED',
  'TOPIC_AUTHORIZATION_FAILED',
  'TOPIC_DELETION_DISABLED',
  'UNACCEPTABLE_CREDENTIAL',
  'UNKNOWN_SERVER_ERROR',
  'UNSUPPORTED_SASL_MECHANISM',
  'UNSUPPORTED_VERSION',
]);

interface Answer {
  readonly errorCode: number;
  readonly errorMessage?: string | null;
}

export function nameOfError({ errorCode }: Answer): string {
  return protocolErrorsCodesById[errorCode] ?? `error ${errorCode}`;
}

/** Undefined for success, and for an error among `harmless`. One that may pass is thrown, to be tried again. */
export function refusalOf(answer: Answer | undefined, ...harmless: string[]): Refusal | undefined {
  if (!answer) throw new KafkaError('rejected', 'it has left out an answer');
  const error = nameOfError(answer);
  if (answer.errorCode === 0 || harmless.includes(error)) return undefined;
  if (!FINAL.has(error)) throw new KafkaError('rejected', `Kafka answers ${error}`);
  return { error, message: (answer.errorMessage || error).replace(/\.\s*$/, '').slice(0, 300) };
}

/** Of a request that places replicas. Kafka blames their number if all brokers are fenced, as busy ones can be for a moment. */
export function placementRefusalOf(answer: Answer, validateOnly: boolean): Refusal | undefined {
  if (!answer.errorMessage?.includes('All brokers are currently fenced')) return refusalOf(answer);
  if (validateOnly) return undefined;
  throw new KafkaError('rejected', 'Kafka can place no replica while all brokers are fenced');
}

/** An item that is too large for any batch gets one to itself, so that it fails alone. */
export function batchesOf<T>(items: readonly T[], recordsOf: (item: T) => number = () => 1): T[][] {
  const batches: T[][] = [];
  let room = 0;
  for (const item of items) {
    if (recordsOf(item) > room) {
      batches.push([]);
      room = RECORDS_PER_REQUEST;
    }
    batches.at(-1)?.push(item);
    room -= recordsOf(item);
  }
  return batches;
}

/** The refusals of all batches, by the name of what each is about. */
export async function inBatches<T>(
  items: readonly T[],
  recordsOf: (item: T) => number,
  send: (batch: T[]) => Promise<(readonly [name: string, refusal: Refusal | undefined])[]>,
): Promise<Map<string, Refusal>> {
  const refusals = new Map<string, Refusal>();
  for (const batch of batchesOf(items, recordsOf))
    for (const [name, refusal] of await send(batch)) if (refusal) refusals.set(name, refusal);
  return refusals;
}
