// Nothing in Kubernetes shows which content of a ConfigMap a pod has loaded, so pawl records it at each restart.
import { createHmac } from 'node:crypto';
import type { PodSpec } from '../clients/kube/apis/core-v1.ts';

/** Hashes by "<part> <kind>/<name>", such as "certificate secret/kafka-tls". This is a stored format. */
export type Mounts = Readonly<Record<string, string>>;

export interface MountRef {
  readonly kind: 'configmap' | 'secret';
  readonly name: string;
  /** Undefined for all. */
  readonly keys?: readonly string[];
}

/** The ConfigMaps and Secrets that a pod reads, as files or as environment. */
export function mountRefs({ volumes, initContainers, containers }: PodSpec): MountRef[] {
  const all = [...initContainers, ...containers];
  const uses = [
    ...volumes.flatMap((volume) => [volume, ...(volume.projected?.sources ?? [])]),
    ...all
      .flatMap(({ env }) => env)
      .map(({ valueFrom }) => ({ configMap: valueFrom?.configMapKeyRef, secret: valueFrom?.secretKeyRef })),
    ...all
      .flatMap(({ envFrom }) => envFrom)
      .map(({ configMapRef, secretRef }) => ({ configMap: configMapRef, secret: secretRef })),
  ];
  const refs = new Map<string, MountRef>();
  for (const { configMap, secret } of uses) {
    const source = configMap ?? secret;
    const name = source?.name ?? source?.secretName;
    if (!source || !name) continue;
    const kind = configMap ? 'configmap' : 'secret';
    const keys = source.key ? [source.key] : source.items.map(({ key }) => key);
    const earlier = refs.get(`${kind}/${name}`) ?? { keys: [] };
    refs.set(`${kind}/${name}`, {
      kind,
      name,
      keys: earlier.keys && keys.length > 0 ? [...earlier.keys, ...keys] : undefined,
    });
  }
  return [...refs.values()];
}

/** The record is on the pod, so a Secret's hash is keyed with its UID: whoever may read only pods cannot test guesses. */
export function hashMount(
  { kind, name, keys }: MountRef,
  content: Readonly<Record<string, string>>,
  uid: string,
): Mounts {
  const entries = Object.entries(content)
    .filter(([key]) => keys?.includes(key) ?? true)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const hash = (part: unknown) =>
    createHmac('sha256', kind === 'secret' ? uid : '')
      .update(JSON.stringify(part))
      .digest('hex')
      .slice(0, 16);
  return Object.fromEntries(
    [...Map.groupBy(entries, ([key]) => partOf(key))].map(([part, members]) => [
      `${part} ${kind}/${name}`,
      hash(members),
    ]),
  );
}

/** Such as "certificate changed (secret/kafka-tls)". Only what both templates read is compared: the rest is a new revision. */
export function mountChanges(recorded: Mounts, present: Mounts, sameRevision: boolean): string[] {
  const keys = [...new Set([...Object.keys(recorded), ...Object.keys(present)])].sort();
  return keys
    .filter((key) => recorded[key] !== present[key] && (sameRevision || (key in recorded && key in present)))
    .map((key) => key.replace(/^(\S+) (.*)$/, '$1 changed ($2)'));
}

function partOf(key: string): 'CA' | 'certificate' | 'configuration' {
  if (/password/i.test(key)) return 'configuration';
  if (/(^|[-_.])ca([-_.]|$)|trust/i.test(key)) return 'CA';
  return /\.(crt|cert|pem|key|jks|p12|pfx)$|keystore/i.test(key) ? 'certificate' : 'configuration';
}
