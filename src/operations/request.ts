import * as z from 'zod';
import { durationMs, parseDurationMs } from './duration.ts';
import { PawlError } from './failure.ts';
import { listOf } from './list.ts';
import { STATES } from './progress.ts';
import { timingFields } from './timing.ts';

const YEAR_MS = 365 * 24 * 3_600_000;
const MAX_PROBLEMS = 10;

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

export const crdNames = listOf(objectName, 500);

export const operationId = z
  .string({ error: 'is required' })
  .regex(
    /^[A-Za-z0-9][\w.:/@=+-]{0,199}$/,
    'must be up to 200 letters, digits and _.:/@=+- and start with a letter or digit',
  );

export const personName = z.string().regex(/^[^\p{Cc}]{1,200}$/u, 'must be a name of up to 200 characters');

/** The fields that every request has. */
export function commonFields(defaults: { timeout: string }) {
  return {
    requestId: operationId.optional(),
    context: z.string().min(1, 'must not be empty').max(253).optional(),
    namespace: namespaceName.optional(),
    dryRun: z.boolean().default(false),
    timeout: duration.prefault(defaults.timeout),
    ...timingFields,
    requireApproval: z.boolean().default(false),
    requester: personName.optional(),
  };
}

export type CommonRequest = z.output<z.ZodObject<ReturnType<typeof commonFields>>>;

export const steerRequest = z.object({
  id: operationId,
  reason: z.string().max(500, 'is too long').optional(),
  by: personName.optional(),
  abandon: z.boolean().optional(),
  plan: z.string().min(1, 'must not be empty').max(100, 'is too long').optional(),
});

const filter = z
  .string()
  .min(1, 'must not be empty')
  .max(1000, 'is too long')
  .regex(/^\P{Cc}*$/u, 'must be text without control characters')
  .optional();

export const listRequest = z.object({
  pageSize: z.int().min(1, 'must be from 1 to 1000').max(1000, 'must be from 1 to 1000').default(50),
  pageToken: z.string().optional(),
  states: listOf(
    z
      .string()
      .toUpperCase()
      .refine((name) => STATES.some((state) => state === name), `must be among ${STATES.join(', ')}`),
    50,
  ),
  kind: filter,
  context: filter,
  namespace: filter,
  target: filter,
  requester: filter,
  schedule: filter,
});

/** Validates input, calling each field what the caller calls it: `--dry-run` or `dry_run`. */
export function parseInput<T>(schema: z.ZodType<T>, input: unknown, naming: Naming): T {
  const parsed = schema.safeParse(input, { reportInput: true });
  if (parsed.success) return parsed.data;
  const { issues } = parsed.error;
  const problems = issues.slice(0, MAX_PROBLEMS).map(({ path, message, input: value }) => {
    const field = path.filter((part) => typeof part === 'string').join('.');
    const text = message.replace(/`([\w.]+)`/g, (_, other: string) => naming.field(other));
    const quoted = typeof value === 'string' ? `, not ${JSON.stringify(value.slice(0, 100))}` : '';
    return field === '' ? text : `${naming.field(field)} ${text}${quoted}`;
  });
  if (issues.length > MAX_PROBLEMS) problems.push(`and ${issues.length - MAX_PROBLEMS} more problems`);
  throw new PawlError('INVALID_REQUEST', problems.join('; '), { nextStep: naming.help });
}

export interface Naming {
  field(name: string): string;
  readonly help: string;
}
