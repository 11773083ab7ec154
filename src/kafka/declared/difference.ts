// How what is there differs from what is declared.
import type { PersistentVolumeClaim } from '../../clients/kube/apis/core-v1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { refOf } from '../../clients/kube/status.ts';
import { quantity } from '../../yaml/quantity.ts';
import { HIDDEN } from '../../yaml/secrets.ts';
import { formatList } from '../format-list.ts';
import { APPLIED, DELETE_CLAIM, LABELS } from './names.ts';
import type { ClaimDraft, Draft } from './objects.ts';
import { changedOptions, type Options } from './options.ts';
import { PUBLIC_OPTIONS } from './public-options.ts';

/** The text fields that hold a name, an image or a quantity. Any other could hold a secret. */
const PUBLIC_FIELDS =
  /^data\.metadata\.version$|^spec\.(type|ports\[\]\.name|pods\[\]\.(metadata\.name|spec\.(hostname|priorityClassName|(containers|volumes|imagePullSecrets)\[\].*\.(name|image|claimName|secretName|mountPath|sizeLimit|resources\.(limits|requests)\..+))))$/;

/** pawl writes these options itself, from the listeners' names and ports. */
const LISTENER_OPTIONS = ['listeners', 'advertised.listeners', 'listener.security.protocol.map'];

export interface Change {
  readonly action: 'create' | 'update' | 'delete';
  /** As "kind/name". */
  readonly object: string;
  readonly detail: string;
}

export interface Write extends Change {
  readonly draft: Draft;
  readonly live?: KubeObject;
  /** `live` is a claim that has no volume yet, and cannot change without being made anew. */
  readonly replaces?: boolean;
}

export function writesFor(drafts: readonly Draft[], present: readonly KubeObject[]): Write[] {
  const byRef = new Map(present.map((object) => [refOf(object), object]));
  return drafts.flatMap((draft): Write[] => {
    const object = refOf(draft);
    const live = byRef.get(object);
    if (!live) return [{ action: 'create', object, detail: '', draft }];
    const details = draft.kind === 'PersistentVolumeClaim' ? claimChanges(draft, live) : changesTo(draft, live);
    const replaces =
      draft.kind === 'PersistentVolumeClaim' &&
      !isBound(live) &&
      (isOfOtherClass(draft, live) || growth(draft, live) !== 0);
    const detail = `${formatList(details, 6).slice(0, 600)}${replaces ? ', by a new claim, as it has no volume yet' : ''}`;
    return details.length > 0 ? [{ action: 'update', object, detail, draft, live, replaces }] : [];
  });
}

/** What belongs to a node that is not among `nodes`, and goes with it. A claim stays unless it says otherwise. */
export function surplusOf(nodes: readonly string[], present: readonly KubeObject[]): KubeObject[] {
  return present.filter(({ kind, metadata: { name, labels, annotations } }) => {
    if (labels[LABELS.node] === undefined) return false;
    if (kind !== 'PersistentVolumeClaim') return !nodes.includes(name);
    return annotations[DELETE_CLAIM] === 'true' && !nodes.some((node) => name.endsWith(`-${node}`));
  });
}

/** Above 0 if the claim must grow, and below if it would have to shrink. */
export function growth(draft: ClaimDraft, live: KubeObject): number {
  return quantity(draft.spec.resources.requests.storage) - quantity(sizeOf(live));
}

export function isBound(claim: KubeObject): boolean {
  return Boolean((claim as PersistentVolumeClaim).spec.volumeName);
}

/** Kubernetes fills in its default class, so a claim that was made without one is told by who set the field. */
export function isOfOtherClass({ spec: { storageClassName } }: ClaimDraft, live: KubeObject): boolean {
  if (storageClassName !== undefined) return storageClassName !== classOf(live);
  const own = live.metadata.managedFields?.filter(({ manager }) => manager === 'pawl');
  return !isBound(live) && JSON.stringify(own ?? []).includes('"f:storageClassName"');
}

function classOf(claim: KubeObject): string | undefined {
  return (claim as PersistentVolumeClaim).spec.storageClassName;
}

export function sizeOf(claim: KubeObject): string {
  return (claim as PersistentVolumeClaim).spec.resources.requests.storage ?? '';
}

function claimChanges(draft: ClaimDraft, live: KubeObject): string[] {
  const [wanted, found] = [draft, live].map(({ metadata }) => metadata.annotations[DELETE_CLAIM]);
  return [
    ...(isOfOtherClass(draft, live)
      ? [`class ${classOf(live) ?? '(none)'} -> ${draft.spec.storageClassName ?? '(default)'}`]
      : []),
    ...(growth(draft, live) !== 0 ? [`size ${sizeOf(live)} -> ${draft.spec.resources.requests.storage}`] : []),
    ...(wanted === found ? [] : [`deleteClaim ${found} -> ${wanted}`]),
  ];
}

function changesTo(draft: Draft, live: KubeObject): string[] {
  const changes = [...new Set(differences(draft, live, ''))];
  const telling = changes.filter((change) => !change.includes(APPLIED));
  return telling.length > 0 || changes.length === 0 ? telling : ['a field is no longer declared'];
}

/** Fields that only `live` has are Kubernetes' defaults, or other people's. */
function differences(wanted: unknown, live: unknown, path: string): string[] {
  if (wanted === undefined || wanted === live) return [];
  if (path.endsWith('server.properties') && typeof wanted === 'string' && typeof live === 'string') {
    const [before, after] = [propertiesIn(live), propertiesIn(wanted)];
    const changes = changedOptions(before, after).map((name) =>
      transition(name, before[name], after[name], PUBLIC_OPTIONS.has(name) || LISTENER_OPTIONS.includes(name)),
    );
    return changes.length > 0 ? changes : [path];
  }
  if (typeof wanted !== 'object' || wanted === null)
    return [transition(path, live, wanted, typeof wanted !== 'string' || PUBLIC_FIELDS.test(path))];
  if (Array.isArray(wanted)) {
    const found: unknown[] = Array.isArray(live) ? live : [];
    if (found.length !== wanted.length && path === 'spec.ports')
      return [transition(path, portsIn(found), portsIn(wanted), true)];
    // Kubernetes adds the second family to a Service that prefers both.
    if (path === 'spec.ipFamilies') return wanted.flatMap((item, index) => differences(item, found[index], path));
    if (found.length !== wanted.length) return [`${path}: ${found.length} -> ${wanted.length} entries`];
    return wanted.flatMap((item, index) => differences(item, found[index], `${path}[]`));
  }
  const found = (live ?? {}) as Record<string, unknown>;
  return Object.entries(wanted).flatMap(([key, inner]) =>
    differences(inner, found[key], path ? `${path}.${key}` : key),
  );
}

/** Hashes and long values say nothing to a reader. A plan goes into history, so it has no value that is not public. */
function transition(name: string, before: unknown, after: unknown, isPublic: boolean): string {
  const shown = (value: unknown) => (!isPublic ? HIDDEN : typeof value === 'string' ? value : JSON.stringify(value));
  const [from, to] = [before, after].map((value) => (value === undefined ? '(none)' : shown(value)));
  return name.includes('pawl.dev/') || `${from}${to}`.length > 120 ? name : `${name}: ${from} -> ${to}`;
}

function portsIn(ports: readonly unknown[]): number[] {
  return ports.map((each) => (each as { port: number }).port);
}

function propertiesIn(text: string): Options {
  return Object.fromEntries([...text.matchAll(/^([^=\n]+)=(.*)$/gm)].map(([, name = '', value = '']) => [name, value]));
}
