// How replicas are moved, for every kind of operation that does.
import * as z from 'zod';
import { formatBytes, formatCount, formatSeconds } from '../kafka/rebalance/amounts.ts';
import type { Totals } from '../kafka/rebalance/estimate.ts';
import { flag, inGroup } from './command.ts';
import { table } from './lines.ts';
import { between } from './pace.ts';
import { bytesPerSecond } from './throttle.ts';

export const moveFields = {
  throttle: z
    .string()
    .max(40)
    .refine((text) => {
      const rate = bytesPerSecond(text);
      return text === '0' || (rate >= 10_000 && rate <= 1e12);
    }, 'must be bytes a second from 10k on, such as 50M or 200Mi, or 0 for none')
    .default('50M'),
  batchSize: between(1, 200, 'must be from 1 to 200').default(50),
};

export const MOVE_FLAGS = inGroup(
  'Moving replicas:',
  flag(
    '--throttle <bytes-per-second>',
    'how fast each broker sends and receives copies; 0 for no limit (default: 50M)',
  ),
  flag('--batch-size <count>', 'how many replicas one broker receives in a batch, at most (default: 50)', 'number'),
);

const PAIR = 'must be a topic and its number of replicas, such as orders=3';
export const replicaCount = z.object({
  topic: z.string(PAIR).regex(/^[\w.-]{1,249}$/, PAIR),
  count: between(1, 32_767, PAIR),
  present: between(1, 32_767, 'must be a number of replicas').optional(),
});

const load = z.object({ replicas: z.int(), leaders: z.int(), bytes: z.number() });
export const totals = z.object({
  replicas: z.int(),
  bytes: z.number(),
  leaders: z.int(),
  partitions: z.int(),
  dropped: z.int().optional(),
});

/** It changes with every record, so it is no part of what an approval is bound to. */
export const movesEstimate = totals.extend({
  seconds: z.number().optional(),
  brokers: z.array(
    z.object({ id: z.int(), rack: z.string().optional(), before: load.optional(), after: load.optional() }),
  ),
});

export type MovesEstimate = z.output<typeof movesEstimate>;

export function describeTotals({ replicas, bytes, leaders, partitions, dropped }: Totals): string {
  const less = dropped ? `, dropping ${formatCount(dropped, 'replica')}` : '';
  return `${formatCount(replicas, 'replica')} (${formatBytes(bytes)}) and ${formatCount(leaders, 'leader')}, in ${formatCount(partitions, 'partition')}${less}`;
}

export function describeEstimate(estimate: MovesEstimate): string[] {
  const { partitions, seconds, brokers } = estimate;
  const rows = brokers.map(({ id, rack, before, after }) => {
    const cell = (figure: keyof z.output<typeof load>, format: (value: number) => string = String) =>
      [...new Set([before, after].map((each) => format(each?.[figure] ?? 0)))].join(' -> ');
    return [String(id), rack || '-', cell('replicas'), cell('leaders'), cell('bytes', formatBytes)];
  });
  const time = seconds ? `, which takes about ${formatSeconds(seconds)} at the throttle` : '';
  return [
    partitions > 0 ? `Would move ${describeTotals(estimate)}${time}:` : 'Would move nothing:',
    ...table([['BROKER', 'RACK', 'REPLICAS', 'LEADERS', 'BYTES'], ...rows]),
  ];
}
