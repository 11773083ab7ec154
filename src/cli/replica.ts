import { type Command, InvalidArgumentError, Option } from 'commander';
import { PawlError } from '../operation/failure.ts';
import type { HostPort, ReplicaOptions } from '../operation/host.ts';
import { type Cli, examples, parseHostPort } from './flags.ts';

type Flags = Omit<ReplicaOptions, 'dev' | 'verbose'> & { dev?: boolean; verbose?: boolean; insecure?: boolean };

export function addReplicaCommands(program: Command, cli: Cli): void {
  const run = async ({ dev = false, verbose = false, insecure, ...flags }: Flags) => {
    if (flags.listen && !insecure && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(flags.listen.host)) {
      throw new PawlError(
        'INVALID_REQUEST',
        `the API has no authentication, so anyone who reaches ${flags.listen.host} could restart brokers`,
        {
          nextStep: 'Listen on 127.0.0.1, or pass --insecure',
        },
      );
    }
    await cli.host.runReplica({ ...flags, dev, verbose });
  };

  const server = program
    .command('server')
    .description('serve the gRPC API and run a worker')
    .addOption(
      new Option('--listen <host:port>', 'the gRPC address')
        .argParser(hostPort)
        .default({ host: '127.0.0.1', port: 7244 }, '127.0.0.1:7244'),
    )
    .option('--insecure', 'allow an address other than loopback, although the API has no authentication')
    .option('--dev', "use the state directory's own Temporal, with its UI, instead of TEMPORAL_ADDRESS");
  withReplicaFlags(server)
    .addHelpText('after', examples('pawl server --dev', 'TEMPORAL_ADDRESS=temporal:7233 pawl server'))
    .action(run);

  const worker = program.command('worker').description('run operations for a server that uses the same Temporal');
  withReplicaFlags(worker).addHelpText('after', examples('TEMPORAL_ADDRESS=temporal:7233 pawl worker')).action(run);
}

function withReplicaFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig whose contexts requests may name')
    .option('--context <name>', 'the cluster of the leader Lease, and of requests that name none')
    .option('-n, --namespace <name>', "the namespace of the leader Lease (default: the context's)", objectName)
    .option('--leader-lease <name>', 'the name of the leader Lease', objectName, 'pawl-leader')
    .option('--no-leader-election', 'do not stand for leader, and so run no PodSet controller')
    .option(
      '--watch-namespace <name>',
      'as the leader, keep only the PodSets of this namespace (default: all)',
      objectName,
    )
    .option('--metrics-listen <host:port>', 'serve /metrics and /healthz here', hostPort)
    .option('--verbose', 'log at level debug');
}

function hostPort(text: string): HostPort {
  const address = parseHostPort(text);
  if (!address) throw new InvalidArgumentError('It must be HOST:PORT, such as 127.0.0.1:7244.');
  return address;
}

function objectName(text: string): string {
  if (!/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/.test(text)) throw new InvalidArgumentError('It must be a Kubernetes name.');
  return text;
}
