// Declared options that cannot work.
import type { Configured } from './in-force.ts';
import { MINIMUMS } from './minimums.ts';
import { changedOptions, hasPlaceholder, type Options } from './options.ts';
import type { Objection } from './refusals.ts';

/** Each number of replicas, and the number of them that must be in sync. */
const REPLICATION = [
  ['default.replication.factor', 'min.insync.replicas'],
  ['offsets.topic.replication.factor', undefined],
  ['transaction.state.log.replication.factor', 'transaction.state.log.min.isr'],
  ['share.coordinator.state.topic.replication.factor', 'share.coordinator.state.topic.min.isr'],
  ['remote.log.metadata.topic.replication.factor', undefined],
] as const;

const DEDUPE_BUFFER_BYTES = 128 * 2 ** 20;

/** Kafka takes these, and fails only when a topic is created or written to, or at its next start. */
export function unworkableObjection(config: Options, brokers: number): Objection | undefined {
  const objection = (message: string) => ({ message, nextStep: 'Correct spec.kafka.config, or the pools' });
  const tooLow = Object.keys(config).find((name) => Number(config[name]) < (MINIMUMS.get(name) ?? -Infinity));
  if (tooLow) return objection(`${tooLow} must be at least ${MINIMUMS.get(tooLow)}`);
  const waitMs = Number(config['replica.fetch.wait.max.ms'] ?? 500);
  const tooShort = ['replica.socket.timeout.ms', 'replica.lag.time.max.ms'].find(
    (name) => Number(config[name] ?? 30_000) < waitMs,
  );
  if (tooShort) return objection(`replica.fetch.wait.max.ms must not be above ${tooShort}`);
  for (const [factor, minimum] of REPLICATION) {
    const tooHigh = [factor, minimum].find((name) => name && Number(config[name]) > brokers);
    if (tooHigh)
      return objection(
        `${tooHigh} is ${config[tooHigh]}, and there ${brokers === 1 ? 'is 1 broker' : `are ${brokers} brokers`}`,
      );
    if (minimum && Number(config[minimum]) > Number(config[factor]))
      return objection(`${minimum} is ${config[minimum]}, which ${factor} of ${config[factor]} cannot meet`);
  }
  const share =
    Number(config['log.cleaner.dedupe.buffer.size'] ?? DEDUPE_BUFFER_BYTES) /
    Number(config['log.cleaner.threads'] ?? 1);
  return Math.floor(share) <= 2 ** 20
    ? objection('log.cleaner.dedupe.buffer.size must give each of log.cleaner.threads over 1 MiB, or no broker starts')
    : undefined;
}

const FORMS: Readonly<Record<string, RegExp>> = {
  'true or false': /^(true|false)$/i,
  'a whole number': /^[+-]?\d+$/,
  'a number': /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i,
};

/** A value on which every restarted node would crash. */
export function wrongType(nodes: readonly Configured[]): string | undefined {
  for (const { wanted, settings } of nodes) {
    for (const [name, value] of Object.entries(wanted)) {
      const type = settings.get(name)?.type ?? '';
      if (!hasPlaceholder(value) && FORMS[type]?.test(value.trim()) === false)
        return `the option ${name} must be ${type}`;
    }
  }
  return undefined;
}

/** Changed options that no node knows: a plugin's, or misspelt. */
export function unknownOptions(nodes: readonly Configured[]): string[] {
  const changed = nodes.flatMap(({ loaded, wanted }) =>
    changedOptions(loaded, wanted).filter((name) => name in wanted),
  );
  return [...new Set(changed)].filter((name) => !nodes.some(({ settings }) => settings.get(name)?.type));
}
