// Reads a signal's data. One that was sent by hand from the Temporal UI may hold anything, or nothing.
import { UNREADABLE } from '../../operations/protocol.ts';
import type { Steering } from '../../operations/steering.ts';

const LENGTHS = { by: 200, reason: 500, plan: 100 } as const;

/** Gives what can be read, and `flaw` if that is not all. */
export function readSteering(verb: string, data: readonly unknown[]): { steering: Steering; flaw?: string } {
  const [first, ...more] = data;
  const isObject = typeof first === 'object' && !Array.isArray(first) && !ArrayBuffer.isView(first);
  const { signed, abandon, ...fields } = (isObject ? { ...first } : {}) as Record<string, unknown>;
  const text = (value: unknown, length: number) =>
    typeof value === 'string' && value ? value.slice(0, length) : undefined;
  // The codec has removed this field unless pawl signed it, which it may have done for another verb.
  const signature = signed as Steering['signed'];
  const steering = {
    reason: text(isObject ? fields.reason : first, LENGTHS.reason),
    by: text(fields.by, LENGTHS.by),
    // One that was meant to name a plan must not pass for one that names none.
    plan: fields.plan === undefined ? undefined : (text(fields.plan, LENGTHS.plan) ?? 'unreadable'),
    abandon: abandon === true,
    supersededBy: text(fields.supersededBy, LENGTHS.by),
    signed: signature?.verb === verb ? signature : undefined,
  };
  const flaws = [
    !isObject && first !== undefined && first !== '' && 'its data is not a JSON object',
    more.length > 0 && 'it has more than one piece of data',
    abandon !== undefined && 'only a cancel has the field "abandon"',
    ...Object.entries(fields).map(([name, value]) => flawOf(name, value)),
  ];
  return { steering, flaw: flaws.find((flaw) => typeof flaw === 'string') };
}

function flawOf(name: string, value: unknown): string | undefined {
  if (name === UNREADABLE) return 'its data is not JSON';
  if (!Object.hasOwn(LENGTHS, name))
    return `it has the field ${JSON.stringify(name.slice(0, 40))}, and only "by", "reason" and "plan" are known`;
  const length = LENGTHS[name as keyof typeof LENGTHS];
  return typeof value === 'string' && value.length <= length
    ? undefined
    : `its "${name}" is not text of up to ${length} characters`;
}
