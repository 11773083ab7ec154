// The changes that a plan lists.
import * as z from 'zod';

export const changes = z.array(z.object({ action: z.string(), object: z.string(), detail: z.string() }));

export function describeChange({ action, object, detail }: z.output<typeof changes>[number]): string {
  return `${action} ${object}${detail && `: ${detail}`}`;
}
