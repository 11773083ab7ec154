// The flags that an install and an upgrade share. They are operator-sdk's, so that a script may change only the name of the program.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { BadConfig, MAX_CONFIG_BYTES, parseConfig } from '../olm/subscription-config.ts';
import { type CommandLine, type Flag, flag, type Invocation, pick } from './command.ts';
import { PawlError } from './failure.ts';
import { nameOfFile, readStart } from './read-file.ts';

export const BUNDLE_COMMAND = {
  argument: ['<image>', 'the bundle image or, without a server, a bundle directory'],
  defaultTimeout: '2m',
  isSdk: true,
} as const satisfies Partial<CommandLine>;

export const BUNDLE_FLAGS: readonly Flag[] = [
  flag('--stable-for <duration>', 'fail if the operator crashes within this time of succeeding'),
  flag('--rollback-on-failure', 'after a failure, remove what was created or return to the previous version'),
  flag(
    '--subscription-config <file>',
    "the Subscription's config (env, resources, tolerations, nodeSelector...) as YAML",
  ),
  flag('--allow-data-loss <crds>', 'apply these CRDs although their objects or other owners may be harmed', 'list'),
  flag('--allow-downgrade', 'let a schedule install a lower version than the present one'),
  flag('--opm-image <image>', 'the image that serves the catalog (default: PAWL_OPM_IMAGE, else a pinned opm)'),
  flag('--pull-secret-name <name>', 'a Docker config Secret in the namespace, for pawl and the cluster'),
  flag('--ca-secret-name <name>', 'a Secret in the namespace whose cert.pem pawl trusts for the registry'),
  flag('--use-http', 'pull over plain HTTP'),
  flag('--skip-tls-verify', "pull without checking the registry's certificate"),
  flag('--service-account <name>', "the service account of the catalog's pod"),
  flag('--image-pull-policy <policy>', "the pull policy of the catalog's pod (default: IfNotPresent)"),
  flag('--security-context-config <level>', 'legacy lets catalog pods run as root (default: restricted)'),
  { syntax: '--mode <mode>', obsolete: 'pawl never adds a bundle to a SQLite index' },
];

const TEXTS = [
  'pullSecretName',
  'caSecretName',
  'serviceAccount',
  'imagePullPolicy',
  'securityContextConfig',
  'stableFor',
  'installMode',
  'indexImage',
];

/** As in operator-sdk, an empty value is none. */
export async function bundleFieldsIn(command: Invocation): Promise<Record<string, unknown>> {
  const {
    args: [image = ''],
    flags: { opmImage, subscriptionConfig },
  } = command;
  const isPath = /^\.{0,2}(\/|$)/.test(image) || existsSync(join(image, 'manifests'));
  return {
    ...Object.fromEntries(Object.entries(pick(command, ...TEXTS)).filter(([, value]) => value)),
    ...pick(command, 'useHttp', 'skipTlsVerify', 'rollbackOnFailure', 'allowDataLoss', 'allowDowngrade'),
    image: isPath && image ? resolve(image) : image,
    opmImage: opmImage || process.env.PAWL_OPM_IMAGE || undefined,
    subscriptionConfig: subscriptionConfig ? await readConfig(subscriptionConfig as string) : undefined,
  };
}

/** Checked here as well as by the API, so that an error names its file. */
async function readConfig(file: string): Promise<string> {
  try {
    return JSON.stringify(parseConfig(nameOfFile(file), await readStart(file, MAX_CONFIG_BYTES)));
  } catch (error) {
    if (!(error instanceof BadConfig)) throw error;
    throw new PawlError('INVALID_REQUEST', error.message, {
      nextStep: 'Correct it; it holds what a Subscription has in spec.config',
    });
  }
}
