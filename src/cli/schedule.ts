import type { Command } from 'commander';
import { type Cli, type ClientFlags, examples, withClientFlags } from './flags.ts';

export type ScheduleFlags = ClientFlags & { reason?: string; by?: string; outsideWindow?: boolean; context?: string };

/** `runOperation` parses a command line as if it had been typed, and makes a schedule of it. */
export function addScheduleCommands(
  parent: Command,
  cli: Cli,
  runOperation: (id: string, argv: string[]) => Promise<void>,
): void {
  parent
    .command('create')
    .description("run an operation once in each opening of its --window; the operation's flags all apply")
    .argument('<name>', "the schedule's name")
    .argument('<command...>', 'the operation, as you would run it')
    .allowUnknownOption()
    .addHelpText(
      'after',
      examples(
        'pawl schedule create weekly kafka roll my-cluster -n streaming --window "Sat 22:00-04:00" --time-zone Europe/Berlin',
      ),
    )
    .action((id: string, words: string[]) => {
      // Flags may also stand before a "--".
      const at = words.indexOf('--');
      return runOperation(id, at < 0 ? words : [...words.slice(at + 1), ...words.slice(0, at)]);
    });

  const verbs = {
    list: 'list schedules',
    describe: 'show a schedule, its next openings and its last runs',
    pause: 'start no more runs; one that is under way goes on',
    resume: 'start runs again, also in the present opening',
    trigger: 'start a run now, which waits for the window',
    delete: 'delete a schedule; a run that is under way goes on',
  } as const;
  for (const verb of Object.keys(verbs) as (keyof typeof verbs)[]) {
    const command = withClientFlags(parent.command(verb).description(verbs[verb]));
    if (verb === 'list') command.option('--context <name>', 'only on this cluster');
    else command.argument('<name>', 'the schedule');
    if (verb === 'pause' || verb === 'resume') command.option('--reason <text>', 'why; it is shown with the schedule');
    if (['pause', 'resume', 'trigger'].includes(verb))
      command.option('--by <name>', 'who asks (default: PAWL_USER, else your login name)');
    if (verb === 'trigger') command.option('--outside-window', 'do not wait for the window; freezes still hold');
    command
      .addHelpText('after', examples(`pawl schedule ${verb}${verb === 'list' ? '' : ' weekly'}`))
      .action(async () => {
        cli.exitCode = await (await import('./schedule-actions.ts')).act(
          cli.host,
          verb,
          command.args[0] ?? '',
          command.opts<ScheduleFlags>(),
        );
      });
  }
}
