// operator-sdk's flags, so that a script may change only the name of the program.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { PawlError } from '../operations/failure.ts';
import { commaList, type OperationFlags, withOperationFlags } from './flags.ts';
import { note } from './output.ts';
import { readStart, titleOf } from './read-file.ts';

export interface BundleFlags extends OperationFlags {
  readonly opmImage?: string;
  readonly useHttp?: boolean;
  readonly skipTlsVerify?: boolean;
  readonly pullSecretName?: string;
  readonly caSecretName?: string;
  readonly serviceAccount?: string;
  readonly imagePullPolicy?: string;
  readonly securityContextConfig?: string;
  readonly stableFor?: string;
  readonly rollbackOnFailure?: boolean;
  readonly subscriptionConfig?: string;
  readonly allowDataLoss?: string[];
  readonly allowDowngrade?: boolean;
}

const SWITCHES = [
  'use-http',
  'skip-tls',
  'skip-tls-verify',
  'delete-all',
  'delete-crds',
  'delete-operator-groups',
  'verbose',
];
const COMMANDS = [['run', 'bundle'], ['run', 'bundle-upgrade'], ['cleanup']];

/** Rewrites what Go's flag parser allows and commander does not: `--switch=false`, `-n=name`, flags before the command. */
export function fromGoSyntax(argv: readonly string[]): string[] {
  const end = argv.includes('--') ? argv.indexOf('--') : argv.length;
  let words: string[] = [];
  for (const word of argv.slice(0, end)) {
    const [, name = '', value = 'true'] = /^--([a-z-]+)(?:=(.*))?$/.exec(word) ?? [];
    const isOn = /^(1|t|true)$/i.test(value);
    if (SWITCHES.includes(name) && (isOn || /^(0|f|false)$/i.test(value))) {
      // The last mention counts.
      words = words.filter((earlier) => earlier !== `--${name}`);
      if (isOn) words.push(`--${name}`);
      else if (name === 'delete-all' || name === 'delete-crds') words.push(`--no-${name}`);
    } else words.push(...(/^-[no]=/.test(word) ? [word.slice(0, 2), word.slice(3)] : [word]));
  }
  return [...commandFirst(words), ...argv.slice(end)];
}

/** As in cobra, a flag before the command takes the next word unless it is `--verbose` or has its value. */
function commandFirst(words: readonly string[]): readonly string[] {
  const places: number[] = [];
  for (let at = 0; at < words.length; at++) {
    const word = words[at] ?? '';
    if (!word.startsWith('-')) places.push(at);
    else if (/^(-[no]|--[a-z-]+)$/.test(word) && !['--verbose', '--help'].includes(word)) at++;
  }
  const command = COMMANDS.find((names) => names.every((name, index) => words[places[index] ?? -1] === name));
  if (!command) return words;
  return [...command, ...words.filter((_, at) => !places.slice(0, command.length).includes(at))];
}

/** A flag that has no meaning here. It is accepted, with a note that says why. */
export function withObsoleteFlag(command: Command, flag: string, why: string): Command {
  const option = new Option(flag).hideHelp();
  return command.addOption(option).hook('preAction', () => {
    if (command.getOptionValue(option.attributeName()) !== undefined)
      note(`Note: ${option.long} has no effect, as ${why}`);
  });
}

export function withSdkFlags(command: Command): Command {
  return withObsoleteFlag(withOperationFlags(command, '2m'), '--plugins <keys>', 'pawl has no plugins').hook(
    'preAction',
    () => {
      // Scripts pass variables that may be empty.
      if (command.getOptionValue('kubeconfig') === '') command.setOptionValue('kubeconfig', undefined);
    },
  );
}

export function withBundleFlags(command: Command): Command {
  command
    .argument('<image>', 'the bundle image or, without a server, a bundle directory')
    .option('--stable-for <duration>', 'fail if the operator crashes within this time of succeeding')
    .option('--rollback-on-failure', 'after a failure, remove what was created or return to the previous version')
    .option(
      '--subscription-config <file>',
      "the Subscription's config (env, resources, tolerations, nodeSelector...) as YAML",
    )
    .option(
      '--allow-data-loss <crds>',
      'apply these CRDs although their objects or other owners may be harmed',
      commaList,
    )
    .option('--allow-downgrade', 'let a schedule install a lower version than the present one')
    .option('--opm-image <image>', 'the image that serves the catalog (default: PAWL_OPM_IMAGE, else a pinned opm)')
    .option('--pull-secret-name <name>', 'a Docker config Secret in the namespace, for pawl and the cluster')
    .option('--ca-secret-name <name>', 'a Secret in the namespace whose cert.pem pawl trusts for the registry')
    .option('--use-http', 'pull over plain HTTP')
    .option('--skip-tls-verify', "pull without checking the registry's certificate")
    .option('--service-account <name>', "the service account of the catalog's pod")
    .option('--image-pull-policy <policy>', "the pull policy of the catalog's pod (default: IfNotPresent)")
    .option('--security-context-config <level>', 'legacy lets catalog pods run as root (default: restricted)');
  withObsoleteFlag(command, '--mode <mode>', 'pawl never adds a bundle to a SQLite index');
  return withSdkFlags(command);
}

/** The request fields of an install or upgrade. As in operator-sdk, an empty value is none. */
export async function bundleFields(image: string, flags: BundleFlags): Promise<Record<string, unknown>> {
  const { pullSecretName, caSecretName, serviceAccount, imagePullPolicy, securityContextConfig, stableFor } = flags;
  const texts = { pullSecretName, caSecretName, serviceAccount, imagePullPolicy, securityContextConfig, stableFor };
  const isPath = /^\.{0,2}(\/|$)/.test(image) || existsSync(join(image, 'manifests'));
  return {
    ...Object.fromEntries(Object.entries(texts).filter(([, value]) => value)),
    image: isPath && image ? resolve(image) : image,
    opmImage: flags.opmImage || process.env.PAWL_OPM_IMAGE || undefined,
    useHttp: flags.useHttp,
    skipTlsVerify: flags.skipTlsVerify,
    rollbackOnFailure: flags.rollbackOnFailure,
    subscriptionConfig: flags.subscriptionConfig ? await readConfig(flags.subscriptionConfig) : undefined,
    allowDataLoss: flags.allowDataLoss,
    allowDowngrade: flags.allowDowngrade,
  };
}

/** Checked here as well as by the API, so that an error names its file. */
async function readConfig(file: string): Promise<string> {
  const { BadConfig, MAX_CONFIG_BYTES, parseConfig } = await import('../olm/subscription-config.ts');
  try {
    return JSON.stringify(parseConfig(titleOf(file), await readStart(file, MAX_CONFIG_BYTES)));
  } catch (error) {
    if (!(error instanceof BadConfig)) throw error;
    throw new PawlError('INVALID_REQUEST', error.message, {
      nextStep: 'Correct it; it holds what a Subscription has in spec.config',
    });
  }
}
