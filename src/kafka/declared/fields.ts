// The fields that documents share. Scalars take a value however YAML has typed it.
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

export const objectName = textLike(/^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/, 'a Kubernetes name');
export const secretKey = textLike(/^[\w.-]+$/, 'the key of a Secret');
/** Kubernetes checks these itself, in a dry run before the first write. */
export const verbatim = z.looseObject({});

/** A map of text in which `problemOf` finds nothing wrong. */
export const checkedMap = (problemOf: (key: string, value: string) => string | false | undefined) =>
  z.record(z.string(), text).superRefine((map, context) => {
    for (const [key, value] of Object.entries(map)) {
      const message = problemOf(key, value);
      if (message) context.addIssue({ code: 'custom', path: [key], message });
    }
  });

export const ownMarks = checkedMap(
  (key) => /^(pawl\.dev|strimzi\.io)\/|^app\.kubernetes\.io\/managed-by$/.test(key) && 'is reserved',
).default({});

export const distinct =
  <T>(field: keyof T & string) =>
  (items: readonly T[], context: z.RefinementCtx) => {
    const index = items.findIndex(
      (item, at) => item[field] !== undefined && items.slice(0, at).some((other) => other[field] === item[field]),
    );
    if (index >= 0) context.addIssue({ code: 'custom', path: [index, field], message: 'is given twice' });
  };
