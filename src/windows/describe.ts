import type { Calendar } from './calendar.ts';

/** Such as "in the window Sat 22:00-04:00 (Europe/Berlin)". Workflows use this, so it must not read time zone rules. */
export function describeCalendar({ windows, utcWindows = [], freezes, timeZone }: Calendar): string {
  const open = [
    ...(windows.length > 0 ? [`in the window ${windows.join(' or ')} (${timeZone})`] : []),
    ...(utcWindows.length > 0 ? [`in the cluster's window ${utcWindows.join(' or ')} (UTC)`] : []),
  ];
  return `${open.join(' or ') || 'at any time'}${freezes.length > 0 ? `, except ${freezes.join(' and ')} (${timeZone})` : ''}`;
}
