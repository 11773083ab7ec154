import { destination, type Logger, pino } from 'pino';

/** JSON lines on stderr, written at once so that none is lost at the leader-loss exit. */
export function createLogger(level: string): Logger {
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    destination({ fd: 2, sync: true }),
  );
}
