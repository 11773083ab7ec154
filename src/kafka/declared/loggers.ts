// The keys of inline logging, in the notations of Log4j 1 and 2.
import type { Options } from './options.ts';

const LEVEL = /^(OFF|FATAL|ERROR|WARN|INFO|DEBUG|TRACE|ALL)$/i;
export const ROOT_KEYS = ['rootLogger.level', 'kafka.root.logger.level', 'log4j.rootLogger'];

/** Strimzi's own configuration names these loggers, so documents give only their levels. */
const NAMED = new Map([
  ['kafka', 'kafka'],
  ['orgapachekafka', 'org.apache.kafka'],
  ['requestlogger', 'kafka.request.logger'],
  ['requestchannel', 'kafka.network.RequestChannel$'],
  ['controller', 'org.apache.kafka.controller'],
  ['logcleaner', 'kafka.log.LogCleaner'],
  ['statechange', 'state.change.logger'],
  ['authorizer', 'kafka.authorizer.logger'],
]);

/** The logger whose level this key gives, in the notation of either Log4j. */
export function loggerOf(loggers: Options, key: string): string | undefined {
  const id = /^logger\.([\w-]+)\.level$/.exec(key)?.[1];
  return id ? (loggers[`logger.${id}.name`] ?? NAMED.get(id)) : /^log4j\.logger\.([\w.$]+)$/.exec(key)?.[1];
}

/** Log4j would pass over these in silence, or keep Kafka from starting. */
export function problemsInLoggers(loggers: Options): [key: string, problem: string][] {
  const problemOf = (key: string, value: string) => {
    if (key === 'monitorInterval') return !/^[1-9]\d{0,3}$/.test(value) && 'must be from 1 to 9999 seconds';
    if (/^logger\.[\w-]+\.name$/.test(key)) return !/^[\w.$]+$/.test(value) && 'must be the name of a logger';
    if (ROOT_KEYS.includes(key) || loggerOf(loggers, key)) return !LEVEL.test(value) && 'must be a level such as INFO';
    return /^logger\.[\w-]+\.level$/.test(key)
      ? `needs ${key.replace(/level$/, 'name')} beside it`
      : 'is neither the name nor the level of a logger, and so needs the type external';
  };
  return Object.entries(loggers).flatMap(([key, value]) => {
    const problem = problemOf(key, value);
    return problem ? [[key, problem]] : [];
  });
}
