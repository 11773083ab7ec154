import * as z from 'zod';
import { parseReference } from '../clients/registry/reference.ts';
import { MAX_TARGETS, parseInstallMode } from '../olm/install-mode.ts';
import {
  BadConfig,
  parseConfig,
  type SubscriptionConfig,
  literalsInConfig,
  secretsIn,
} from '../olm/subscription-config.ts';
import { BUNDLE_COMMAND, BUNDLE_FLAGS, bundleFieldsIn } from './bundle-flags.ts';
import { flag } from './command.ts';
import { defineKind, given } from './kind.ts';
import { commonFields, crdNames, duration, objectName } from './request.ts';

const IMAGE = 'must be an image reference such as example.com/my-bundle:v1';
const isImage = (text: string) => parseReference(text) !== undefined;

/** Only an embedded command may name one, as an absolute path. */
export function isDirectory(image: string): boolean {
  return image.startsWith('/');
}

/** Whether the caller decides whom pawl takes for the registry, and so who gets its login. */
export function isUnverified(access: { useHttp?: boolean; skipTlsVerify?: boolean; caSecretName?: string }): boolean {
  return Boolean(access.useHttp || access.skipTlsVerify || access.caSecretName);
}

/** Comes out as JSON. */
const subscriptionConfig = z.string().transform((text, context) => {
  try {
    return JSON.stringify(parseConfig('it', Buffer.from(text)));
  } catch (error) {
    if (!(error instanceof BadConfig)) throw error;
    // Without an input of its own, the issue would quote the text.
    context.addIssue({ code: 'custom', message: `cannot be used: ${error.message}`, input: {} });
    return z.NEVER;
  }
});

/** What an install and an upgrade share. */
export const bundleFields = {
  ...commonFields({ timeout: '2m' }),
  image: z.string({ error: 'is required' }).refine((text) => isDirectory(text) || isImage(text), IMAGE),
  opmImage: z.string().refine(isImage, IMAGE).optional(),
  useHttp: z.boolean().default(false),
  skipTlsVerify: z.boolean().default(false),
  pullSecretName: objectName.optional(),
  caSecretName: objectName.optional(),
  serviceAccount: objectName.optional(),
  imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never'], 'must be Always, IfNotPresent or Never').optional(),
  securityContextConfig: z.enum(['restricted', 'legacy'], 'must be restricted or legacy').optional(),
  stableFor: duration.prefault('0'),
  rollbackOnFailure: z.boolean().default(false),
  subscriptionConfig: subscriptionConfig.optional(),
  allowDataLoss: crdNames,
  allowDowngrade: z.boolean().default(false),
};

export const runBundleRequest = z.object({
  ...bundleFields,
  installMode: z
    .string()
    .refine(
      (text) => parseInstallMode(text) !== undefined,
      `must be AllNamespaces, OwnNamespace, SingleNamespace=NAME or MultiNamespace=NAME,NAME with up to ${MAX_TARGETS} names`,
    )
    .optional(),
  indexImage: z.string().refine(isImage, IMAGE).optional(),
});

export function configOf({
  subscriptionConfig: json,
}: {
  subscriptionConfig?: string;
}): SubscriptionConfig | undefined {
  return json === undefined ? undefined : (JSON.parse(json) as SubscriptionConfig);
}

export const runBundlePlan = z.object({
  image: z.string(),
  package: z.string(),
  csv: z.string(),
  version: z.string(),
  inline: z.boolean(),
  opmImage: z.string(),
  targetNamespaces: z.array(z.string()),
  objects: z.array(z.string()),
  warnings: z.array(z.string()),
  approach: z.string(),
  replaces: z.array(z.string()),
  manifests: z.string().optional(),
});

export const runBundleResult = z.object({
  package: z.string(),
  csv: z.string(),
  image: z.string(),
  dependencies: z.array(z.string()),
});

export type RunBundleRequest = z.output<typeof runBundleRequest>;
export type RunBundlePlan = z.output<typeof runBundlePlan>;
export type RunBundleResult = z.output<typeof runBundleResult>;

export const runBundle = defineKind({
  name: 'RunBundle',
  request: runBundleRequest,
  plan: runBundlePlan,
  result: runBundleResult,
  role: 'pawl-olm',
  target: ({ image }) => image,
  localInput: ({ image }) => (isDirectory(image) ? 'a bundle directory' : undefined),
  reach: (request) => ({
    secrets: [...given(request.pullSecretName, request.caSecretName), ...secretsIn(configOf(request) ?? {})],
    images: given(request.image, request.indexImage),
    podImages: given(request.opmImage),
    unverified: isUnverified(request),
  }),
  literals: (request) => literalsInConfig(configOf(request) ?? {}),

  command: {
    ...BUNDLE_COMMAND,
    words: ['run', 'bundle'],
    description: 'install an operator bundle through OLM',
    flags: [
      flag('--install-mode <mode>', 'AllNamespaces, OwnNamespace, SingleNamespace=NAME or MultiNamespace=NAME,NAME'),
      flag('--index-image <image>', 'a catalog image from which OLM may take dependencies'),
      { syntax: '--skip-tls', implies: 'useHttp' },
      ...BUNDLE_FLAGS,
      { syntax: '--decompression-image <image>', obsolete: 'the catalog is not compressed' },
    ],
    examples: [
      'example.com/etcd-bundle:v0.9.4 -n operators',
      './bundle --install-mode OwnNamespace --stable-for 30s --rollback-on-failure',
    ],
  },
  fieldsOf: async (command) => ({ fields: await bundleFieldsIn(command), names: { image: 'IMAGE' } }),

  // Scripts for operator-sdk match on this, and on the result's last line.
  failurePrefix: 'Failed to run bundle',
  // What it would do is a comment, so that the whole is YAML.
  describePlan: (plan) => [
    `# Would ${describeAim(plan)}`,
    `# Watching: ${describeScope(plan)}`,
    `# The bundle is served ${plan.inline ? 'inline' : 'by digest'}. Objects that exist are reused, and pointed at the new catalog.`,
    ...(plan.manifests
      ? plan.manifests.trimEnd().split('\n')
      : plan.objects.map((object) => `# Would write ${object}`)),
  ],
  describeResult: (result) => describeInstall(result, 'OLM has successfully installed'),
});

export function outlineBundle(plan: RunBundlePlan): string[] {
  return [describeAim(plan), `watch ${describeScope(plan)}`, ...plan.objects.map((object) => `write ${object}`)];
}

export function describeInstall({ csv, dependencies }: RunBundleResult, ending: string): string[] {
  return [...dependencies.map((name) => `Installed the dependency "${name}"`), `${ending} "${csv}"`];
}

function describeAim({ approach, csv, image, replaces }: RunBundlePlan): string {
  const verb = { continue: 'keep or finish', upgrade: 'upgrade to', reinstall: 'reinstall as' }[approach] ?? approach;
  return `${verb} "${csv}" from ${image}${replaces.length > 0 ? `, replacing ${replaces.join(' and ')}` : ''}`;
}

function describeScope({ targetNamespaces }: RunBundlePlan): string {
  return targetNamespaces.join(', ') || 'all namespaces';
}
