// Temporal answers a damaged page token as if it were down, so ours carry a checksum.
import { crc32 } from 'node:zlib';
import { PawlError } from '../operations/failure.ts';

export function encodePageToken(cursor: Uint8Array): string {
  return cursor.length === 0 ? '' : `${Buffer.from(cursor).toString('base64url')}.${crc32(cursor).toString(36)}`;
}

export function decodePageToken(token: string): Uint8Array {
  const cursor = Buffer.from(token.split('.')[0] ?? '', 'base64url');
  if (encodePageToken(cursor) === token) return cursor;
  throw new PawlError('INVALID_REQUEST', 'page_token is not one that an earlier page returned', {
    nextStep: 'List again from the first page',
  });
}
