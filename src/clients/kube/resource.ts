import * as z from 'zod';
import { type KubeObject, listOf } from './meta.ts';
import { hasStatus, KubeError, type RestClient, type RestRequest } from './rest.ts';
import type { Kind } from './scheme.ts';

export interface ListOptions {
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

export interface DeleteOptions extends Pick<RestRequest, 'beforeSend'> {
  /** By default dependents are deleted in the background. */
  readonly orphanDependents?: boolean;
  /** By default the object's own. */
  readonly gracePeriodSeconds?: number;
  /** If either differs, the delete fails with status 409. */
  readonly preconditions?: { readonly uid?: string; readonly resourceVersion?: string };
}

export type JsonPatch = readonly {
  readonly op: 'test' | 'add' | 'replace' | 'remove';
  readonly path: string;
  readonly value?: unknown;
}[];

export interface WatchEvent<T> {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED';
  readonly object: T;
}

const List = z.object({
  metadata: z.object({
    resourceVersion: z.string(),
    continue: z.string().optional(),
    remainingItemCount: z.number().default(0),
  }),
  items: listOf(z.unknown()),
});
const Event = z.object({ type: z.enum(['ADDED', 'MODIFIED', 'DELETED', 'ERROR']), object: z.unknown() });
const Status = z.object({ code: z.number(), message: z.string() });
const MERGE_PATCH = 'application/merge-patch+json';
const asPawl = { fieldManager: 'pawl' };

export function apiPath(apiVersion: string): string {
  return apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

/** The typed calls on one kind, in one namespace or across the cluster. */
export class Resource<T extends KubeObject, Draft> {
  readonly #rest: RestClient;
  readonly #kind: Kind<T, Draft>;
  readonly #path: string;

  constructor(rest: RestClient, kind: Kind<T, Draft>, namespace?: string) {
    this.#rest = rest;
    this.#kind = kind;
    const scope = kind.scope === 'Namespaced' && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
    this.#path = `${apiPath(kind.apiVersion)}${scope}/${kind.plural}`;
  }

  /** Returns undefined if there is no such object. */
  async get(name: string): Promise<T | undefined> {
    try {
      return await this.#call({ method: 'GET', path: this.#pathOf(name) });
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  async list(options: ListOptions = {}): Promise<{ items: T[]; resourceVersion: string }> {
    const pages = await Array.fromAsync(this.pages(options));
    return { items: pages.flatMap(({ items }) => items), resourceVersion: pages.at(-1)?.resourceVersion ?? '' };
  }

  /** For a list that may be too long to hold at once. */
  async *pages(options: ListOptions = {}): AsyncGenerator<{ items: T[]; resourceVersion: string }> {
    let next: string | undefined;
    do {
      const query = { ...options, limit: '500', continue: next };
      const { items, metadata } = List.parse(await this.#rest.json(this.#listing(query)));
      yield { items: items.map((item) => this.#kind.schema.parse(item)), resourceVersion: metadata.resourceVersion };
      next = metadata.continue;
    } while (next);
  }

  /** The first few objects and how many there are in all, without reading the rest. */
  async sample(limit: number, options: ListOptions = {}): Promise<{ items: T[]; total: number }> {
    const page = List.parse(await this.#rest.json(this.#listing({ ...options, limit: String(limit) })));
    const items = page.items.map((item) => this.#kind.schema.parse(item));
    return { items, total: items.length + page.metadata.remainingItemCount };
  }

  /** Ends when the server closes the watch. Throws status 410 if `resourceVersion` is too old: list again. */
  async *watch(
    options: ListOptions & { resourceVersion?: string; timeoutSeconds?: string },
    signal: AbortSignal,
  ): AsyncGenerator<WatchEvent<T>> {
    const query = { ...options, watch: 'true' };
    for await (const line of this.#rest.stream(this.#listing(query), signal)) {
      const { type, object } = Event.parse(line);
      if (type === 'ERROR') {
        const { code, message } = Status.parse(object);
        throw new KubeError(code, message);
      }
      yield { type, object: this.#kind.schema.parse(object) };
    }
  }

  create(draft: Draft, { unmetered = false } = {}): Promise<T> {
    return this.#call({ method: 'POST', path: this.#path, query: asPawl, body: this.#typed(draft), unmetered });
  }

  /** Throws what the API server would say to creating the object, or with `name` to patching that one. Writes nothing. */
  async rehearse(body: object, name?: string): Promise<void> {
    const query = { ...asPawl, dryRun: 'All', fieldValidation: 'Strict' };
    await this.#rest.json(
      name === undefined
        ? { method: 'POST', path: this.#path, query, body: this.#typed(body as Draft) }
        : { method: 'PATCH', path: this.#pathOf(name), query, contentType: MERGE_PATCH, body },
    );
  }

  /** Replaces the status. Fails with status 409 if the object has changed since it was read. */
  updateStatus(object: T, { unmetered = false } = {}): Promise<T> {
    const path = `${this.#pathOf(object.metadata.name)}/status`;
    return this.#call({ method: 'PUT', path, query: asPawl, body: object, unmetered });
  }

  /** A merge patch, whose resourceVersion is a precondition. */
  patchStatus(name: string, patch: Readonly<Record<string, unknown>>): Promise<T> {
    const path = `${this.#pathOf(name)}/status`;
    return this.#call({ method: 'PATCH', path, query: asPawl, contentType: MERGE_PATCH, body: patch });
  }

  /** Replaces the object. Fails with status 409 if it has changed since it was read. */
  update(object: T, { unmetered = false } = {}): Promise<T> {
    const path = this.#pathOf(object.metadata.name);
    return this.#call({ method: 'PUT', path, query: asPawl, body: object, unmetered });
  }

  /** Server-side apply. It takes fields from other managers. */
  apply(draft: Draft & { metadata: { name: string } }): Promise<T> {
    return this.#call(this.#applying(draft));
  }

  /** Throws what the API server would say to `apply`. Writes nothing. */
  async rehearseApply(draft: Draft & { metadata: { name: string } }): Promise<void> {
    await this.#rest.json(this.#applying(draft, 'All'));
  }

  /** A list is a JSON patch, anything else a merge patch. A merge patch's resourceVersion is a precondition. */
  patch(name: string, patch: JsonPatch | Readonly<Record<string, unknown>>, { unmetered = false } = {}): Promise<T> {
    const contentType = Array.isArray(patch) ? 'application/json-patch+json' : MERGE_PATCH;
    return this.#call({
      method: 'PATCH',
      path: this.#pathOf(name),
      query: asPawl,
      contentType,
      body: patch,
      unmetered,
    });
  }

  /** False if the object was gone. */
  async delete(
    name: string,
    { preconditions, orphanDependents, gracePeriodSeconds, beforeSend }: DeleteOptions = {},
  ): Promise<boolean> {
    const body = {
      apiVersion: 'v1',
      kind: 'DeleteOptions',
      propagationPolicy: orphanDependents ? 'Orphan' : 'Background',
      preconditions,
      gracePeriodSeconds,
    };
    try {
      await this.#rest.json({ method: 'DELETE', path: this.#pathOf(name), body, beforeSend });
      return true;
    } catch (error) {
      if (hasStatus(error, 404)) return false;
      throw error;
    }
  }

  #listing(query: RestRequest['query']): RestRequest {
    return { method: 'GET', path: this.#path, query, isExact: this.#kind.isExact };
  }

  #applying(draft: Draft & { metadata: { name: string } }, dryRun?: 'All'): RestRequest {
    return {
      method: 'PATCH',
      path: this.#pathOf(draft.metadata.name),
      query: { ...asPawl, force: 'true', dryRun },
      contentType: 'application/apply-patch+yaml',
      body: this.#typed(draft),
    };
  }

  async #call(request: RestRequest): Promise<T> {
    return this.#kind.schema.parse(await this.#rest.json({ ...request, isExact: this.#kind.isExact }));
  }

  #typed(draft: Draft): unknown {
    return { ...draft, apiVersion: this.#kind.apiVersion, kind: this.#kind.kind };
  }

  #pathOf(name: string): string {
    return `${this.#path}/${encodeURIComponent(name)}`;
  }
}
