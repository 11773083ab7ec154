import { CustomResourceDefinition } from './apis/apiextensions-v1.ts';
import type { Discovery } from './discovery.ts';

/**
 * A CRD as far as discovery shows it, which needs no rights: its served versions with their schemas. Its conversion
 * and stored versions stay unknown, and the preferred version is taken for the storage version.
 */
export async function publishedCrd(discovery: Discovery, name: string): Promise<CustomResourceDefinition | undefined> {
  const [plural, group] = [name.slice(0, name.indexOf('.')), name.slice(name.indexOf('.') + 1)];
  const found = await Promise.all(
    (await discovery.versionsOf(group)).map(async (version) => {
      const resource = (await discovery.resourcesOf(`${group}/${version}`)).find((each) => each.name === plural);
      return resource
        ? [{ ...resource, version, schema: await discovery.schemaOf(group, version, resource.kind) }]
        : [];
    }),
  );
  const [first, ...rest] = found.flat();
  if (!first) return undefined;
  const versions = [first, ...rest].map(({ version, schema }) => ({
    name: version,
    served: true,
    storage: version === first.version,
    schema: { openAPIV3Schema: schema },
  }));
  return CustomResourceDefinition.schema.parse({
    metadata: { name },
    spec: { group, names: { kind: first.kind, plural }, scope: first.namespaced ? 'Namespaced' : 'Cluster', versions },
  });
}
