import type { Command } from 'commander';
import type { DeleteKafkaPlan, DeleteKafkaResult } from '../gen/pawl/v1/delete_kafka_pb.ts';
import { type Cli, commaList, examples, type OperationFlags, withOperationFlags } from './flags.ts';
import { section } from './output.ts';

export function addDeleteKafkaCommand(parent: Command, cli: Cli): void {
  const command = parent
    .command('delete')
    .description('delete a cluster that "kafka apply" made, and keep its data')
    .argument('<name>', 'the name in its Kafka document')
    .option('--delete-data', 'also delete its volume claims, its ids and its CA')
    .option(
      '--allow-data-loss <topics>',
      "accept losing these topics' records where ephemeral storage has the only copy",
      commaList,
    );
  withOperationFlags(command, '10m')
    .addHelpText(
      'after',
      examples(
        'pawl kafka delete my-cluster -n streaming',
        'pawl kafka delete my-cluster -n streaming --delete-data --dry-run',
      ),
    )
    .action(async (name: string, flags: OperationFlags & { deleteData?: boolean; allowDataLoss?: string[] }) => {
      const [{ deleteKafka }, { submit }] = await Promise.all([
        import('../operations/kinds.ts'),
        import('./submit.ts'),
      ]);
      cli.exitCode = await submit(
        cli,
        deleteKafka,
        flags,
        { name, deleteData: flags.deleteData, allowDataLoss: flags.allowDataLoss },
        { name: 'NAME' },
      );
    });
}

export function describeDeletePlan({ name, objects, kept }: DeleteKafkaPlan): string[] {
  return [
    ...(objects.length > 0 ? section('Would delete:', objects) : [nothingOf(name)]),
    ...section('Would keep:', kept),
  ];
}

export function describeDeleteResult({ name, deleted, kept }: DeleteKafkaResult): string[] {
  return [
    ...section('Deleted:', deleted),
    ...section('Kept, for a later apply or a delete with --delete-data:', kept),
    deleted.length > 0 ? `Kafka cluster ${name} deleted` : nothingOf(name),
  ];
}

function nothingOf(name: string): string {
  return `There is nothing to delete of a Kafka cluster ${name}`;
}
