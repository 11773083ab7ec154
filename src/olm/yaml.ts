import { type ParseOptions, parseDocuments, UnreadableYaml } from '../yaml/documents.ts';
import { invalidBundle } from './refusal.ts';

/** The documents of one of a bundle's files. */
export function readDocuments(path: string, content: Buffer, options?: ParseOptions): unknown[] {
  try {
    return parseDocuments(path, content, options);
  } catch (error) {
    throw error instanceof UnreadableYaml ? invalidBundle(error.message) : error;
  }
}
