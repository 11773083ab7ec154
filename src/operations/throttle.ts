import { quantity } from '../yaml/quantity.ts';

/** Takes "50M", "50Mi" or "50000000", also with "B" or "B/s" after it. It gives NaN for anything else. */
export function bytesPerSecond(throttle: string): number {
  const [, amount, unit = ''] = /^([\d.]+) ?([kKMG]i?)?(?:B(?:\/s)?)?$/.exec(throttle) ?? [];
  return Math.round(quantity(amount + (unit === 'K' ? 'k' : unit)));
}
