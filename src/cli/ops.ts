import type { Command } from 'commander';
import type { Steering } from '../operations/steering.ts';
import { type Cli, type ClientFlags, commaList, examples, wholeNumber, withClientFlags } from './flags.ts';

export interface ListFlags extends ClientFlags {
  readonly limit?: number;
  readonly pageToken?: string;
  readonly state?: string[];
  readonly kind?: string;
  readonly context?: string;
  readonly namespace?: string;
  readonly target?: string;
  readonly requester?: string;
  readonly schedule?: string;
}

const STEERING = {
  approve: 'approve the plan that an operation waits with',
  pause: 'hold an operation before its next step; a deleted pod is still waited for',
  resume: 'let a paused or interrupted operation go on',
  cancel: 'end an operation before its next step; nothing is undone',
} as const;

export function addOpsCommands(parent: Command, cli: Cli): void {
  const actions = () => import('./ops-actions.ts');
  const add = (name: string, description: string, example: string) =>
    withClientFlags(parent.command(name).description(description)).addHelpText(
      'after',
      examples(`pawl ops ${name} ${example}`),
    );
  const ID = ['<id>', 'the operation'] as const;

  add('list', 'list operations, unfinished ones first', '-n streaming --state WAITING,PAUSED')
    .option('--limit <count>', 'list at most this many (default: 50)', wholeNumber)
    .option('--page-token <token>', 'go on where a list with the same filters ended')
    .option('--state <states>', 'only in these states, such as WAITING,FAILED', commaList)
    .option('--kind <kind>', 'only of this kind, such as RollKafka')
    .option('--context <name>', 'only on this cluster')
    .option('-n, --namespace <name>', 'only in this namespace')
    .option('--target <name>', 'only on this target')
    .option('--requester <name>', 'only those that this person asked for')
    .option('--schedule <name>', 'only the runs of this schedule')
    .action(async (flags: ListFlags) => {
      cli.exitCode = await (await actions()).list(cli.host, flags);
    });
  add('get', 'show an operation, with its steps and what it waits for', 'roll-42 -o json')
    .argument(...ID)
    .action(async (id: string, flags: ClientFlags) => {
      cli.exitCode = await (await actions()).get(cli.host, id, flags);
    });
  add('watch', 'follow an operation to its end, and exit as it did', 'roll-42')
    .argument(...ID)
    .action(async (id: string, flags: ClientFlags) => {
      cli.exitCode = await (await actions()).watch(cli.host, id, flags);
    });
  for (const verb of ['approve', 'pause', 'resume', 'cancel'] as const) {
    const command = add(verb, STEERING[verb], 'roll-42 --reason "incident 7"')
      .argument(...ID)
      .option('--reason <text>', 'why; it is kept in the history')
      .option('--by <name>', 'who asks (default: PAWL_USER, else your login name)');
    if (verb === 'approve') command.option('--plan <digest>', 'refuse unless this is the plan that waits');
    if (verb === 'cancel') command.option('--abandon', 'also give up on a deleted pod that has not come back');
    command.action(async (id: string, flags: ClientFlags & Steering) => {
      cli.exitCode = await (await actions()).steer(cli.host, verb, id, flags);
    });
  }
}
