// The fields by which a request says when it may disrupt.
import * as z from 'zod';
import {
  type Calendar,
  CLUSTER_WINDOWS,
  expectSearchable,
  MAX_WINDOWS,
  parseFreeze,
  usableOpening,
} from '../windows/calendar.ts';
import { parsePattern } from '../windows/pattern.ts';
import { BadWindow } from '../windows/quartz.ts';
import { isZone } from '../windows/zone.ts';
import { type FailureType, PawlError } from './failure.ts';
import { listOf } from './list.ts';

const MAX_FREEZES = 50;

/** Turns a BadWindow into an issue. */
const checkedBy =
  <T>(check: (value: T) => unknown, lead: (value: T) => string) =>
  (value: T, context: z.RefinementCtx) => {
    try {
      if (context.issues.length === 0) check(value);
    } catch (error) {
      if (!(error instanceof BadWindow)) throw error;
      context.addIssue({ code: 'custom', message: `${lead(value)}: ${error.message}`, input: {} });
    }
  };

const parsedBy = (parse: (text: string) => unknown) =>
  z
    .string()
    .max(200, 'is too long')
    .superRefine(checkedBy(parse, (text) => `${JSON.stringify(text)} cannot be read`));

const ownWindows = (texts: readonly string[]) => texts.filter((text) => text !== CLUSTER_WINDOWS);

export const timingFields = {
  window: listOf(
    parsedBy((text) => text === CLUSTER_WINDOWS || parsePattern(text)),
    MAX_WINDOWS,
  ).superRefine(
    checkedBy(
      (texts: string[]) => expectSearchable({ windows: ownWindows(texts) }),
      () => 'cannot be used',
    ),
  ),
  timeZone: z.string().refine(isZone, 'must be an IANA time zone such as Europe/Berlin').default('UTC'),
  freeze: listOf(
    parsedBy((text) => parseFreeze(text, 'UTC')),
    MAX_FREEZES,
  ),
};

export type Timing = z.output<z.ZodObject<typeof timingFields>>;

/** Without a cluster's own windows, which only its plan can tell. */
export function calendarOf({ window, freeze, timeZone }: Timing): Calendar {
  return { windows: ownWindows(window), freezes: freeze, timeZone };
}

export function expectOpening(
  calendar: Calendar,
  type: FailureType,
  lookBackDays = 0,
): ReturnType<typeof usableOpening> {
  try {
    return usableOpening(calendar, Date.now(), lookBackDays);
  } catch (error) {
    if (!(error instanceof BadWindow)) throw error;
    throw new PawlError(type, error.message, { nextStep: 'See its openings with "pawl window check"' });
  }
}
