// Prometheus metrics from inside each node. Kafka's image has neither exporter, so an init container copies its jars.
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import { hashOf } from './hash.ts';
import type { Layout } from './layout.ts';
import { METRICS_PORT, PATHS } from './names.ts';
import type { Options } from './options.ts';
import type { PodPart } from './pod-part.ts';
import type { Declaration } from './schema.ts';

const DEFAULT_IMAGE = 'quay.io/strimzi/kafka:1.2.0-kafka-4.3.1';
const JARS = '/opt/pawl/metrics';
const REPORTERS = 'io.strimzi.kafka.metrics.prometheus';

/** The key of the JMX exporter's rules in a node's ConfigMap. */
export const RULES_FILE = 'metrics.yaml';
/** Strimzi's PodMonitors find the port by this name. */
export const METRICS_PORT_NAME = 'tcp-prometheus';

/** Kafka also has metrics for each client and each connection, which are too many to keep by default. */
const DEFAULT_ALLOW_LIST = [
  'kafka_(cluster|controller)_.*',
  'kafka_log_log_size',
  'kafka_network_(requestmetrics|socketserver).*',
  'kafka_server_(app_info|brokertopicmetrics|kafkarequesthandlerpool|kafkaserver|raft|replicamanager|request_queue|socket_server).*',
];

export function metricsImageOf({ kafka }: Declaration): string | undefined {
  const { metricsConfig } = kafka.spec.kafka;
  return metricsConfig && (metricsConfig.image ?? DEFAULT_IMAGE);
}

export function reporterOptions({ metricsConfig }: Declaration['kafka']['spec']['kafka']): Options {
  if (metricsConfig?.type !== 'strimziMetricsReporter') return {};
  return {
    // Kafka 4 has JMX only as the default of this option.
    'metric.reporters': `org.apache.kafka.common.metrics.JmxReporter,${REPORTERS}.ServerKafkaMetricsReporter`,
    'kafka.metrics.reporters': `${REPORTERS}.ServerYammerMetricsReporter`,
    'prometheus.metrics.reporter.listener.enable': 'true',
    'prometheus.metrics.reporter.listener': `http://:${METRICS_PORT}`,
    'prometheus.metrics.reporter.allowlist': (metricsConfig.values?.allowList ?? DEFAULT_ALLOW_LIST).join(),
  };
}

/** Whether pawl itself would write this line of a node's file. */
export function isReporterOption(name: string, value: string | undefined): boolean {
  return (
    name.startsWith('prometheus.metrics.reporter.') ||
    (/^(metric|kafka\.metrics)\.reporters$/.test(name) && value?.includes(REPORTERS) === true)
  );
}

export function readsRules({ spec }: Pod): boolean {
  return spec.containers.some(({ command }) => JSON.stringify(command ?? []).includes(`${PATHS.config}/${RULES_FILE}`));
}

export function metricsPart({ declaration, files }: Layout): PodPart {
  const { metricsConfig } = declaration.kafka.spec.kafka;
  if (!metricsConfig) return {};
  const libraries = ['server-metrics-reporter', 'client-metrics-reporter', 'prometheus-metrics'];
  const [copy, beforeStart] =
    metricsConfig.type === 'jmxPrometheusExporter'
      ? [
          `cp /opt/prometheus-jmx-exporter/jmx_prometheus_javaagent*.jar ${JARS}/agent.jar`,
          `export KAFKA_OPTS="$KAFKA_OPTS -javaagent:${JARS}/agent.jar=${METRICS_PORT}:${PATHS.config}/${RULES_FILE}"\n`,
        ]
      : [
          `cp ${libraries.map((name) => `/opt/kafka/libs/${name}-*.jar`).join(' ')} ${JARS}`,
          `export CLASSPATH="\${CLASSPATH:+$CLASSPATH:}${JARS}/*"\n`,
        ];
  const mounts = [{ name: 'metrics', mountPath: JARS }];
  return {
    initContainers: [
      { name: 'metrics', image: metricsImageOf(declaration), command: ['sh', '-ec', copy], volumeMounts: mounts },
    ],
    ports: [{ name: METRICS_PORT_NAME, containerPort: METRICS_PORT }],
    volumes: [{ name: 'metrics', emptyDir: {} }],
    mounts,
    beforeStart,
    // A running exporter passes over rules that it cannot read, and they would keep every node from starting again.
    annotations: files?.metricsConfig === undefined ? undefined : { 'pawl.dev/metrics': hashOf(files.metricsConfig) },
  };
}
