// The fields by which a request says when it may disrupt.
import * as z from 'zod';
import { type Calendar, CLUSTER_WINDOWS, parseFreeze, usableOpening } from '../windows/calendar.ts';
import { parsePattern } from '../windows/pattern.ts';
import { BadWindow } from '../windows/quartz.ts';
import { isZone } from '../windows/zone.ts';
import { type FailureType, PawlError } from './failure.ts';

const parsedBy = (parse: (text: string) => unknown) =>
  z
    .array(
      z
        .string()
        .max(200, 'is too long')
        .superRefine((text, context) => {
          try {
            parse(text);
          } catch (error) {
            if (!(error instanceof BadWindow)) throw error;
            context.addIssue({
              code: 'custom',
              message: `${JSON.stringify(text)} cannot be read: ${error.message}`,
              input: {},
            });
          }
        }),
    )
    .max(50, 'is given too often')
    .default([]);

export const timingFields = {
  window: parsedBy((text) => text === CLUSTER_WINDOWS || parsePattern(text)),
  timeZone: z.string().refine(isZone, 'must be an IANA time zone such as Europe/Berlin').default('UTC'),
  freeze: parsedBy((text) => parseFreeze(text, 'UTC')),
};

export type Timing = z.output<z.ZodObject<typeof timingFields>>;

/** Without a cluster's own windows, which only its plan can tell. */
export function calendarOf({ window, freeze, timeZone }: Timing): Calendar {
  return { windows: window.filter((text) => text !== CLUSTER_WINDOWS), freezes: freeze, timeZone };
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
