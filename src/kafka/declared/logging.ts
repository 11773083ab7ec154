// Kafka's own configuration also logs to files inside the image, which nobody collects and a read-only root forbids.

const PATTERN = '[%d] %p %m (%c)%n';

/** Kafka 3 reads the first and Kafka 4 the second. Each node gets both, as it may restart in place during an upgrade. */
export const LOGGING_FILES = {
  'log4j.properties': `log4j.rootLogger=INFO, console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=${PATTERN}
`,
  'log4j2.properties': `appender.console.type=Console
appender.console.name=console
appender.console.layout.type=PatternLayout
appender.console.layout.pattern=${PATTERN}
rootLogger.level=INFO
rootLogger.appenderRef.console.ref=console
`,
} as const;
