import type { Command } from 'commander';
import type { RollKafkaPlan, RollKafkaResult } from '../gen/pawl/v1/roll_kafka_pb.ts';
import { type Cli, commaList, examples, type OperationFlags, wholeNumber, withOperationFlags } from './flags.ts';
import { table } from './output.ts';

interface Flags extends OperationFlags {
  readonly all?: boolean;
  readonly pod?: string[];
  readonly settle?: string;
  readonly allowUnavailable?: string[];
  readonly allowQuorumLoss?: boolean;
  readonly port?: number;
}

export function addRollKafkaCommand(parent: Command, cli: Cli): void {
  const command = parent
    .command('roll')
    .description('restart the pods of a Kafka cluster, one at a time and only when it is safe')
    .argument('<name>', 'the StatefulSet of KRaft nodes')
    .option('--all', 'restart every pod')
    .option('--pod <pods...>', 'restart only these pods', commaList)
    .option('--settle <duration>', 'how long a node must be back in sync before the roll goes on (default: 10s)')
    .option(
      '--allow-unavailable <topics>',
      'accept that these topics, which cannot spare a replica, refuse writes meanwhile',
      commaList,
    )
    .option('--allow-quorum-loss', 'accept losing the quorum of one or two controllers meanwhile')
    .option(
      '--port <port>',
      "a plaintext Kafka port of the pods (default: found from the container's ports)",
      wholeNumber,
    );
  withOperationFlags(command, 'none')
    .addHelpText(
      'after',
      examples(
        'pawl kafka roll kafka --all -n streaming --dry-run',
        'pawl kafka roll kafka --all -n streaming',
        'pawl kafka roll kafka --pod kafka-1,kafka-2 --settle 30s',
      ),
    )
    .action(async (name: string, flags: Flags) => {
      const [{ rollKafka }, { submit }] = await Promise.all([import('../operation/kinds.ts'), import('./submit.ts')]);
      const { all, pod: pods, settle, allowUnavailable, allowQuorumLoss, port } = flags;
      const fields = { name, all, pods, settle, allowUnavailable, allowQuorumLoss, port };
      cli.exitCode = await submit(cli.host, rollKafka, flags, fields, { name: 'NAME', pods: '--pod' });
    });
}

export function describeRollPlan({ clusterId, pods }: RollKafkaPlan): string[] {
  const rows = pods.map(({ name, roles, reasons }) => [name, roles.join(',') || 'unknown', reasons.join(', ')]);
  return [
    `Would restart these pods of the Kafka cluster ${clusterId}, in this order:`,
    table([['POD', 'ROLES', 'REASON'], ...rows]),
  ];
}

export function describeRollResult({ restarted, warnings }: RollKafkaResult): string[] {
  return [...warnings.map((warning) => `Warning: ${warning}`), `Restarted ${restarted.join(', ')}`];
}
