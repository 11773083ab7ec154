import type { Command } from 'commander';
import { PawlError } from '../operations/failure.ts';
import { type Cli, examples, outputOption, repeated, wholeNumber } from './flags.ts';
import { print, printJson } from './output.ts';

interface Flags {
  readonly at?: string;
  readonly timeZone?: string;
  readonly freeze?: string[];
  readonly count: number;
  readonly output: 'text' | 'json';
}

export function addWindowCommands(parent: Command, cli: Cli): void {
  parent
    .command('check')
    .description('tell whether a window is open, and when it next opens; exits with 0 if it is open and 1 if not')
    .argument('<windows...>', 'such as "Sat,Sun 22:00-04:00", or a Quartz expression')
    .option(
      '--at <time>',
      'such as 2026-12-26T22:30, in the time zone unless it ends with Z or an offset (default: now)',
    )
    .option('--time-zone <zone>', 'an IANA time zone (default: UTC)')
    .option('--freeze <from..to>', 'a period that overrides the windows; may be repeated', repeated)
    .option('--count <count>', 'how many openings to list', wholeNumber, 3)
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples(
        'pawl window check "Sat,Sun 22:00-04:00" --time-zone Europe/Berlin',
        'pawl window check "* * 0-1 ? * SUN" --at 2026-12-27T00:30',
      ),
    )
    .action(async (windows: string[], flags: Flags) => {
      cli.exitCode = await check(windows, flags);
    });
}

async function check(windows: string[], { at, timeZone, freeze, count, output }: Flags): Promise<number> {
  const [
    z,
    { parseInput },
    { calendarOf, timingFields },
    { openings, usableOpening },
    { BadWindow },
    { formatTime, parseTime },
  ] = await Promise.all([
    import('zod'),
    import('../operations/request.ts'),
    import('../operations/timing.ts'),
    import('../windows/calendar.ts'),
    import('../windows/quartz.ts'),
    import('../windows/zone.ts'),
  ]);
  const names: Record<string, string> = { window: 'the window', timeZone: '--time-zone', freeze: '--freeze' };
  const timing = parseInput(
    z.object(timingFields),
    { window: windows, timeZone, freeze },
    { field: (name) => names[name] ?? name, help: 'See --help' },
  );
  const calendar = calendarOf(timing);
  try {
    if (calendar.windows.length < windows.length)
      throw new BadWindow('"cluster" needs a target, so try it with the --dry-run of an operation');
    const atMs = at === undefined ? Date.now() : parseTime(at, calendar.timeZone);
    const found = [...openings(calendar, atMs, { lookBackDays: 40 }).take(Math.min(count, 1000) + 1)];
    const present = found.find(({ startMs }) => startMs <= atMs);
    const next = found.filter((opening) => opening !== present).slice(0, count);
    let warning: string | undefined;
    try {
      usableOpening(calendar, atMs);
    } catch (error) {
      warning = `an operation would refuse this, as ${(error as Error).message}`;
    }

    const time = (ms: number) => (ms === Infinity ? 'further notice' : formatTime(calendar.timeZone, ms));
    const iso = ({ startMs, endMs }: { startMs: number; endMs: number }) => ({
      start: new Date(startMs).toISOString(),
      end: endMs === Infinity ? undefined : new Date(endMs).toISOString(),
    });
    if (output === 'json')
      printJson({ open: present !== undefined, present: present && iso(present), next: next.map(iso), warning });
    else {
      const lines = next.map(({ startMs, endMs }) => `  ${time(startMs)} until ${time(endMs)}`);
      print([
        present ? `Open until ${time(present.endMs)}` : 'Closed',
        ...(lines.length > 0 ? ['Next openings:', ...lines] : []),
        ...(warning ? [`Warning: ${warning}`] : []),
      ]);
    }
    return present ? 0 : 1;
  } catch (error) {
    throw error instanceof BadWindow
      ? new PawlError('INVALID_REQUEST', error.message, { nextStep: 'See --help' })
      : error;
  }
}
