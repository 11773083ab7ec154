import { toJson } from '@bufbuild/protobuf';
import { type KafkaStatus, KafkaStatusSchema } from '../gen/pawl/v1/kafka_status_pb.ts';
import type { Host } from '../operations/host.ts';
import { kafkaStatusRequest } from '../operations/kafka-status.ts';
import { section, table } from '../operations/lines.ts';
import { parseInput } from '../operations/request.ts';
import { clusterFieldsIn } from '../operations/roll-kafka.ts';
import { flagNames, withBackend } from './backend.ts';
import type { OperationFlags } from './flags.ts';
import { note, print, printJson } from './output.ts';
import { refuseWrongMode } from './submit.ts';

const MAX_LAGS = 20;

/** Returns the exit code, which is 0 whenever the cluster could be asked. */
export function showStatus(
  host: Host,
  args: readonly string[],
  flags: OperationFlags & Record<string, unknown>,
): Promise<number> {
  refuseWrongMode(flags);
  const { fields, names } = clusterFieldsIn({ args, flags, note });
  const given = { ...fields, context: flags.context, namespace: flags.namespace || undefined };
  const request = parseInput(kafkaStatusRequest, given, flagNames(names));
  return withBackend(host, { ...flags, readsCluster: true }, async ({ api }) => {
    const status = await api.getKafkaStatus(request);
    if (flags.output === 'json') printJson(toJson(KafkaStatusSchema, status));
    else print(describe(status));
    return 0;
  });
}

function describeLags({ lags }: KafkaStatus): string[] {
  const rows = lags.slice(0, MAX_LAGS).map(({ group, topic, lag }) => [group, topic, String(lag ?? 'unknown')]);
  const more = lags.length > rows.length ? [`and ${lags.length - rows.length} more with less lag; see -o json`] : [];
  return rows.length > 0 ? ['', ...table([['GROUP', 'TOPIC', 'LAG'], ...rows]), ...more] : [];
}

function describe(status: KafkaStatus): string[] {
  const { name, namespace, owners, conditions, operations, nodes, partitions } = status;
  const replicas = `${partitions}, of which ${status.underReplicatedPartitions} lack a replica and ${status.underMinIsrPartitions} are under min.insync.replicas`;
  const facts = [
    ['Cluster:', `${name} in namespace ${namespace} (${owners.join(', ')}), with the id ${status.clusterId}`],
    ...conditions
      .filter(({ type, status: truth }) => type === 'Ready' || truth === 'True')
      .map(({ type, status: truth, reason, message }) => [
        `${type}:`,
        `${truth} (${reason})${type === 'Ready' ? `: ${message}` : ''}`,
      ]),
    ...operations.map(({ id, state, blocker }) => ['Operation:', `${id} ${state}${blocker && `: ${blocker}`}`]),
    ['Version:', `${status.kafkaVersion || 'unknown'}, with metadata version ${status.metadataVersion || 'unknown'}`],
    ...status.listeners.map((listener) => ['Listener:', `${listener.name} at ${listener.bootstrapServers}`]),
    ['Partitions:', partitions === undefined ? 'no broker can tell' : replicas],
    ...(status.certificateEndTime ? [['Certificates:', `the first expires at ${status.certificateEndTime}`]] : []),
  ];
  const rows = nodes.map((node) => [
    node.pod,
    String(node.nodeId ?? '?'),
    `${node.roles.join(',') || 'unknown'}${node.leadsQuorum ? ' (leader)' : ''}`,
    node.trouble ? 'no' : 'yes',
    String(node.replicasOutOfSync),
    node.certificateEndTime.slice(0, 10) || '-',
    node.restartReasons.join(', ') || '-',
  ]);
  const blocked = Map.groupBy(
    nodes.filter(({ blocker, trouble }) => blocker && !trouble),
    ({ blocker }) => blocker,
  );
  return [
    ...table(facts),
    '',
    ...table([['POD', 'NODE', 'ROLES', 'SERVES', 'OUT OF SYNC', 'CERTIFICATE', 'NEEDS A RESTART'], ...rows]),
    ...describeLags(status),
    ...section(
      'Cannot restart or be evicted just now:',
      [...blocked].map(([why, pods]) => `${pods.map(({ pod }) => pod).join(', ')}: ${why}`),
    ),
    ...status.warnings.map((warning) => `Warning: ${warning}`),
  ];
}
