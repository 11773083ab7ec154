// The secret that an installation's servers and workers share. Temporal never sees it.
import { createCipheriv, createDecipheriv, createHmac, timingSafeEqual } from 'node:crypto';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import * as z from 'zod';
import { PawlError } from './failure.ts';
import type { OperationContext } from './progress.ts';

/** This is a stored format. */
export const StoredKey = z.object({
  secret: z.base64().length(44),
  /** The UUID of the Temporal namespace that it serves. */
  installation: z.string(),
  /** The runs and schedules that were there before the key, and so have no signature. */
  inherited: z.array(z.string()),
});
export type StoredKey = z.output<typeof StoredKey>;

type Place = Pick<OperationContext, 'context' | 'namespace'>;

/** The names under which the text of a user's documents travels in requests, steps' arguments and plans. */
const DOCUMENT_FIELDS = new Set(['documents', 'subscriptionConfig', 'config', 'manifests']);
const ENCRYPTED = /^encrypted(-deflated)?:([\w-]{38,})$/;
/** History holds a copy for many of an operation's steps, so a longer text is compressed. */
const MAX_PLAIN_LENGTH = 256 << 10;
const [IV_BYTES, TAG_BYTES] = [12, 16];

export class Key {
  readonly #secret: Buffer;
  readonly #inherited: ReadonlySet<string>;

  constructor({ secret, inherited }: StoredKey) {
    this.#secret = Buffer.from(secret, 'base64');
    this.#inherited = new Set(inherited);
  }

  /** It tells keys apart, and nothing of their secrets. */
  get id(): string {
    return this.sign('id').toString('hex', 0, 6);
  }

  inherits(name: string): boolean {
    return this.#inherited.has(name);
  }

  /** The first part must name the purpose, so that a signature for one is of no use for another. */
  sign(...parts: readonly (string | Uint8Array)[]): Buffer {
    const hmac = createHmac('sha256', this.#secret);
    for (const part of parts) hmac.update(`${Buffer.byteLength(part)}:`).update(part);
    return hmac.digest();
  }

  verifies(signature: Uint8Array | undefined, ...parts: readonly (string | Uint8Array)[]): boolean {
    return signature?.length === 32 && timingSafeEqual(signature, this.sign(...parts));
  }

  /** Equal documents give equal text, so that fingerprints and digests can compare them. */
  encrypt<T>(value: T, { context, namespace }: Place): T {
    return mapDocuments(value, (text) => {
      const plain = packed(text);
      const iv = this.sign('iv', context, namespace, plain).subarray(0, IV_BYTES);
      const cipher = createCipheriv('aes-256-gcm', this.sign('encryption', context, namespace), iv);
      const bytes = Buffer.concat([iv, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
      return `encrypted${text.length > MAX_PLAIN_LENGTH ? '-deflated' : ''}:${bytes.toString('base64url')}`;
    });
  }

  /** Text that a history of format 1 holds in clear is left as it is. */
  decrypt<T>(value: T, { context, namespace }: Place): T {
    return mapDocuments(value, (text) => {
      const [, isDeflated, encoded] = ENCRYPTED.exec(text) ?? [];
      if (encoded === undefined) return text;
      const bytes = Buffer.from(encoded, 'base64url');
      const secret = this.sign('encryption', context, namespace);
      const cipher = createDecipheriv('aes-256-gcm', secret, bytes.subarray(0, IV_BYTES));
      try {
        cipher.setAuthTag(bytes.subarray(-TAG_BYTES));
        const plain = Buffer.concat([cipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), cipher.final()]);
        return (isDeflated ? inflateRawSync(plain) : plain).toString();
      } catch {
        throw new PawlError('FORBIDDEN', "the request's documents were encrypted with another key than this one", {
          nextStep: 'Start a new operation, or delete the schedule and create it again',
        });
      }
    });
  }

  /** For showing what is stored, which must work also after the key has changed. */
  decryptIfAble<T>(value: T, place: Place): T {
    try {
      return this.decrypt(value, place);
    } catch {
      return value;
    }
  }
}

/** About as many bytes as the value has in history, before its documents are encoded. */
export function storedSizeOf(value: object): number {
  return Buffer.byteLength(JSON.stringify(mapDocuments(value, (text) => 'x'.repeat(packed(text).length))));
}

function packed(text: string): Buffer {
  return text.length > MAX_PLAIN_LENGTH ? deflateRawSync(text) : Buffer.from(text);
}

function mapDocuments<T>(value: T, change: (text: string) => string): T {
  if (Array.isArray(value)) return value.map((item: unknown) => mapDocuments(item, change)) as T;
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, inner]: [string, unknown]) => [
      name,
      typeof inner === 'string' && DOCUMENT_FIELDS.has(name) ? change(inner) : mapDocuments(inner, change),
    ]),
  ) as T;
}
