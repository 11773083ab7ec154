import type { Command } from 'commander';
import type { RollKafkaPlan, RollKafkaResult } from '../gen/pawl/v1/roll_kafka_pb.ts';
import { type Cli, commaList, examples, type OperationFlags, wholeNumber, withOperationFlags } from './flags.ts';
import { table } from './output.ts';

/** Flags that are request fields of the same name. */
const PLAIN = ['selector', 'all', 'ignoreOwner', 'port', 'controllerPort', 'container'];
const PACE = [
  'skip',
  'replaceUnresponsive',
  'maxParallel',
  'isrMargin',
  'settle',
  'patience',
  'ignorePdb',
  'allowUnavailable',
  'allowDataLoss',
  'allowQuorumLoss',
  'canary',
];

/** Each is a flag for the brokers, and with "controller-" in front for the controllers. */
const CREDENTIALS = [
  ['tls', 'tls', 'use TLS; the next three imply it'],
  ['tlsCaSecret', 'tls-ca-secret <name[:key]>', 'the CAs to trust, as PEM (default key: ca.crt)'],
  ['tlsCertSecret', 'tls-cert-secret <name>', 'a client certificate, in tls.crt and tls.key'],
  ['tlsServerName', 'tls-server-name <name>', "the name in the nodes' certificates (default: any of the pod's)"],
  ['saslMechanism', 'sasl-mechanism <name>', 'PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512 (default: SCRAM-SHA-512)'],
  ['saslSecret', 'sasl-secret <name[:key]>', 'the password (default key: password)'],
  ['saslUsername', 'sasl-username <name>', "the user (default: the Secret's key username, else its name)"],
] as const;

export function addRollKafkaCommand(parent: Command, cli: Cli): void {
  const command = parent
    .command('roll')
    .description('restart the pods of a Kafka cluster that need it, and only when it is safe')
    .argument('[names...]', 'a Strimzi or pawl cluster, a Helm release, or StatefulSets of KRaft nodes')
    .optionsGroup('Which pods:')
    .option('-l, --selector <labels>', 'find the StatefulSets by label instead')
    .option('--all', 'restart every pod, with a reason or not')
    .option('--pod <pods>', 'restart only these pods', commaList);
  withPaceFlags(command)
    .option('--ignore-owner', 'restart pods of a StatefulSet that another operator owns')
    .optionsGroup('Connecting to brokers:')
    .option('--container <name>', 'the container that runs Kafka (default: found)')
    .option('--port <port>', "the brokers' port (default: found from the container's ports)", wholeNumber);
  for (const [, flag, description] of CREDENTIALS) command.option(`--${flag}`, description);
  command
    .optionsGroup('Connecting to controllers (optional):')
    .option('--controller-port <port>', 'as --port', wholeNumber);
  for (const [, flag] of CREDENTIALS) command.option(`--controller-${flag}`, `as --${nameOf(flag)}`);

  withOperationFlags(command.optionsGroup('Options:'), 'none')
    .addHelpText(
      'after',
      examples(
        'pawl kafka roll my-cluster -n streaming --dry-run',
        'pawl kafka roll my-cluster -n streaming --all --max-parallel 2',
        'pawl kafka roll kafka --pod kafka-broker-1 --sasl-secret kafka-admin --tls-ca-secret kafka-ca',
      ),
    )
    .action(async ([name, ...otherNames]: string[], flags: OperationFlags & Record<string, unknown>) => {
      const [{ rollKafka }, { submit }] = await Promise.all([import('../operations/kinds.ts'), import('./submit.ts')]);
      const fields = {
        ...Object.fromEntries(PLAIN.map((field) => [field, flags[field]])),
        name,
        otherNames: otherNames.length > 0 ? otherNames : undefined,
        pods: flags.pod,
        ...paceFieldsIn(flags),
        brokerCredentials: credentialsIn((field) => flags[field]),
        controllerCredentials: credentialsIn(
          (field) => flags[`controller${field.replace(/^./, (letter) => letter.toUpperCase())}`],
        ),
      };
      const credentialNames = CREDENTIALS.flatMap(([field, flag]) => [
        [`brokerCredentials.${field}`, `--${nameOf(flag)}`] as const,
        [`controllerCredentials.${field}`, `--controller-${nameOf(flag)}`] as const,
      ]);
      cli.exitCode = await submit(cli, rollKafka, flags, fields, {
        name: 'NAME',
        otherNames: 'NAME',
        pods: '--pod',
        ...Object.fromEntries(credentialNames),
      });
    });
}

