// The free text in a cluster's documents, which could be a secret whatever its name.
import { textsIn, valuesIn } from '../../yaml/secrets.ts';
import type { Declaration } from './declaration.ts';
import type { Options } from './options.ts';
import { PUBLIC_OPTIONS } from './public-options.ts';

/** Names of objects, images, versions and quantities are not among them, as messages need those. */
export function literalsIn({ name, namespace, kafka, pools }: Declaration): string[] {
  const ofNodes = [kafka.spec.kafka, ...pools.map(({ spec }) => spec)].map(({ jvmOptions, template }) => [
    jvmOptions?.['-XX'],
    valuesIn([jvmOptions?.javaSystemProperties, template]),
    template?.pod?.metadata,
  ]);
  const marks = [kafka, ...pools].map(({ metadata }) => [metadata.labels, metadata.annotations]);
  const names = new Set([name, namespace, ...pools.map(({ metadata }) => metadata.name)]);
  const all = [...textsIn([ofNodes, marks]), ...literalsInOptions(kafka.spec.kafka.config)];
  return [...new Set(all)].filter((text) => !names.has(text));
}

export function literalsInOptions(options: Options): string[] {
  return Object.entries(options).flatMap(([name, value]) =>
    PUBLIC_OPTIONS.has(name) ? [] : value.split(/\$\{env:\w+\}/),
  );
}
