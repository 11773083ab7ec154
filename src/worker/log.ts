import { destination, type Logger, pino } from 'pino';
import { escapeControls } from '../operations/json-text.ts';

/** JSON lines on stderr, written at once so that none is lost at the leader-loss exit. */
export function createLogger(level: string): Logger {
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      hooks: { streamWrite: escapeControls },
    },
    destination({ fd: 2, sync: true }),
  );
}
