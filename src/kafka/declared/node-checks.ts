// Where racks, logging, metrics and listeners meet the rest of the documents.
import { isReferredTo } from './config-maps.ts';
import { METRICS_PORT_NAME, reporterOptions } from './metrics.ts';
import { listenerName, portNameOf } from './names.ts';
import type { ConfigMapDocument } from './node-fields.ts';
import type { Options } from './options.ts';
import type { KafkaDocument, PoolDocument } from './schema.ts';

/** These join `spec.kafka.config`, so that they are changed and verified as any other option is. */
export function connectionLimitsOf({ spec }: KafkaDocument): Options {
  return Object.fromEntries(
    spec.kafka.listeners.flatMap((listener) =>
      Object.entries({
        'max.connections': listener.configuration?.maxConnections,
        'max.connection.creation.rate': listener.configuration?.maxConnectionCreationRate,
      })
        .filter(([, limit]) => limit !== undefined)
        .map(([name, limit]) => [`listener.name.${listenerName(listener).toLowerCase()}.${name}`, String(limit)]),
    ),
  );
}

export function conflictsIn(
  kafka: KafkaDocument,
  pools: readonly PoolDocument[],
  configMaps: readonly ConfigMapDocument[],
): string[] {
  const { config, listeners, rack, logging, metricsConfig, template } = kafka.spec.kafka;
  const ofPool = ({ metadata, spec }: PoolDocument) => {
    const env = (spec.template?.kafkaContainer ?? template?.kafkaContainer)?.env ?? [];
    const sets = (variable: string) =>
      env.some(({ name, value, valueFrom }) => name === variable && (value || valueFrom));
    const start = `KafkaNodePool ${metadata.name}: template.kafkaContainer.env`;
    return [
      rack?.type === 'environment-variable' &&
        spec.roles.includes('broker') &&
        !sets(rack.envVarName) &&
        `${start} lacks ${rack.envVarName}, which spec.kafka.rack uses`,
      logging && sets('KAFKA_LOG4J_OPTS') && `${start} has KAFKA_LOG4J_OPTS, which would undo spec.kafka.logging`,
    ];
  };
  const ofConfigMap = (map: ConfigMapDocument) => {
    const { name } = map.metadata;
    return [
      configMaps.find(({ metadata }) => metadata.name === name) !== map && `ConfigMap ${name}: it is given twice`,
      // It may be that of Cruise Control, and is then left out with it.
      !isReferredTo(kafka, map) &&
        !kafka.spec.cruiseControl &&
        `ConfigMap ${name}: neither spec.kafka.logging nor spec.kafka.metricsConfig refers to it`,
    ];
  };
  const start = `Kafka ${kafka.metadata.name}: spec.kafka`;
  return [
    ...Object.entries(connectionLimitsOf(kafka)).map(
      ([name, limit]) =>
        (config[name] ?? limit) !== limit && `${start}.config["${name}"] differs from its listener's configuration`,
    ),
    ...Object.keys(reporterOptions(kafka.spec.kafka)).map(
      (name) => name in config && `${start}.config["${name}"] is set by pawl for strimziMetricsReporter`,
    ),
    metricsConfig &&
      listeners.some(({ name }) => portNameOf(name) === METRICS_PORT_NAME) &&
      `${start}.listeners must not have the name prometheus, which metricsConfig needs for its port`,
    ...pools.flatMap(ofPool),
    ...configMaps.flatMap(ofConfigMap),
  ].filter((problem) => typeof problem === 'string');
}
