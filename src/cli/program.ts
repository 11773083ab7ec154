import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { describeFailure, FAILURES, failureOf } from '../operation/failure.ts';
import type { Host } from '../operation/host.ts';
import { addApplyKafkaCommand } from './apply-kafka.ts';
import { addCleanupCommand } from './cleanup.ts';
import { addDeleteKafkaCommand } from './delete-kafka.ts';
import type { Cli } from './flags.ts';
import { addOpsCommands } from './ops.ts';
import { note } from './output.ts';
import { addReplicaCommands } from './replica.ts';
import { addRollKafkaCommand } from './roll-kafka.ts';
import { addRunBundleCommand } from './run-bundle.ts';
import { fromGoSyntax } from './sdk-flags.ts';
import { addUpgradeBundleCommand } from './upgrade-bundle.ts';

/** Returns the exit code. Modules that this imports load their libraries only once a command runs. */
export async function runCli(argv: readonly string[], host: Host): Promise<number> {
  // A reader that has gone, as in `pawl ops list | head -1`, is no reason to abandon an operation.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
    version: string;
  };
  const cli: Cli = { host, exitCode: 0 };
  const program = new Command('pawl')
    .description('Installs OLM bundles and rolls Kafka clusters, and finishes the job after any crash.')
    .version(version)
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error: /, 'pawl: ')) })
    .exitOverride();
  const run = program.command('run').description('install or upgrade an operator');
  addRunBundleCommand(run, cli);
  addUpgradeBundleCommand(run, cli);
  addCleanupCommand(program, cli);
  const kafka = program.command('kafka').description('operate on a Kafka cluster');
  addRollKafkaCommand(kafka, cli);
  addApplyKafkaCommand(kafka, cli);
  addDeleteKafkaCommand(kafka, cli);
  addOpsCommands(program.command('ops').description('see and steer operations'), cli);
  addReplicaCommands(program, cli);

  try {
    await program.parseAsync(fromGoSyntax(argv), { from: 'user' });
    return cli.exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : FAILURES.INVALID_REQUEST.exitCode;
    const failure = failureOf(error);
    note(`pawl: ${describeFailure(failure)}`);
    if (failure.type === 'INTERNAL' && error instanceof Error) process.stderr.write(`${error.stack}\n`);
    return FAILURES[failure.type].exitCode;
  }
}
