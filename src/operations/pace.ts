// How pods are restarted, for every kind of operation that does.
import * as z from 'zod';
import { flag, type Invocation, inGroup, pick } from './command.ts';
import { parseDurationMs } from './duration.ts';
import { listOf } from './list.ts';
import { duration, objectName } from './request.ts';

export const between = (min: number, max: number, what: string) => z.int(what).min(min, what).max(max, what);
const pods = listOf(objectName, 1000);
const topics = (form: RegExp, what: string) => listOf(z.string().regex(form, what), 1000);

export const paceFields = {
  skip: pods,
  replaceUnresponsive: pods,
  maxParallel: between(1, 100, 'must be from 1 to 100').default(1),
  isrMargin: between(0, 100, 'must be from 0 to 100').default(0),
  settle: duration.prefault('10s'),
  patience: duration.prefault('5m'),
  gracePeriod: duration
    .refine((text) => (parseDurationMs(text) ?? 1000) >= 1000, 'must be at least 1s, as pawl never forces a delete')
    .optional(),
  noElection: z.boolean().default(false),
  ignorePdb: z.boolean().default(false),
  allowUnavailable: topics(/^[\w.-]{1,249}$/, 'must name topics'),
  allowDataLoss: topics(/^([\w.-]{1,249}|\*)$/, 'must name topics, or be *'),
  allowQuorumLoss: z.boolean().default(false),
  canary: z.boolean().default(false),
};

export type Pace = z.output<z.ZodObject<typeof paceFields>>;

export const PACE_FLAGS = inGroup(
  'Pace and safety:',
  flag('--skip <pods>', 'never restart these pods', 'list'),
  flag('--replace-unresponsive <pods>', 'replace these pods if they do not answer', 'list'),
  flag('--max-parallel <count>', 'restart up to this many brokers together (default: 1)', 'number'),
  flag('--canary', 'change one broker first, then stop until "pawl ops approve"'),
  flag('--isr-margin <count>', 'keep this many in-sync replicas above min.insync.replicas', 'number'),
  flag('--settle <duration>', 'how long a node must be back in sync before the roll goes on (default: 10s)'),
  flag('--patience <duration>', 'how long a pod may take to come back, log recovery aside (default: 5m)'),
  flag('--grace-period <duration>', "how long a pod gets to shut down (default: the pod's own)"),
  flag('--no-election', 'do not move leaders back to their preferred brokers'),
  flag('--ignore-pdb', 'disregard disruption budgets'),
  flag(
    '--allow-unavailable <topics>',
    'accept that these topics, which cannot spare a replica, refuse writes meanwhile',
    'list',
  ),
  flag(
    '--allow-data-loss <topics>',
    "accept losing these topics' records where a pod's ephemeral storage has the only copy",
    'list',
  ),
  flag('--allow-quorum-loss', 'accept losing the quorum of one or two controllers meanwhile'),
);

export function paceFieldsIn(command: Invocation): Record<string, unknown> {
  const { election, gracePeriod } = command.flags;
  return {
    ...pick(command, ...Object.keys(paceFields)),
    noElection: election === false || undefined,
    // As for kubectl, a bare number is seconds.
    gracePeriod: typeof gracePeriod === 'string' ? gracePeriod.replace(/^\d+$/, '$&s') : undefined,
  };
}
