// The pod of one node. Any change to what this returns makes the next apply restart every user's pods.
import type { PodManifest } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { REVISION } from '../../clients/kube/meta.ts';
import { hashOf } from './hash.ts';
import type { Layout } from './layout.ts';
import { type Node, volumesOf } from './ledger.ts';
import { loggingPart } from './logging.ts';
import { machinePart, requiringLabel } from './machine.ts';
import { metricsPart } from './metrics.ts';
import { LABELS, LOADED, labelsOf, namesOf, PATHS, PORTS, portNameOf } from './names.ts';
import { optionsFor } from './options.ts';
import { podOptionsPart } from './pod-options.ts';
import type { PodPart } from './pod-part.ts';
import { ownProperties } from './properties.ts';
import { FORMAT_OPTIONS } from './quorum-options.ts';
import type { KafkaDocument, PoolDocument } from './schema.ts';
import type { Stamps } from './secrets.ts';
import { protocolsMarkOf } from './protocols.ts';
import { AUTHORIZER, EXEMPTING } from './security.ts';
import { servedPart } from './served.ts';

/**
 * Formatting skips a directory that has data. The options keep their "=", as a cluster id can start with a dash.
 * Without EXTRA_ARGS, Kafka's script has Java write a GC log inside the image.
 */
const startScript = (
  parts: readonly PodPart[],
  isDynamic: boolean,
  file = parts.find((part) => part.propertiesFile)?.propertiesFile,
) => `${parts.map(({ beforeFormat }) => beforeFormat).join('')}cd ${PATHS.config}
/opt/kafka/bin/kafka-storage.sh format --ignore-formatted --config=${file ?? 'server.properties'} \\
  --cluster-id="$(cat cluster.id)" $(sed 's/^./--release-version=&/' metadata.version)${isDynamic ? ` $(cat ${FORMAT_OPTIONS})` : ''}
cd /
: "\${LOG_DIR:=/tmp}" "\${EXTRA_ARGS:=-name kafkaServer}"
: "\${KAFKA_LOG4J_OPTS:=-Dlog4j.configuration=file:${PATHS.config}/log4j.properties -Dlog4j2.configurationFile=${PATHS.config}/log4j2.properties}"
export LOG_DIR EXTRA_ARGS KAFKA_LOG4J_OPTS
${parts.map(({ beforeStart }) => beforeStart).join('')}exec /opt/kafka/bin/kafka-server-start.sh ${file ?? `${PATHS.config}/server.properties`}
`;

/** The uid and gid of the user of the image apache/kafka. */
export const KAFKA_USER = 1000;

/** What the restricted Pod Security level demands of a container. */
const CONFINED = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] }, readOnlyRootFilesystem: true };

export function claimName(volume: string, { name }: Node): string {
  return `${volume}-${name}`;
}

export function podOf(layout: Layout, node: Node, stamps: Stamps): PodManifest {
  const { name: cluster, kafka } = layout.declaration;
  const { version, image = `apache/kafka:${version}`, listeners, config, ...shared } = kafka.spec.kafka;
  const { name, pool, broker, controller } = node;
  const {
    metadata,
    securityContext: podSecurity,
    ...scheduling
  } = pool.spec.template?.pod ?? shared.template?.pod ?? {};
  const { env = [], securityContext } = pool.spec.template?.kafkaContainer ?? shared.template?.kafkaContainer ?? {};
  const resources = pool.spec.resources ?? shared.resources;
  const { volumes } = volumesOf(pool);
  const properties = ownProperties(layout, node);
  const parts = [
    machinePart(layout.declaration, properties),
    podOptionsPart(properties),
    metricsPart(layout),
    loggingPart(layout),
    servedPart(layout, node),
  ];
  const ports = [
    ...(controller ? [{ name: 'tcp-ctrlplane', containerPort: PORTS.controlPlane }] : []),
    ...(broker ? [{ name: 'tcp-replication', containerPort: PORTS.replication }] : []),
    ...(broker
      ? listeners.map((each) => ({
          name: portNameOf(each.name),
          containerPort: each.port,
        }))
      : []),
    ...parts.flatMap((part) => part.ports ?? []),
  ];

  const ofEveryContainer = {
    resources,
    securityContext: { ...(securityContext?.privileged !== true && CONFINED), ...securityContext },
    terminationMessagePolicy: 'FallbackToLogsOnError',
  };
  const initContainers = parts
    .flatMap((part) => part.initContainers ?? [])
    .map((each) => ({ ...each, ...ofEveryContainer }));
  const requiredLabel = parts.find((part) => part.requiredLabel)?.requiredLabel;
  const container = {
    name: 'kafka',
    image,
    command: ['sh', '-ec', startScript(parts, layout.quorum !== undefined)],
    env: [...jvmVariables(pool.spec.jvmOptions ?? shared.jvmOptions, resources?.limits?.memory !== undefined), ...env],
    ports,
    ...ofEveryContainer,
    ...probesOf(kafka.spec.kafka, broker ? PORTS.replication : PORTS.controlPlane),
    volumeMounts: [
      { name: 'config', mountPath: PATHS.config },
      { name: 'tls', mountPath: PATHS.tls },
      // The compression libraries unpack their native code there.
      { name: 'tmp', mountPath: '/tmp' },
      ...volumes.map((volume) => ({ name: volume.name, mountPath: `${PATHS.data}/${volume.name}` })),
      ...parts.flatMap((part) => part.mounts ?? []),
    ],
  };
  const spec = {
    hostname: name,
    subdomain: namesOf(cluster).headless,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: podSecurityContext(
      podSecurity,
      securityContext,
      layout.user ?? (/(^|\/)apache\/kafka[:@]/.test(image) ? KAFKA_USER : undefined),
    ),
    ...scheduling,
    ...(requiredLabel && { affinity: requiringLabel(scheduling.affinity, requiredLabel) }),
    ...(initContainers.length > 0 && { initContainers }),
    containers: [container],
    volumes: [
      { name: 'config', configMap: { name } },
      { name: 'tls', secret: { secretName: name } },
      { name: 'tmp', emptyDir: {} },
      ...volumes.map((volume) => ({
        name: volume.name,
        ...(volume.type === 'ephemeral'
          ? { emptyDir: { sizeLimit: volume.sizeLimit } }
          : { persistentVolumeClaim: { claimName: claimName(volume.name, node) } }),
      })),
      ...parts.flatMap((part) => part.volumes ?? []),
    ],
  };
  const labels = {
    ...labelsOf(cluster, node.id),
    ...metadata?.labels,
    [LABELS.pool]: pool.metadata.name,
    [LABELS.broker]: String(broker),
    [LABELS.controller]: String(controller),
  };
  const marks = parts.flatMap((part) => (part.annotations ? [part.annotations] : []));
  const annotations = {
    ...metadata?.annotations,
    ...Object.fromEntries(marks.flatMap((each) => Object.entries(each))),
    // The version counts although an image of the user's need not name it.
    [REVISION]: hashOf([labels, metadata?.annotations, spec, properties, version, ...marks]),
    ...(shared.authorization && { [AUTHORIZER]: layout.exempt ? EXEMPTING : shared.authorization.type }),
    [LOADED.options]: JSON.stringify(optionsFor(config, node)),
    [LOADED.protocols]: protocolsMarkOf(properties),
    ...stamps,
  };
  return { metadata: { name, labels, annotations }, spec };
}

