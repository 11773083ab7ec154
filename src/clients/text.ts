import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';

/** A file's text without its byte order mark. It throws on bytes that are not text, as a guess could change a value. */
export function decodeText(content: Uint8Array): string {
  return new TextDecoder(getBOMEncoding(content) ?? 'utf-8', { fatal: true }).decode(content);
}
