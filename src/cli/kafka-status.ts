import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import type { STATUS_COMMAND } from '../operations/kafka-status.ts';
import { type Cli, examples, type OperationFlags, withClientFlags, withClusterFlags } from './flags.ts';
import { addFlag } from './kinds.ts';

/** The build writes it, as the schemas beside it would take longer to load than all the rest. */
const LINE = JSON.parse(
  readFileSync(new URL('../../dist/status-command.json', import.meta.url), 'utf8'),
) as typeof STATUS_COMMAND;

export function addStatusCommand(parent: Command, cli: Cli): void {
  const command = parent.command('status').description(LINE.description);
  if (LINE.argument) command.argument(...LINE.argument);
  for (const flag of LINE.flags) addFlag(command, flag);
  withClientFlags(withClusterFlags(command))
    .addHelpText('after', examples(...LINE.examples.map((rest) => `pawl kafka status ${rest}`)))
    .action(async () => {
      const { showStatus } = await import('./kafka-status-action.ts');
      cli.exitCode = await showStatus(cli.host, command.args, command.opts<OperationFlags & Record<string, unknown>>());
    });
}
