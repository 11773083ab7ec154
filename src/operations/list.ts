import * as z from 'zod';

/** The length is checked first, as zod would otherwise judge every item of a list that is too long. */
export function listOf<Item extends z.ZodType>(item: Item, max: number) {
  return z
    .array(z.custom<z.input<Item>>())
    .max(max, `is given too often: the limit is ${max}`)
    .pipe(z.array(item))
    .default([]);
}
