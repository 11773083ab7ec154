// Kafka's options, as `spec.kafka.config` gives them.
import * as z from 'zod';
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import type { PodManifest, PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { embedsPassword, isSensitive } from '../../yaml/secrets.ts';
import { LEAVING, LOADED } from './names.ts';

export type Options = Readonly<Record<string, string>>;

/** pawl writes these itself, or they would lock pawl or the nodes out. */
const RESERVED =
  /^(node\.id|broker\.(id|rack)|process\.roles|(advertised\.)?listeners|log\.dirs?|metadata\.log\.dir|(inter\.broker|security|sasl|zookeeper|authorizer|config\.providers|early\.start)(\..*)?|super\.users|controller\.(listener\.names|quorum\.(voters|bootstrap\.servers|auto\.join\.enable))|listener\.(?!name\.[^.]+\.max\.connection).*|ssl\.(?!cipher\.suites$|protocol$|enabled\.protocols$).*)$/;

/** Controllers never read these, so a change to one must not restart them. Any option not known here goes to all. */
const BROKERS_ONLY =
  /^(log|offsets?|transaction|transactional|replica|compression|fetch|producer|controlled\.shutdown|share\.coordinator|num\.(replica|recovery)|max\.incremental|delete\.records|group\.(?!consumer|share|streams)\w+)\.|^(auto\.create\.topics\.enable|message\.max\.bytes)$/;

export function isReserved(name: string): boolean {
  return RESERVED.test(name);
}

/** Kafka fills these in from the container's environment when it starts. */
export function hasPlaceholder(value: string): boolean {
  return /\$\{env:\w+\}/.test(value);
}

export function isLiteralSecret(name: string, value: string): boolean {
  return embedsPassword(value.replace(/\$\{env:\w+\}/g, '')) || (isSensitive(name, value) && !hasPlaceholder(value));
}

export function reads({ broker }: { broker: boolean }, name: string): boolean {
  return broker || !BROKERS_ONLY.test(name);
}

export function optionsFor(all: Options, node: { broker: boolean }): Options {
  return Object.fromEntries(
    Object.entries(all)
      .filter(([name]) => reads(node, name))
      .sort(([a], [b]) => (a < b ? -1 : 1)),
  );
}

export function optionsOf({ metadata }: Pod | PodManifest): Options {
  try {
    return z.record(z.string(), z.string()).parse(JSON.parse(metadata.annotations[LOADED.options] ?? ''));
  } catch {
    return {};
  }
}

export function changedOptions(before: Options, after: Options): string[] {
  return Object.keys({ ...before, ...after })
    .filter((name) => before[name] !== after[name])
    .sort();
}

/** Kafka reports a value as it has parsed it. */
export function isSameValue(a: string | undefined, b: string | undefined): boolean {
  const normalise = (value: string) => {
    const text = [
      ...new Set(
        value
          .toLowerCase()
          .split(',')
          .map((item) => item.trim()),
      ),
    ].join();
    return text !== '' && Number.isFinite(Number(text)) ? String(Number(text)) : text;
  };
  return a === b || (a !== undefined && b !== undefined && normalise(a) === normalise(b));
}

/** In the format of java.util.Properties, which Kafka reads as Latin-1. */
export function formatProperties(options: Options): string {
  const escape = (value: string) =>
    value
      .replace(/\\|^ /g, '\\$&')
      .replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return Object.entries(options)
    .map(([name, value]) => `${name}=${escape(value)}\n`)
    .join('');
}

/** The options with which each pod of these PodSets would start, by its name. A node that is leaving gets none of a change. */
export function wantedOptions(sets: readonly Pick<PodSet, 'spec'>[]): Map<string, Options> {
  return new Map(
    sets
      .flatMap(({ spec }) => spec.pods)
      .filter(({ metadata }) => !metadata.annotations[LEAVING])
      .map((manifest) => [manifest.metadata.name, optionsOf(manifest)]),
  );
}
