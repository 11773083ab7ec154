import { userInfo } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Host, HostPort } from '../operations/host.ts';

export interface Cli {
  readonly host: Host;
  exitCode: number;
  /** The name of the schedule to make of an operation, in place of starting it. */
  readonly scheduleAs?: string;
}

export interface ClientFlags {
  readonly server?: string;
  readonly output: 'text' | 'json';
  readonly verbose?: boolean;
}

export interface OperationFlags extends ClientFlags {
  readonly namespace?: string;
  readonly context?: string;
  readonly kubeconfig?: string;
  readonly requestId?: string;
  readonly dryRun?: boolean;
  readonly detach?: boolean;
  readonly timeout?: string;
  readonly window?: string[];
  readonly timeZone?: string;
  readonly freeze?: string[];
  readonly requireApproval?: boolean;
  readonly requester?: string;
}

export function withClientFlags(command: Command): Command {
  return command
    .addOption(new Option('--server <host:port>', 'a pawl server; without one, pawl runs embedded').env('PAWL_SERVER'))
    .addOption(outputOption())
    .option('--verbose', "also print the embedded worker's log");
}

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'format of the result').choices(['text', 'json']).default('text');
}

export function withClusterFlags(command: Command): Command {
  return command
    .option('-n, --namespace <name>', "the namespace (default: the context's)")
    .option('--context <name>', 'the kubeconfig context (default: the current one)')
    .option('--kubeconfig <file>', 'the kubeconfig; a server uses its own');
}

export function withOperationFlags(command: Command, defaultTimeout: string): Command {
  return withClientFlags(
    withClusterFlags(command)
      .option(
        '--window <window>',
        'disrupt only in "Sat,Sun 22:00-04:00", a Quartz expression, or "cluster"; may be repeated',
        repeated,
      )
      .option(
        '--freeze <from..to>',
        'never disrupt in this period, such as 2026-12-20..2027-01-03; may be repeated',
        repeated,
      )
      .option('--time-zone <zone>', 'an IANA time zone for those two (default: UTC)')
      .option('--require-approval', 'stop with the plan until "pawl ops approve"')
      .option('--requester <name>', 'who asks (default: PAWL_USER, else your login name)')
      .option('--request-id <id>', 'name the operation; the same id and flags return the first one')
      .option('--dry-run', 'show the plan and write nothing')
      .option('--detach', 'print the id and leave the operation to the server')
      .option('--timeout <duration>', `limit on active time, 0 for none (default: ${defaultTimeout})`),
  );
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

export function whoAmI(): string | undefined {
  try {
    return process.env.PAWL_USER || userInfo().username;
  } catch {
    // A container's user may have no name.
    return undefined;
  }
}

export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

/** For a flag that may be repeated, or hold a list with commas. */
export function commaList(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...text.split(',').map((item) => item.trim())];
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function parseHostPort(text: string): HostPort | undefined {
  const [, host, port] = /^(\[[0-9a-fA-F:]+\]|[\w.-]+):(\d{1,5})$/.exec(text) ?? [];
  return host !== undefined && Number(port) <= 65_535 ? { host, port: Number(port) } : undefined;
}
