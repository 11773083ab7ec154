import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseReference } from '../clients/registry/reference.ts';
import { PawlError } from '../operations/failure.ts';
import type { HostPort, ReplicaOptions } from '../operations/host.ts';
import { type Cli, commaList, examples, parseHostPort } from './flags.ts';

type Flags = Omit<ReplicaOptions, 'dev' | 'verbose'> & { dev?: boolean; verbose?: boolean };

export function addReplicaCommands(program: Command, cli: Cli): void {
  const run = async ({ dev = false, verbose = false, ...flags }: Flags) => {
    refuseExposure(flags);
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
    .option('--tls-cert <file>', "the server's certificate chain, in PEM")
    .option('--tls-key <file>', 'its key')
    .option('--auth', 'identify callers by their Kubernetes token, and let RBAC decide; needs TLS')
    .option('--token-audience <name>', "accept only tokens for this audience (default: the API server's)")
    .option('--insecure', 'without --auth, serve other users too, and allow an address other than loopback')
    .option('--dev', "use the state directory's own Temporal, with its UI, instead of TEMPORAL_ADDRESS");
  withReplicaFlags(server)
    .addHelpText('after', examples('pawl server --dev', 'TEMPORAL_ADDRESS=temporal:7233 pawl server'))
    .action(run);

  const worker = program.command('worker').description('run operations for a server that uses the same Temporal');
  withReplicaFlags(worker).addHelpText('after', examples('TEMPORAL_ADDRESS=temporal:7233 pawl worker')).action(run);
}

function refuseExposure({ listen, insecure, auth, tlsCert, tlsKey, tokenAudience }: Flags): void {
  const refuse = (message: string, nextStep: string) => {
    throw new PawlError('INVALID_REQUEST', message, { nextStep });
  };
  if ((tlsCert === undefined) !== (tlsKey === undefined)) refuse('--tls-cert and --tls-key go together', 'Pass both');
  if (auth && !tlsCert) refuse('--auth needs TLS, or tokens would travel in clear', 'Pass --tls-cert and --tls-key');
  if (tokenAudience !== undefined && !auth) refuse('--token-audience has no effect without --auth', 'Pass --auth');
  if (listen && !insecure && !auth && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(listen.host))
    refuse(
      `without --auth, anyone who reaches ${listen.host} could restart brokers`,
      'Pass --auth with TLS, listen on 127.0.0.1, or pass --insecure',
    );
}

function withReplicaFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig whose contexts requests may name')
    .option('--context <name>', 'the cluster of the leader Lease, and of requests that name none')
    .option('-n, --namespace <name>', "the namespace of the leader Lease (default: the context's)", objectName)
    .option('--leader-lease <name>', 'the name of the leader Lease', objectName, 'pawl-leader')
    .option('--no-leader-election', 'do not stand for leader, and so look after no declared cluster')
    .option(
      '--watch-namespace <name>',
      'as the leader, look after only the declared clusters of this namespace (default: all)',
      objectName,
    )
    .option(
      '--allow-context <names>',
      'the contexts that requests may name beside its own (default: all; none with --auth)',
      commaList,
    )
    .option(
      '--allow-registry <prefixes>',
      'where images may come from, as HOST or HOST/PATH (default: anywhere; nowhere with --auth)',
      imagePrefixes,
    )
    .option(
      '--allow-insecure-registry <prefixes>',
      'the same, also with --use-http, --skip-tls-verify or --ca-secret-name',
      imagePrefixes,
    )
    .option('--metrics-listen <host:port>', 'serve /metrics and /healthz here', hostPort)
    .option('--verbose', 'log at level debug');
}

function hostPort(text: string): HostPort {
  const address = parseHostPort(text);
  if (!address) throw new InvalidArgumentError('It must be HOST:PORT, such as 127.0.0.1:7244.');
  return address;
}

/** One that no image can match would refuse every request, long after the start. */
function imagePrefixes(text: string, earlier?: readonly string[]): string[] {
  const prefixes = commaList(text, earlier);
  for (const prefix of prefixes) {
    const image = `${prefix.replace(/\/+$/, '')}/a/b`;
    const { registry, repository } = parseReference(image) ?? {};
    if (`${registry}/${repository}` !== image)
      throw new InvalidArgumentError('Each must be HOST or HOST/PATH, with no scheme or tag, such as docker.io/team.');
  }
  return prefixes;
}

function objectName(text: string): string {
  if (!/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/.test(text)) throw new InvalidArgumentError('It must be a Kubernetes name.');
  return text;
}
