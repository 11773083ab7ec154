// The commands that start operations.
import { readFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import type { CommandLine, Flag } from '../operations/command.ts';
import {
  type Cli,
  commaList,
  examples,
  type OperationFlags,
  repeated,
  wholeNumber,
  withOperationFlags,
} from './flags.ts';
import { note } from './output.ts';

/** By the name of the kind. The build writes them from the specs, which would take longer to load than all the rest. */
export const COMMANDS = JSON.parse(
  readFileSync(new URL('../../dist/commands.json', import.meta.url), 'utf8'),
) as Readonly<Record<string, CommandLine>>;

const PARSERS = { list: commaList, repeated, number: wholeNumber };
const PLUGINS: Flag = { syntax: '--plugins <keys>', obsolete: 'pawl has no plugins' };

export function addOperationCommand(parent: Command, cli: Cli, kindName: string, line: CommandLine): void {
  const command = parent.command(line.words.at(-1) ?? '').description(line.description);
  if (line.argument) command.argument(...line.argument);
  for (const flag of [...line.flags, ...(line.isSdk ? [PLUGINS] : [])]) addFlag(command, flag);
  withOperationFlags(command, line.defaultTimeout)
    .addHelpText('after', examples(...line.examples.map((rest) => `pawl ${line.words.join(' ')} ${rest}`)))
    .action(async () => {
      // Scripts for operator-sdk pass variables that may be empty.
      if (line.isSdk && command.getOptionValue('kubeconfig') === '') command.setOptionValue('kubeconfig', undefined);
      const { submit } = await import('./submit.ts');
      cli.exitCode = await submit(
        cli,
        kindName,
        command.args,
        command.opts<OperationFlags & Record<string, unknown>>(),
      );
    });
}

export function addFlag(
  command: Command,
  { syntax, description, value, group, isRequired = false, implies, obsolete }: Flag,
): void {
  const option = new Option(syntax, description).hideHelp(!description).makeOptionMandatory(isRequired);
  if (value) option.argParser<never>(PARSERS[value] as () => never);
  if (group) option.helpGroup(group);
  if (implies) option.implies({ [implies]: true });
  command.addOption(option);
  if (obsolete)
    command.hook('preAction', () => {
      if (command.getOptionValue(option.attributeName()) !== undefined)
        note(`Note: ${option.long} has no effect, as ${obsolete}`);
    });
}
