// Reads what a Kafka document takes from ConfigMaps.
import { ConfigMap } from '../../clients/kube/apis/core-v1.ts';
import { problemInFile, type Reference, referencesOf } from '../../kafka/declared/config-maps.ts';
import type { Files } from '../../kafka/declared/layout.ts';
import type { Declaration } from '../../kafka/declared/schema.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Namespaced } from '../namespace.ts';

export async function readFiles({ kube, namespace }: Namespaced, declaration: Declaration): Promise<Files> {
  const read = async (reference: Reference) => {
    const { field, name, key } = reference;
    const map =
      declaration.configMaps.find(({ metadata }) => metadata.name === name) ??
      (await kube.resource(ConfigMap, namespace).get(name));
    const about = { object: `configmap/${name}`, nextStep: `Correct it, or spec.kafka.${field}.valueFrom` };
    const content = map && Object.hasOwn(map.data, key) ? map.data[key] : undefined;
    if (content === undefined)
      throw new PawlError('NOT_FOUND', `the ConfigMap ${name} ${map ? `has no key ${key}` : 'does not exist'}`, about);
    const problem = problemInFile(declaration, reference, content);
    if (problem) throw new PawlError('UNSUPPORTED', `the key ${key} of the ConfigMap ${name} ${problem}`, about);
    return [field, content] as const;
  };
  return Object.fromEntries(await Promise.all(referencesOf(declaration.kafka).map(read)));
}
