// A Subscription's `config`, which OLM lays over the operator's Deployments.
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { Deployment } from '../clients/kube/apis/apps-v1.ts';
import type { Subscription } from '../clients/kube/apis/operators-v1alpha1.ts';
import { parseDocuments, UnreadableYaml } from '../yaml/documents.ts';
import { quantity } from '../yaml/quantity.ts';
import { embedsPassword, isSensitive, textsIn, valuesIn } from '../yaml/secrets.ts';
import type { Inventory } from './installed.ts';
import { CONFIG_ANNOTATION, PREVIOUS_CONFIG_ANNOTATION } from './names.ts';

export const MAX_CONFIG_BYTES = 64 << 10;

/** Its message names paths and never quotes a value, which might be a password. */
export class BadConfig extends Error {}

const texts = z.record(z.string(), z.string());
const quantities = z.record(
  z.string(),
  z.string().refine((text) => !Number.isNaN(quantity(text)), 'must be a quantity such as 500m or 1Gi'),
);
const Resources = z.strictObject({ limits: quantities, requests: quantities }).partial();
const Named = z.looseObject({ name: z.string().optional(), secretName: z.string().optional() }).optional();
const EnvVar = z.strictObject({
  name: z.string().min(1),
  value: z.string().optional(),
  valueFrom: z.looseObject({ secretKeyRef: Named }).optional(),
});

/** The API server checks the fields that are loose here. */
const Config = z
  .strictObject({
    env: z.array(EnvVar),
    envFrom: z.array(z.looseObject({ secretRef: Named })),
    resources: Resources,
    nodeSelector: texts,
    tolerations: z.array(z.looseObject({ key: z.string().optional(), value: z.string().optional() })),
    volumes: z.array(z.looseObject({ name: z.string(), secret: Named })),
    volumeMounts: z.array(z.looseObject({ name: z.string(), mountPath: z.string() })),
    affinity: z.looseObject({}),
    annotations: texts,
    selector: z.looseObject({}),
  })
  .partial();

const RequestedConfig = Config.superRefine(({ env = [] }, context) => {
  for (const [index, { name, value = '' }] of env.entries()) {
    const refuse = (message: string) => context.addIssue({ code: 'custom', path: ['env', index], message });
    if (isSensitive(name, value) || embedsPassword(value))
      refuse(`${name} looks like a secret, which the Subscription would keep in clear: give it with valueFrom`);
    if (env.findIndex((other) => other.name === name) < index) refuse(`${name} is given twice`);
  }
});

export type SubscriptionConfig = z.output<typeof Config>;

/** Kubernetes wants text here, and people write `value: 8080` or `cpu: 1`. */
const TEXT_PATH = /\.((env|tolerations)\.\d+\.value|(nodeSelector|annotations|resources\.\w+)\..+)$/;

/** Reads the value of `spec.config`, which may also stand under those keys. */
export function parseConfig(title: string, content: Buffer): SubscriptionConfig {
  if (content.length > MAX_CONFIG_BYTES) throw new BadConfig(`${title} is larger than ${MAX_CONFIG_BYTES >> 10} KiB`);
  let document: unknown;
  try {
    const documents = parseDocuments(title, content, { exact: true });
    if (documents.length !== 1) throw new BadConfig(`${title} must hold one document, and holds ${documents.length}`);
    // The first reading finds a key that is given twice, but takes a mode such as 0440 for text.
    const [values, written] = [false, true].map((asText) => parseDocuments(title, content, { asText }).find(Boolean));
    document = withTexts(values, written, '');
  } catch (error) {
    throw error instanceof UnreadableYaml ? new BadConfig(error.message) : error;
  }
  for (const key of ['spec', 'config']) {
    const wrapper = z.strictObject({ [key]: z.looseObject({}) }).safeParse(document);
    if (wrapper.success) document = wrapper.data[key];
  }
  const parsed = RequestedConfig.safeParse(document);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new BadConfig(
    `${title} is not a Subscription's config, at ${issue?.path.join('.') || 'its top'}: ${issue?.message}`,
  );
}

/** Undefined for a Subscription without one, or with one that pawl does not understand. */
export function configIn({ spec }: Subscription): SubscriptionConfig | undefined {
  return Config.safeParse(spec.config).data;
}

export function secretsIn({ env = [], envFrom = [], volumes = [] }: SubscriptionConfig): string[] {
  return [
    ...env.map(({ valueFrom }) => valueFrom?.secretKeyRef?.name),
    ...envFrom.map(({ secretRef }) => secretRef?.name),
    ...volumes.map(({ secret }) => secret?.secretName),
  ].filter((name) => name !== undefined);
}

