// The free text in a cluster's documents, which could be a secret whatever its name.
import type { PodManifest } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { textsIn, valuesIn } from '../../yaml/secrets.ts';
import { volumesOf } from './ledger.ts';
import { type Options, optionsOf } from './options.ts';
import { PUBLIC_OPTIONS } from './public-options.ts';
import type { Declaration } from './schema.ts';
import { listenerConfigValues } from './security.ts';

/** Names of objects, images, versions and quantities are not among them, as messages need those. */
export function literalsIn({ name, namespace, kafka, pools, configMaps }: Declaration): string[] {
  const ofNodes = [kafka.spec.kafka, ...pools.map(({ spec }) => spec)].map(({ jvmOptions, template }) => [
    jvmOptions?.['-XX'],
    valuesIn([jvmOptions?.javaSystemProperties, template]),
    template?.pod?.metadata,
  ]);
  const marks = [kafka, ...pools, ...configMaps].map(({ metadata }) => [metadata.labels, metadata.annotations]);
  const ofListeners = kafka.spec.kafka.listeners.map(({ configuration: given = {}, networkPolicyPeers }) => [
    [given.bootstrap, ...(given.brokers ?? [])].map((each) => [each?.labels, each?.annotations]),
    [given.perBrokerLabelsTemplate, given.perBrokerAnnotationsTemplate, valuesIn(networkPolicyPeers)],
  ]);
  const selectors = pools.flatMap((pool) => volumesOf(pool).volumes).map((each) => 'selector' in each && each.selector);
  const names = new Set([name, namespace, ...pools.map(({ metadata }) => metadata.name)]);
  const ofLogins = listenerConfigValues(kafka).flatMap((value) => value.split(/\$\{env:\w+\}/));
  const all = [
    ...textsIn([ofNodes, ofLogins, marks, ofListeners, selectors]),
    ...literalsInOptions(kafka.spec.kafka.config),
  ];
  return [...new Set(all)].filter((text) => !names.has(text));
}

/** What the documents have left in these pods, for a step that does not have the documents. */
export function literalsInPods(manifests: readonly PodManifest[]): string[] {
  const all = manifests.flatMap((manifest) => {
    const { name, labels, annotations } = manifest.metadata;
    const marks = Object.entries({ ...labels, ...annotations }).filter(([key]) => !key.startsWith('pawl.dev/'));
    return [
      ...marks.map(([, value]) => value).filter((value) => !name.includes(value)),
      ...valuesIn(manifest.spec),
      ...literalsInOptions(optionsOf(manifest)),
    ];
  });
  return [...new Set(all)];
}

function literalsInOptions(options: Options): string[] {
  return Object.entries(options).flatMap(([name, value]) =>
    PUBLIC_OPTIONS.has(name) ? [] : value.split(/\$\{env:\w+\}/),
  );
}
