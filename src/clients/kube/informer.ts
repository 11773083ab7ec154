import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from './meta.ts';
import type { ListOptions, Resource } from './resource.ts';
import { hasStatus } from './rest.ts';

export interface InformerListener<T> {
  /** The values under which `having` finds the object. */
  indexOf?(object: T): readonly string[];

  /** The object was added, changed or deleted, or has been listed again. */
  changed(object: T, before?: T): void;
  /** The informer tries again by itself. */
  failed(error: unknown): void;
}

const WATCH_SECONDS = 60;
/** A connection that died without a word never ends by itself. */
const GIVE_UP_AFTER_MS = (WATCH_SECONDS + 10) * 1000;
const PAUSE_MS = { first: 200, most: 2000, forbidden: 30_000 };

export function keyOf({ metadata }: { metadata: { namespace?: string; name: string } }): string {
  return `${metadata.namespace}/${metadata.name}`;
}

/** A copy of some objects that a list and a watch keep up to date, until `signal` aborts. */
export class Informer<T extends KubeObject> {
  readonly ended: Promise<void>;
  readonly #objects = new Map<string, T>();
  readonly #index = new Map<string, Set<string>>();
  #isFilled = false;

  /** `resource` is called for every request, as credentials may have been renewed. */
  constructor(
    resource: () => Pick<Resource<T, unknown>, 'list' | 'watch'>,
    options: ListOptions,
    listener: InformerListener<T>,
    signal: AbortSignal,
  ) {
    this.ended = this.#run(resource, options, listener, signal);
  }

  get isFilled(): boolean {
    return this.#isFilled;
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  all(): T[] {
    return [...this.#objects.values()];
  }

  having(value: string): T[] {
    return [...(this.#index.get(value) ?? [])].flatMap((key) => this.#objects.get(key) ?? []);
  }

  async #run(
    resource: () => Pick<Resource<T, unknown>, 'list' | 'watch'>,
    options: ListOptions,
    listener: InformerListener<T>,
    signal: AbortSignal,
  ): Promise<void> {
    let resourceVersion: string | undefined;
    for (let pauseMs = PAUSE_MS.first; !signal.aborted; ) {
      const startedMs = performance.now();
      try {
        resourceVersion ??= this.#replace(await resource().list(options), listener);
        const until = AbortSignal.any([signal, AbortSignal.timeout(GIVE_UP_AFTER_MS)]);
        const query = { ...options, resourceVersion, timeoutSeconds: String(WATCH_SECONDS) };
        for await (const { type, object } of resource().watch(query, until)) {
          const before = this.#objects.get(keyOf(object));
          this.#store(keyOf(object), type === 'DELETED' ? undefined : object, listener);
          resourceVersion = object.metadata.resourceVersion;
          listener.changed(object, before);
        }
      } catch (error) {
        // After a restart the server may not know our version either, so any error means listing again.
        resourceVersion = undefined;
        if (hasStatus(error, 403)) pauseMs = PAUSE_MS.forbidden;
        if (!hasStatus(error, 410)) listener.failed(error);
      }
      if (performance.now() - startedMs > 5000) pauseMs = PAUSE_MS.first;
      await sleep(pauseMs, undefined, { signal }).catch(() => undefined);
      pauseMs = Math.min(2 * pauseMs, PAUSE_MS.most);
    }
  }

  #replace({ items, resourceVersion }: { items: T[]; resourceVersion: string }, listener: InformerListener<T>): string {
    const [before, listed] = [new Map(this.#objects), new Map(items.map((object) => [keyOf(object), object]))];
    const all = new Map([...before, ...listed]);
    for (const key of all.keys()) this.#store(key, listed.get(key), listener);
    this.#isFilled = true;
    for (const [key, object] of all) listener.changed(object, before.get(key));
    return resourceVersion;
  }

  #store(key: string, object: T | undefined, listener: InformerListener<T>): void {
    const valuesOf = (each: T | undefined) => (each && listener.indexOf?.(each)) ?? [];
    for (const value of valuesOf(this.#objects.get(key))) {
      const keys = this.#index.get(value);
      if (keys?.delete(key) && keys.size === 0) this.#index.delete(value);
    }
    for (const value of valuesOf(object))
      this.#index.set(value, (this.#index.get(value) ?? new Set<string>()).add(key));
    if (object) this.#objects.set(key, object);
    else this.#objects.delete(key);
  }
}
