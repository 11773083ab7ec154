import { createReadStream } from 'node:fs';
import { PawlError } from './failure.ts';

/** Reads a file, or standard input for "-". It stops soon after `limit` bytes. */
export async function readStart(file: string, limit: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (file === '-' ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      if ((size += chunk.length) > limit) break;
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const why = { ENOENT: 'does not exist', EISDIR: 'is a directory', EACCES: 'may not be read' }[code ?? ''];
    throw new PawlError('INVALID_REQUEST', why ? `${file} ${why}` : message, { nextStep: 'Name another file' });
  }
  return Buffer.concat(chunks);
}

export function nameOfFile(file: string): string {
  return file === '-' ? 'standard input' : file;
}
