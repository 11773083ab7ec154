import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { describeFailure, FAILURES, type Failure, failureOf } from '../operations/failure.ts';
import type { Host } from '../operations/host.ts';
import { oneLine } from '../operations/text.ts';
import { type Cli, examples } from './flags.ts';
import { fromGoSyntax } from './go-syntax.ts';
import { addStatusCommand } from './kafka-status.ts';
import { addOperationCommand, COMMANDS } from './kinds.ts';
import { addOpsCommands } from './ops.ts';
import { note, plain, printJson } from './output.ts';
import { addReplicaCommands } from './replica.ts';
import { addRescueCommands } from './rescue.ts';
import { addScheduleCommands } from './schedule.ts';
import { addWindowCommands } from './window.ts';

const SDK_COMMANDS = Object.values(COMMANDS).flatMap(({ isSdk, words }) => (isSdk ? [words] : []));

/** Returns the exit code. Modules that this imports load their libraries only once a command runs. */
export async function runCli(argv: readonly string[], host: Host): Promise<number> {
  // A reader that has gone, as in `pawl ops list | head -1`, is no reason to abandon an operation.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

  const cli: Cli = { host, exitCode: 0 };
  try {
    await createProgram(cli).parseAsync(fromGoSyntax(argv, SDK_COMMANDS), { from: 'user' });
    return cli.exitCode;
  } catch (error) {
    const isUsage = error instanceof CommanderError;
    if (isUsage && error.exitCode === 0) return 0;
    const failure: Failure = isUsage
      ? { type: 'INVALID_REQUEST', message: error.message.replace(/^error: /, ''), nextStep: 'See --help' }
      : failureOf(error);
    // It stands where a failed operation has its own, so that a script reads both alike.
    if (asksForJson(argv)) printJson({ failure });
    // Commander has printed its own.
    if (!isUsage) note(`pawl: ${describeFailure(failure)}`);
    if (failure.type === 'INTERNAL' && error instanceof Error) note(stackOf(error));
    return FAILURES[failure.type].exitCode;
  }
}

/** The message may quote foreign text, so it stays on one line. */
function stackOf({ stack = '', message }: Error): string[] {
  return stack.replace(message, () => oneLine(message)).split('\n');
}

/** Commander's only line break of its own comes before a suggestion. */
function usageErrorOf(text: string): string[] {
  return text
    .trimEnd()
    .replace(/^error: /, 'pawl: ')
    .split(/\n(?=\(Did you mean [-\w, ]+\?\)$)/);
}

/** A command line that cannot be parsed has no options to ask. */
function asksForJson(argv: readonly string[]): boolean {
  const formats = argv.map((word, at) =>
    /^(?:-o=?|--output=?)(json|text|)$/.exec(word)?.[1]?.replace(/^$/, argv[at + 1] ?? ''),
  );
  return formats.findLast(Boolean) === 'json';
}

export function createProgram(cli: Cli): Command {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
    version: string;
  };
  const program = withOperations(new Command('pawl'), cli)
    .description('Installs OLM bundles and runs Kafka clusters, and finishes the job after any crash.')
    .version(version)
    .addHelpText(
      'after',
      examples('pawl doctor', 'pawl kafka roll my-cluster -n streaming --dry-run', 'pawl ops list'),
    );
  addStatusCommand(program.commands.find((command) => command.name() === 'kafka') ?? program, cli);
  addOpsCommands(group(program, 'ops', 'see and steer operations', 'list --state WAITING'), cli);
  addScheduleCommands(
    group(program, 'schedule', 'run an operation in each maintenance window', 'list'),
    cli,
    async (scheduleAs, argv) => {
      const inner = { ...cli, scheduleAs };
      await withOperations(new Command(`pawl schedule create ${scheduleAs}`), inner).parseAsync(
        fromGoSyntax(argv, SDK_COMMANDS),
        {
          from: 'user',
        },
      );
      cli.exitCode = inner.exitCode;
    },
  );
  addWindowCommands(group(program, 'window', 'try out maintenance windows', 'check "Sat,Sun 22:00-04:00"'), cli);
  addReplicaCommands(program, cli);
  addRescueCommands(program, cli);
  return program;
}

function withOperations(program: Command, cli: Cli): Command {
  program.configureOutput({ outputError: (text, write) => write(plain(usageErrorOf(text))) }).exitOverride();
  const groups: Readonly<Record<string, Command>> = {
    run: group(program, 'run', 'install or upgrade an operator', 'bundle example.com/etcd-bundle:v0.9.4 -n operators'),
    kafka: group(program, 'kafka', 'operate on a Kafka cluster', 'roll my-cluster -n streaming --dry-run'),
  };
  for (const [kind, line] of Object.entries(COMMANDS))
    addOperationCommand(groups[line.words[0] ?? ''] ?? program, cli, kind, line);
  return program;
}

function group(parent: Command, name: string, description: string, example: string): Command {
  return parent
    .command(name)
    .description(description)
    .addHelpText('after', examples(`pawl ${name} ${example}`));
}
