// Whoever reaches Temporal can write any payload. This codec lets the field `signed` through only where pawl wrote it.
import {
  defaultPayloadConverter,
  type Payload,
  type PayloadCodec,
  type SerializationContext,
} from '@temporalio/common';
import type { Key } from './key.ts';
import { UNREADABLE, SIGNATURE } from './protocol.ts';

/** The signature is in the metadata, so the Temporal UI shows payloads as ever. */
export class SigningCodec implements PayloadCodec {
  readonly #key: Key;
  readonly #signs: SerializationContext['type'];

  /**
   * A client signs for workflows, and a worker only for activities. A workflow that a stranger started returns what
   * the stranger likes, and that must not pass for a request.
   */
  constructor(key: Key, signs: 'workflow' | 'activity') {
    this.#key = key;
    this.#signs = signs;
  }

  async encode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    const [first, ...rest] = payloads;
    if (!first || context?.type !== this.#signs) return payloads;
    if (!payloads.some(({ data }) => Buffer.from(data ?? []).includes('"signed":'))) return payloads;
    const signature = this.#key.sign(...signedParts(payloads, context));
    return [{ ...first, metadata: { ...first.metadata, [SIGNATURE]: signature } }, ...rest];
  }

  async decode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    const signature = payloads[0]?.metadata?.[SIGNATURE];
    return signature && this.#key.verifies(signature, ...signedParts(payloads, context))
      ? payloads
      : payloads.map(asUnsigned);
  }
}

/** One signature covers all arguments and their recipient, so none can be moved or exchanged. */
function signedParts(payloads: readonly Payload[], context: SerializationContext | undefined): (string | Uint8Array)[] {
  const recipient = [
    context?.type,
    context && 'workflowId' in context && context.workflowId,
    context?.type === 'activity' && context.activityId,
  ];
  return [
    'payloads',
    JSON.stringify(recipient),
    ...payloads.flatMap(({ metadata, data }) => [metadata?.encoding ?? '', data ?? '']),
  ];
}

function asUnsigned(payload: Payload): Payload {
  try {
    const value: unknown = defaultPayloadConverter.fromPayload(payload);
    const claimsSignature = typeof value === 'object' && value !== null && 'signed' in value;
    return claimsSignature ? defaultPayloadConverter.toPayload({ ...value, signed: undefined }) : payload;
  } catch {
    // A signal that cannot be decoded would fail every workflow task from then on.
    return defaultPayloadConverter.toPayload({ [UNREADABLE]: true });
  }
}

/** The signed input of a run that a worker has its workflow continue with. */
export async function signedInput(key: Key, namespace: string, workflowId: string, input: object): Promise<Payload[]> {
  return new SigningCodec(key, 'workflow').encode([defaultPayloadConverter.toPayload(input)], {
    type: 'workflow',
    namespace,
    workflowId,
  });
}
