// The scalar fields of documents, which take a value however YAML has typed it.
import * as z from 'zod';

/** YAML gives a number or a boolean where the writer meant text. */
export const text = z
  .union([z.string(), z.number(), z.boolean()], 'must be text, a number, true or false')
  .transform(String);

export const textLike = (form: RegExp, what: string) => text.pipe(z.string().regex(form, `must be ${what}`));

export const whole = (min: number, max: number) => {
  const what = `must be a whole number from ${min} to ${max}`;
  const unquoted = (value: unknown) =>
    typeof value === 'string' && /^\s*\d+(\.0*)?\s*$/.test(value) ? Number(value) : value;
  return z.preprocess(unquoted, z.int(what).min(min, what).max(max, what));
};

export const flag = z.preprocess(
  (value) => (typeof value === 'string' && /^(true|false)$/i.test(value) ? /^t/i.test(value) : value),
  z.boolean(),
);