/** The free text, which could be a secret whatever its name. Names of objects and quantities are not among it. */
export function literalsInConfig(config: SubscriptionConfig): string[] {
  const { env = [], annotations, nodeSelector, tolerations = [], affinity, selector, volumes = [] } = config;
  // A driver's options are where a volume takes a credential.
  const ofVolumes = volumes.map(({ csi, flexVolume, gitRepo }) => [csi, flexVolume, gitRepo]);
  const values = [...env, ...tolerations].map(({ value }) => value);
  return [...new Set(textsIn([values, annotations, nodeSelector, valuesIn([affinity, selector]), ofVolumes]))];
}

/** Of the Subscriptions' configs, and of those that are kept on a catalog during a reinstall or for a rollback. */
export function literalsAmong({ subscriptions, catalogs }: Pick<Inventory, 'subscriptions' | 'catalogs'>): string[] {
  const kept = catalogs.flatMap(({ metadata: { annotations } }) =>
    [CONFIG_ANNOTATION, PREVIOUS_CONFIG_ANNOTATION].map((key): unknown => {
      try {
        return JSON.parse(annotations[key] ?? '');
      } catch {
        return undefined;
      }
    }),
  );
  return [...subscriptions.map(({ spec }) => spec.config), ...kept].flatMap((config) => {
    const understood = Config.safeParse(config).data;
    return understood ? literalsInConfig(understood) : valuesIn(config);
  });
}

/** A Deployment's spec with the config, for the API server to check. Mounts may name the bundle's volumes, so they are left out. */
export function specimenOf({
  env,
  envFrom,
  resources,
  nodeSelector,
  tolerations,
  affinity,
  volumes,
}: SubscriptionConfig): object {
  const labels = { app: 'pawl' };
  const containers = [{ name: 'operator', image: 'operator', env, envFrom, resources }];
  return {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers, nodeSelector, tolerations, affinity, volumes } },
  };
}

/** OLM can call a CSV Succeeded before it has seen the config. */
export function isInForce(config: SubscriptionConfig, { spec: { template } }: Deployment): boolean {
  const { env = [], envFrom, volumeMounts = [], resources, nodeSelector, tolerations, affinity, volumes = [] } = config;
  // OLM merges these by name, drops an empty proxy setting, and sets one variable itself.
  const names = (items: readonly { name: string }[]) => items.map(({ name }) => ({ name }));
  const kept = env.filter(({ name, value, valueFrom }) => (value || valueFrom) && name !== 'OPERATOR_CONDITION_NAME');
  return (
    holds(template.spec, { nodeSelector, tolerations, affinity, volumes: names(volumes) }) &&
    template.spec.containers.every(
      (container) =>
        holds(container, { env: kept, envFrom, volumeMounts: names(volumeMounts) }) &&
        holds(amountsOf(Resources.safeParse(container.resources).data), amountsOf(resources)),
    )
  );
}

/** The API server rewrites a quantity, as 0.5 to 500m. */
function amountsOf({ limits = {}, requests = {} }: z.output<typeof Resources> = {}): object {
  const amounts = (given: Readonly<Record<string, string>>) =>
    Object.fromEntries(Object.entries(given).map(([name, text]) => [name, Math.round(quantity(text) * 1000)]));
  return { limits: amounts(limits), requests: amounts(requests) };
}

/** Whether `whole` has all of `part`. The API server adds defaults, and leaves out what is empty. */
function holds(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part)) return part.every((item) => Array.isArray(whole) && whole.some((each) => holds(each, item)));
  if (typeof part !== 'object' || part === null)
    return isDeepStrictEqual(whole, part) || part === undefined || (!whole && !part);
  return Object.entries(part).every(([key, inner]) => holds(Reflect.get(Object(whole), key), inner));
}

/** Takes the values at text paths as they were written. A key that was left empty is dropped, except in a map of texts. */
function withTexts(value: unknown, written: unknown, path: string): unknown {
  if (value === null) return /\.(nodeSelector|annotations)\./.test(path) ? '' : null;
  if (typeof value !== 'object') return TEXT_PATH.test(path) ? written : value;
  const inner = (each: unknown, key: string | number) =>
    withTexts(each, Reflect.get(Object(written), key), `${path}.${key}`);
  if (Array.isArray(value)) return value.map(inner);
  return Object.fromEntries(
    Object.entries(value)
      .map(([key, each]) => [key, inner(each, key)] as const)
      .filter(([, each]) => each !== null),
  );
}
