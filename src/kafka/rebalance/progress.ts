import { formatBytes, formatSeconds } from './amounts.ts';

/** How the whole run stood when a batch began. */
export interface Outlook {
  /** With those that have been moved. */
  readonly bytes: number;
  /** What the rest takes at the throttle. */
  readonly seconds?: number;
}

/** Once a batch has been copying for `elapsedSeconds`, its own speed counts if that is less than the throttle's. */
export function progressOf(
  { bytes, seconds = 0 }: Outlook,
  bytesBefore: number,
  bytesDone: number,
  elapsedSeconds = 0,
): string {
  const [left, copied] = [Math.max(bytes - bytesDone, 0), bytesDone - bytesBefore];
  const atThrottle = left > 0 ? (seconds * left) / (left + copied) : 0;
  const secondsLeft = Math.max(atThrottle, copied > 0 ? (elapsedSeconds * left) / copied : 0);
  const time = secondsLeft > 0 ? `, about ${formatSeconds(secondsLeft)} left` : '';
  return `${formatBytes(bytesDone)} of ${formatBytes(bytesDone + left)} done${time}`;
}
