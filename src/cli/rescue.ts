// The commands that must work when Temporal does not.
import type { Command } from 'commander';
import type { Check, ClusterOptions } from '../operations/host.ts';
import { table } from '../operations/lines.ts';
import { type Cli, type ClientFlags, examples, outputOption, withClientFlags, withClusterFlags } from './flags.ts';
import { print, printJson } from './output.ts';

export function addRescueCommands(program: Command, cli: Cli): void {
  const release = program
    .command('release')
    .description("free a target's lock, put its throttles back and end pawl's pause of Strimzi, without Temporal")
    .argument('<target>', 'a Kafka cluster as the operation named it, "olm", or the name of the Lease')
    .option('--force', 'also if a worker still renews the lock; its operation then queues again');
  withClusterFlags(release)
    .addOption(outputOption())
    .addHelpText('after', examples('pawl release my-cluster -n streaming', 'pawl release olm -n operators'))
    .action(async (target: string, flags: ClusterOptions & ClientFlags & { force?: boolean }) => {
      const released = await cli.host.release(target, flags);
      if (flags.output === 'json') printJson({ released });
      else
        print(
          released.length > 0
            ? released.map(({ object, holder }) => `Released ${object}, which ${holder} held`)
            : `pawl holds nothing of ${target}`,
        );
    });

  const doctor = program
    .command('doctor')
    .description(
      'check Temporal, cluster access, permissions, OLM and Kafka clusters; exits with 1 if pawl cannot work',
    );
  withClientFlags(withClusterFlags(doctor))
    .addHelpText('after', examples('pawl doctor -n streaming', 'pawl doctor --server 127.0.0.1:7244 -o json'))
    .action(async (flags: ClusterOptions & ClientFlags) => {
      const checks = [...(flags.server ? [await checkServer(cli, flags)] : []), ...(await cli.host.diagnose(flags))];
      const ok = checks.every(({ status }) => status !== 'failed');
      if (flags.output === 'json') printJson({ ok, checks });
      else print(table(checks.map(({ status, name, message }) => [status, name, message])));
      cli.exitCode = ok ? 0 : 1;
    });
}

async function checkServer({ host }: Cli, flags: ClientFlags): Promise<Check> {
  const [{ withBackend }, { describeFailure, failureOf }] = await Promise.all([
    import('./backend.ts'),
    import('../operations/failure.ts'),
  ]);
  try {
    await withBackend(host, flags, async ({ api }) => (await api.listOperations({ pageSize: 1 })).operations.length);
    return { name: 'server', status: 'ok', message: `${flags.server} answers, and reaches its Temporal` };
  } catch (error) {
    return { name: 'server', status: 'failed', message: describeFailure(failureOf(error)) };
  }
}