export function withPaceFlags(command: Command): Command {
  return command
    .optionsGroup('Pace and safety:')
    .option('--skip <pods>', 'never restart these pods', commaList)
    .option('--replace-unresponsive <pods>', 'replace these pods if they do not answer', commaList)
    .option('--max-parallel <count>', 'restart up to this many brokers together (default: 1)', wholeNumber)
    .option('--canary', 'stop after the first broker until "pawl ops approve"')
    .option('--isr-margin <count>', 'keep this many in-sync replicas above min.insync.replicas', wholeNumber)
    .option('--settle <duration>', 'how long a node must be back in sync before the roll goes on (default: 10s)')
    .option('--patience <duration>', 'how long a pod may take to come back, log recovery aside (default: 5m)')
    .option('--grace-period <duration>', "how long a pod gets to shut down (default: the pod's own)")
    .option('--no-election', 'do not move leaders back to their preferred brokers')
    .option('--ignore-pdb', 'disregard disruption budgets')
    .option(
      '--allow-unavailable <topics>',
      'accept that these topics, which cannot spare a replica, refuse writes meanwhile',
      commaList,
    )
    .option(
      '--allow-data-loss <topics>',
      "accept losing these topics' records where a pod's ephemeral storage has the only copy",
      commaList,
    )
    .option('--allow-quorum-loss', 'accept losing the quorum of one or two controllers meanwhile');
}

export function paceFieldsIn(flags: Readonly<Record<string, unknown>>): Record<string, unknown> {
  return {
    ...Object.fromEntries(PACE.map((field) => [field, flags[field]])),
    noElection: flags.election === false || undefined,
    // As for kubectl, a bare number is seconds.
    gracePeriod: typeof flags.gracePeriod === 'string' ? flags.gracePeriod.replace(/^\d+$/, '$&s') : undefined,
  };
}

function nameOf(flag: string): string {
  return flag.replace(/ .*/, '');
}

function credentialsIn(read: (field: string) => unknown): object | undefined {
  const given = CREDENTIALS.map(([field]) => [field, read(field)] as const).filter(([, value]) => value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

export function describeRestarts({ pods }: RollKafkaPlan): string[] {
  const rows = pods.map(({ batch, name, nodeId, roles, rack, reasons }) => [
    String(batch),
    name,
    String(nodeId ?? '?'),
    roles.join(',') || 'unknown',
    rack || '-',
    reasons.join(', '),
  ]);
  return table([['BATCH', 'POD', 'NODE', 'ROLES', 'RACK', 'REASONS'], ...rows]);
}

export function describeRollPlan(plan: RollKafkaPlan): string[] {
  const { clusterId, owners, pods, untouched, blockers } = plan;
  const cluster = `the Kafka cluster ${clusterId} (${owners.join(', ')})`;
  return [
    ...(pods.length > 0
      ? [`Would restart these pods of ${cluster}:`, ...describeRestarts(plan)]
      : [`Would restart no pod of ${cluster}`]),
    ...(untouched.length > 0
      ? [
          'Would leave:',
          ...table(
            untouched.map(({ name, status, detail }) => [`  ${name}`, detail ? `${status}: ${detail}` : status]),
          ),
        ]
      : []),
    ...blockers.map((blocker) => `Would wait just now: ${blocker}`),
  ];
}

export function describeRollResult({ restarted, replacedByOthers, warnings }: RollKafkaResult): string[] {
  const none = replacedByOthers.length > 0 ? 'no pod' : 'no pod, as none has a known reason';
  return [
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...(replacedByOthers.length > 0 ? [`Already replaced by someone else: ${replacedByOthers.join(', ')}`] : []),
    `Restarted ${restarted.join(', ') || none}`,
  ];
}
