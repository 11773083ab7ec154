// The pods of a Strimzi cluster, and its operator's own reasons to restart them.
import { createHash } from 'node:crypto';
import type { Setting } from '../clients/kafka/answers.ts';
import type { Pod, Secret } from '../clients/kube/apis/core-v1.ts';
import type { Kafka, StrimziPodSet } from '../clients/kube/apis/strimzi.ts';
import { refOf } from '../clients/kube/status.ts';
import { isSameValue } from './declared/options.ts';
import type { Member } from './members.ts';

const annotation = (name: string) => `strimzi.io/${name}`;
const REVISIONS = ['revision', 'resource-revision'].map(annotation);

/** What a pod notes of its certificates, and what a difference means. */
const STAMPS = {
  'cluster-ca-cert-generation': 'cluster CA changed',
  'cluster-ca-key-generation': 'cluster CA changed',
  'clients-ca-cert-generation': 'clients CA changed',
  'server-cert-hash': 'certificate changed',
  'custom-listener-cert-thumbprints': 'certificate changed',
  'configuration-hash': 'configuration changed',
} as const;

/** The cluster label alone would also catch the exporter and the entity operator. */
export function nodeSelector(cluster: string): string {
  return `strimzi.io/cluster=${cluster},strimzi.io/kind=Kafka,strimzi.io/name=${cluster}-kafka`;
}

/** Revisions are opaque: they are compared with the PodSet's, and never computed. */
export function strimziMembers(kafka: Kafka, sets: readonly StrimziPodSet[], pods: readonly Pod[]): Member[] {
  const owner = { apiVersion: kafka.apiVersion, kind: kafka.kind, name: kafka.metadata.name, uid: kafka.metadata.uid };
  const live = new Map(pods.map((pod) => [pod.metadata.name, pod]));
  return sets.flatMap(({ spec }) =>
    spec.pods.map(({ metadata: { name, annotations: desired } }) => {
      const pod = live.get(name);
      const differs = (key: string) => pod !== undefined && pod.metadata.annotations[key] !== desired[key];
      const changes = Object.entries(STAMPS).flatMap(([key, change]) => (differs(annotation(key)) ? [change] : []));
      return {
        name,
        pod,
        owner,
        template: desired,
        oldRevision: REVISIONS.some(differs),
        changes: [...new Set(changes)],
        obstacle: pod
          ? undefined
          : {
              reason: 'OperatorFrozen',
              message: `Strimzi's operator has not recreated ${name}, and may be frozen or down`,
              object: refOf(kafka),
            },
      };
    }),
  );
}

/** Changes in the Secrets themselves, which the operator may not have carried into the PodSet yet. */
export function certificateChanges(
  cluster: string,
  { metadata }: Pod,
  secrets: ReadonlyMap<string, Secret | undefined>,
): string[] {
  const generation = (secret: string, key: string) =>
    secrets.get(`${cluster}-${secret}`)?.metadata.annotations[annotation(key)];
  const present: Partial<Record<keyof typeof STAMPS, string>> = {
    'cluster-ca-cert-generation': generation('cluster-ca-cert', 'ca-cert-generation'),
    'clients-ca-cert-generation': generation('clients-ca-cert', 'ca-cert-generation'),
    'server-cert-hash': thumbprint(secrets.get(metadata.name)?.data[`${metadata.name}.crt`]),
  };
  return Object.entries(STAMPS).flatMap(([key, change]) => {
    const [loaded, now] = [metadata.annotations[annotation(key)], present[key as keyof typeof STAMPS]];
    return loaded !== undefined && now !== undefined && loaded !== now ? [change] : [];
  });
}

/** An ordinary option changes no revision. Only those that Kafka cannot change while it runs need a restart. */
export function optionChanges(serverConfig: string, live: readonly Setting[], isBroker: boolean): string[] {
  const desired = new Map(
    [...serverConfig.matchAll(/^([\w.-]+)=(.*)$/gm)].map(([, name = '', value = '']) => [name, value]),
  );
  const changed = live.filter(({ name, value, readOnly }) => {
    const wanted = desired.get(name);
    // Placeholders and escapes are Kafka's to resolve.
    if (!readOnly || value === undefined || wanted === undefined || /\$\{|\\/.test(wanted)) return false;
    const applies = isBroker
      ? !/^(broker\.(id|rack)|advertised\.listeners|controller\.quorum\.(?!voters).*)$/.test(name)
      : /^(controller|metadata)\./.test(name);
    return applies && !isSameValue(value, wanted);
  });
  return changed.length > 0
    ? [
        `configuration changed (${changed
          .map(({ name }) => name)
          .sort()
          .join(', ')})`,
      ]
    : [];
}

export function podSetWarnings(sets: readonly StrimziPodSet[]): string[] {
  return sets
    .filter(({ metadata }) => metadata.annotations[annotation('manual-rolling-update')] === 'true')
    .map((set) => `${refOf(set)} asks Strimzi for a roll of its own, which pawl leaves to it`);
}

function thumbprint(base64Pem: string | undefined): string | undefined {
  const [, body] = /-----BEGIN CERTIFICATE-----([^-]+)/.exec(atob(base64Pem ?? '')) ?? [];
  return body && createHash('sha1').update(Buffer.from(body, 'base64')).digest('hex');
}
