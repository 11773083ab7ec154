import { type Command, Option } from 'commander';
import type { CleanupPlan, CleanupResult } from '../gen/pawl/v1/cleanup_pb.ts';
import { type Cli, commaList, examples, type OperationFlags } from './flags.ts';
import { note, section } from './output.ts';
import { withObsoleteFlag, withSdkFlags } from './sdk-flags.ts';

interface Flags extends OperationFlags {
  readonly deleteAll?: boolean;
  readonly deleteCrds?: boolean;
  readonly deleteOperatorGroups?: boolean;
  readonly allowDataLoss?: string[];
}

export function addCleanupCommand(parent: Command, cli: Cli): void {
  const command = parent
    .command('cleanup')
    .description('remove an operator, by default with its CRDs and their objects')
    .argument('<package>', "the operator's package")
    .option('--delete-all', 'the default; --delete-all=false keeps the CRDs and the OperatorGroup')
    .addOption(new Option('--no-delete-all').hideHelp())
    .option('--delete-crds', 'with --delete-all=false, delete the CRDs all the same')
    .addOption(new Option('--no-delete-crds').hideHelp())
    .option('--delete-operator-groups', 'with --delete-all=false, delete an unused OperatorGroup all the same')
    .option(
      '--allow-data-loss <crds>',
      'with --delete-all=false, let these CRDs lose their conversion webhook',
      commaList,
    );
  withObsoleteFlag(withSdkFlags(command), '--service-account <name>', 'a cleanup starts no pod')
    .addHelpText(
      'after',
      examples('pawl cleanup etcd -n operators --dry-run', 'pawl cleanup etcd -n operators --delete-all=false'),
    )
    .action(async (name: string, flags: Flags) => {
      const [{ cleanup }, { submit }] = await Promise.all([import('../operations/kinds.ts'), import('./submit.ts')]);
      const { deleteAll = true, deleteCrds, deleteOperatorGroups } = flags;
      if (deleteAll && deleteCrds === false)
        note('Note: --delete-crds has no effect, as in operator-sdk. Only --delete-all=false keeps the CRDs');
      const fields = {
        package: name,
        keepCrds: !(deleteAll || deleteCrds),
        keepOperatorGroup: !(deleteAll || deleteOperatorGroups),
        allowDataLoss: flags.allowDataLoss,
      };
      cli.exitCode = await submit(cli, cleanup, flags, fields, { package: 'PACKAGE' });
    });
}

export function describeCleanupPlan(plan: CleanupPlan): string[] {
  if (plan.objects.length === 0) return [notFound(plan.package)];
  return [
    ...section('Would delete:', plan.objects),
    ...section('Would leave:', plan.left),
    ...plan.warnings.map((warning) => `Warning: ${warning}`),
  ];
}

/** The last line is operator-sdk's, which scripts match on. */
export function describeCleanupResult({ package: name, deleted, customResources, left }: CleanupResult): string[] {
  if (deleted.length === 0) return [notFound(name)];
  const withThem =
    customResources > 0 ? [`${customResources} custom resource${customResources === 1 ? '' : 's'} with the CRDs`] : [];
  return [
    ...section('Deleted:', [...deleted, ...withThem]),
    ...section('Left:', left),
    `Operator "${name}" uninstalled`,
  ];
}

function notFound(name: string): string {
  return `Cleanup operator: package "${name}" not found`;
}
