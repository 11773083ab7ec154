import * as z from 'zod';
import { type KubeObject, ObjectMeta, TypeMeta } from './meta.ts';

/** A group, version and kind, with how to address and read it. */
export interface Kind<T extends KubeObject = KubeObject, Draft = unknown> {
  readonly apiVersion: string;
  readonly group: string;
  readonly kind: string;
  readonly plural: string;
  readonly scope: 'Namespaced' | 'Cluster';
  readonly schema: z.ZodType<T, Draft>;
  /** An integer that a number cannot hold is read as its digits. */
  readonly isExact?: boolean;
}

/** An object as read from the cluster. */
export type ObjectOf<K extends Kind> = z.output<K['schema']>;
/** An object as written, with everything optional that has a default. */
export type DraftOf<K extends Kind> = z.input<K['schema']>;

export function defineKind<Shape extends z.ZodRawShape>(
  names: Pick<Kind, 'apiVersion' | 'kind' | 'plural'> & Partial<Pick<Kind, 'scope' | 'isExact'>>,
  shape: Shape,
) {
  const { apiVersion, kind, plural, scope = 'Namespaced', isExact } = names;
  const schema = z.looseObject({
    // The items of a list come without these two.
    apiVersion: z.string().default(apiVersion),
    kind: z.string().default(kind),
    metadata: ObjectMeta,
    ...shape,
  });
  return { apiVersion, group: apiVersion.replace(/\/?[^/]*$/, ''), kind, plural, scope, schema, isExact };
}

/** Maps group, version and kind to a schema, plural and scope, and an object back to its kind. */
export class Scheme {
  readonly #kinds = new Map<string, Kind>();

  /** Add the versions of one kind in order of preference. */
  add(...kinds: Kind[]): void {
    for (const kind of kinds) {
      const key = `${kind.apiVersion} ${kind.kind}`;
      if (this.#kinds.has(key)) throw new Error(`${key} is already in the scheme`);
      this.#kinds.set(key, kind);
    }
  }

  kindOf({ apiVersion, kind }: { apiVersion: string; kind: string }): Kind {
    const known = this.#kinds.get(`${apiVersion} ${kind}`);
    if (!known) throw new Error(`${apiVersion} ${kind} is not in the scheme`);
    return known;
  }

  versionsOf({ group, kind }: Pick<Kind, 'group' | 'kind'>): Kind[] {
    return [...this.#kinds.values()].filter((known) => known.group === group && known.kind === kind);
  }

  decode(raw: unknown): KubeObject {
    return this.kindOf(TypeMeta.parse(raw)).schema.parse(raw);
  }
}
