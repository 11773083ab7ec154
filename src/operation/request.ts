import * as z from 'zod';
import { durationMs, parseDurationMs } from './duration.ts';
import { PawlError } from './failure.ts';

const YEAR_MS = 365 * 24 * 3_600_000;

/** Comes out in protobuf's form, so that "2m" and "120s" are one request. */
export const duration = z
  .string()
  .refine(
    (text) => (parseDurationMs(text) ?? Infinity) <= YEAR_MS,
    'must be a duration such as 30s or 2m, up to a year',
  )
  .transform((text) => `${durationMs(text) / 1000}s`);

export const namespaceName = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'must be a namespace name (lower-case letters, digits and dashes)');

export const objectName = z
  .string({ error: 'is required' })
  .regex(/^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/, 'must be a Kubernetes name (lower-case letters, digits and dashes)');

export const operationId = z
  .string({ error: 'is required' })
  .regex(
    /^[A-Za-z0-9][\w.:/@=+-]{0,199}$/,
    'must be up to 200 letters, digits and _.:/@=+- and start with a letter or digit',
  );

/** The fields that every request has. */
export function commonFields(defaults: { timeout: string }) {
  return {
    requestId: operationId.optional(),
    context: z.string().min(1, 'must not be empty').max(253).optional(),
    namespace: namespaceName.optional(),
    dryRun: z.boolean().default(false),
    timeout: duration.prefault(defaults.timeout),
  };
}

export type CommonRequest = z.output<z.ZodObject<ReturnType<typeof commonFields>>>;

export const steerRequest = z.object({
  id: operationId,
  reason: z.string().max(500, 'is too long').optional(),
  abandon: z.boolean().optional(),
});

export const listRequest = z.object({
  pageSize: z.int().min(1, 'must be from 1 to 1000').max(1000, 'must be from 1 to 1000').default(50),
  pageToken: z.string().optional(),
});

/** Validates input, calling each field what the caller calls it: `--dry-run` or `dry_run`. */
export function parseInput<T>(schema: z.ZodType<T>, input: unknown, naming: Naming): T {
  const parsed = schema.safeParse(input, { reportInput: true });
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message, input: value }) => {
    const field = path.filter((part) => typeof part === 'string').join('.');
    const text = message.replace(/`([\w.]+)`/g, (_, other: string) => naming.field(other));
    const quoted = typeof value === 'string' ? `, not ${JSON.stringify(value.slice(0, 100))}` : '';
    return field === '' ? text : `${naming.field(field)} ${text}${quoted}`;
  });
  throw new PawlError('INVALID_REQUEST', problems.join('; '), { nextStep: naming.help });
}

export interface Naming {
  field(name: string): string;
  readonly help: string;
}