/** A broker opens its port only once it has recovered its logs, which a liveness probe alone would never let it finish. */
function probesOf({ readinessProbe, livenessProbe }: KafkaDocument['spec']['kafka'], port: number): object {
  const tcpSocket = { port };
  return {
    readinessProbe: { tcpSocket, periodSeconds: 2, ...readinessProbe },
    ...(livenessProbe && {
      livenessProbe: { tcpSocket, ...livenessProbe },
      startupProbe: { tcpSocket, periodSeconds: 2, failureThreshold: 2 ** 31 - 1 },
    }),
  };
}

/**
 * The image names its user, and Kubernetes can tell that it is not root only from a number. An empty context leaves
 * the ids to the platform, as OpenShift wants.
 */
function podSecurityContext(
  declared: Record<string, unknown> | undefined,
  ofContainer: Record<string, unknown> | undefined,
  defaultUser: number | undefined,
): object {
  const seccompProfile = { type: 'RuntimeDefault' };
  if (declared && Object.keys(declared).length === 0) return { seccompProfile };
  const user = ofContainer?.runAsUser ?? declared?.runAsUser ?? defaultUser;
  return {
    seccompProfile,
    ...(user !== undefined && { runAsUser: user, runAsNonRoot: user !== 0 }),
    fsGroup: KAFKA_USER,
    fsGroupChangePolicy: 'OnRootMismatch',
    ...declared,
  };
}

function jvmVariables(options: PoolDocument['spec']['jvmOptions'], hasMemoryLimit: boolean) {
  const sizes = (['-Xms', '-Xmx'] as const).flatMap((flag) => (options?.[flag] ? [flag + options[flag]] : []));
  // The image's own heap is 1 GB whatever the limit. Kafka needs the other half as page cache.
  const heap = [...sizes, ...(hasMemoryLimit && !options?.['-Xmx'] ? ['-XX:MaxRAMPercentage=50'] : [])];
  const tuning = Object.entries(options?.['-XX'] ?? {})
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([flag, value]) => ({ true: `-XX:+${flag}`, false: `-XX:-${flag}` })[value] ?? `-XX:${flag}=${value}`);
  const unlock = '-XX:+UnlockDiagnosticVMOptions';
  const others = [
    // A replaced pod has a new address, which its peers must not take 30 s to learn.
    '-Dsun.net.inetaddr.ttl=1',
    '-Dsun.net.inetaddr.negative.ttl=0',
    ...(options?.gcLoggingEnabled ? ['-Xlog:gc*:stdout:time'] : []),
    ...(options?.javaSystemProperties ?? []).map(({ name, value }) => `-D${name}=${value}`),
  ];
  return Object.entries({
    KAFKA_HEAP_OPTS: heap,
    KAFKA_JVM_PERFORMANCE_OPTS: tuning.toSorted((a, b) => Number(b === unlock) - Number(a === unlock)),
    KAFKA_OPTS: others,
  }).flatMap(([name, words]) => (words.length > 0 ? [{ name, value: words.join(' ') }] : []));
}
