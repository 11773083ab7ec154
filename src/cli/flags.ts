import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Host, HostPort } from '../operation/host.ts';

export interface Cli {
  readonly host: Host;
  exitCode: number;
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
}

export function withClientFlags(command: Command): Command {
  return command
    .addOption(new Option('--server <host:port>', 'a pawl server; without one, pawl runs embedded').env('PAWL_SERVER'))
    .addOption(new Option('-o, --output <format>', 'format of the result').choices(['text', 'json']).default('text'))
    .option('--verbose', "also print the embedded worker's log");
}

export function withOperationFlags(command: Command, defaultTimeout: string): Command {
  return withClientFlags(
    command
      .option('-n, --namespace <name>', "the namespace (default: the context's)")
      .option('--context <name>', 'the kubeconfig context (default: the current one)')
      .option('--kubeconfig <file>', 'the kubeconfig; embedded only')
      .option('--request-id <id>', 'name the operation; the same id and flags return the first one')
      .option('--dry-run', 'show the plan and write nothing')
      .option('--detach', 'print the id and leave the operation to the server')
      .option('--timeout <duration>', `limit on active time, 0 for none (default: ${defaultTimeout})`),
  );
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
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
