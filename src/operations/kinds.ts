import * as z from 'zod';
import type { Kind } from './kind.ts';
import * as registry from './registry.ts';
import type { CommonRequest } from './request.ts';

export const KINDS: readonly Kind[] = Object.values(registry);

export function kindNamed(name: string | null | undefined): Kind | undefined {
  return KINDS.find((kind) => kind.name === name);
}

/** A stored request lacks the fields that were added after its release. It is not judged again. */
export function withDefaults(kind: Kind | undefined, stored: CommonRequest): CommonRequest {
  const fields = kind?.request instanceof z.ZodObject ? Object.entries<z.ZodType>(kind.request.shape) : [];
  return { ...Object.fromEntries(fields.map(([name, field]) => [name, field.safeParse(undefined).data])), ...stored };
}
