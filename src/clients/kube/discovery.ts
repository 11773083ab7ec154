// What the API server tells every user of its APIs.
import * as z from 'zod';
import { Schema } from './apis/apiextensions-v1.ts';
import { listOf } from './meta.ts';
import { apiPath } from './resource.ts';
import { hasStatus, type RestClient } from './rest.ts';

const Group = z.object({ versions: listOf(z.object({ version: z.string() })) });
const Resources = z.object({
  resources: listOf(
    z.object({ name: z.string(), kind: z.string().default(''), namespaced: z.boolean().default(true) }),
  ),
});
const OpenApi = z.object({ components: z.object({ schemas: z.record(z.string(), Schema) }) });
const Described = z.object({
  'x-kubernetes-group-version-kind': listOf(z.object({ group: z.string(), kind: z.string() })),
});

export class Discovery {
  readonly #rest: RestClient;

  constructor(rest: RestClient) {
    this.#rest = rest;
  }

  /** The preferred one comes first. */
  async versionsOf(group: string): Promise<string[]> {
    return (await this.#get(`/apis/${group}`, Group))?.versions.map(({ version }) => version) ?? [];
  }

  /** Without subresources. */
  async resourcesOf(apiVersion: string): Promise<z.output<typeof Resources>['resources']> {
    return (await this.#get(apiPath(apiVersion), Resources))?.resources.filter(({ name }) => !name.includes('/')) ?? [];
  }

  async schemaOf(group: string, version: string, kind: string): Promise<Schema | undefined> {
    const document = await this.#get(`/openapi/v3/apis/${group}/${version}`, OpenApi);
    return Object.values(document?.components.schemas ?? {}).find((schema) =>
      Described.parse(schema)['x-kubernetes-group-version-kind'].some(
        (each) => each.group === group && each.kind === kind,
      ),
    );
  }

  async #get<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
    try {
      return schema.parse(await this.#rest.json({ method: 'GET', path }));
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }
}
