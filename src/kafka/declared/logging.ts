// Kafka's own configuration also logs to files inside the image, which nobody collects and a read-only root forbids.
import { hashOf } from './hash.ts';
import { loggerOf, ROOT_KEYS } from './loggers.ts';
import type { PodPart } from './pod-part.ts';
import type { Layout } from './layout.ts';
import type { Declaration } from './schema.ts';

const PATTERN = '[%d] %p %m (%c)%n';
const MONITOR_SECONDS = '5';

export function usesLog4j2({ kafka }: Declaration): boolean {
  return Number.parseInt(kafka.spec.kafka.version, 10) >= 4;
}

export function problemInLoggingFile(declaration: Declaration, content: string): string | false {
  const [form, what] = usesLog4j2(declaration)
    ? [/^\s*appender\./m, 'Log4j 2, which Kafka 4 uses']
    : [/^\s*log4j\.appender\./m, 'Log4j 1, which Kafka 3 uses'];
  if (!form.test(content)) return `has no appender in the properties format of ${what}`;
  const idsWith = (rest: string) =>
    new Set(Array.from(content.matchAll(new RegExp(`^[ \\t]*logger\\.([\\w-]+)\\.${rest}\\b`, 'gm')), ([, id]) => id));
  const [nameless] = usesLog4j2(declaration) ? idsWith('level').difference(idsWith('name')) : [];
  return nameless !== undefined && `lacks logger.${nameless}.name, without which Kafka does not start`;
}

/** Kafka 3 reads the first and Kafka 4 the second. Each node gets both, as it may restart in place during an upgrade. */
export function loggingFiles({ declaration, files }: Layout): Record<'log4j.properties' | 'log4j2.properties', string> {
  const { logging } = declaration.kafka.spec.kafka;
  const loggers = logging?.type === 'inline' ? logging.loggers : {};
  const root = ROOT_KEYS.map((key) => loggers[key]).find(Boolean) ?? 'INFO';
  const levels = Object.entries(loggers)
    .flatMap(([key, level]) => {
      const name = loggerOf(loggers, key);
      return name ? [{ name, level }] : [];
    })
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const first = `log4j.rootLogger=${root}, console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=${PATTERN}
${levels.map(({ name, level }) => `log4j.logger.${name}=${level}\n`).join('')}`;
  const second = `appender.console.type=Console
appender.console.name=console
appender.console.layout.type=PatternLayout
appender.console.layout.pattern=${PATTERN}
rootLogger.level=${root}
rootLogger.appenderRef.console.ref=console
${levels.map(({ name, level }, at) => `logger.l${at}.name=${name}\nlogger.l${at}.level=${level}\n`).join('')}`;
  // It comes first, so that an interval in the user's own file wins.
  const monitor = logging ? `monitorInterval=${loggers.monitorInterval ?? MONITOR_SECONDS}\n` : '';
  return usesLog4j2(declaration)
    ? { 'log4j.properties': first, 'log4j2.properties': monitor + (files?.logging ?? second) }
    : { 'log4j.properties': files?.logging ?? first, 'log4j2.properties': second };
}

/**
 * Log4j 1 reads its file once. Log4j 2 reads it again, but only if the file with which it started told it to, and only a
 * start shows that it can read a file of the user's.
 */
export function loggingPart(layout: Layout): PodPart {
  if (!layout.declaration.kafka.spec.kafka.logging) return {};
  const { declaration, files } = layout;
  const loaded = hashOf(
    usesLog4j2(declaration) ? (files?.logging ?? 'monitored') : loggingFiles(layout)['log4j.properties'],
  );
  return { annotations: { 'pawl.dev/logging': loaded } };
}
