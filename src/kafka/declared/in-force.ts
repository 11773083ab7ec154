// What a running node makes of an option, beside what is declared for it.
import type { Option, Source } from '../../clients/kafka/answers.ts';
import { isReporterOption } from './metrics.ts';
import { hasPlaceholder, isReserved, isSameValue, type Options, reads } from './options.ts';
import { decidingName, primaryName, synonymsOf, valueOf } from './synonyms.ts';
import { TUNING } from './tuning.ts';

/** A node that answers. */
export interface Configured {
  readonly name: string;
  readonly id: number;
  readonly broker: boolean;
  /** As its pod's annotation has them. Where they differ from `wanted`, the pod needs a restart. */
  readonly loaded: Options;
  readonly wanted: Options;
  readonly settings: ReadonlyMap<string, Option>;
  /** The mark of the protocols that its listeners have, if its pod's annotation has another. */
  readonly otherProtocols?: string;
}

/** An option that pawl has set while the nodes ran. */
export interface Override {
  readonly name: string;
  readonly value: string;
  /** The broker on which a canary tries it. Without this, it is for the whole cluster. */
  readonly nodeId?: number;
}

/** One option on one node, by its primary name and in that name's unit. */
export interface OptionState extends Readonly<Partial<Record<Source, string>>> {
  readonly readOnly: boolean;
  readonly inForce?: string;
  readonly declared?: string;
  /** The declared value, or else the default: pawl's once the node has started with that, and otherwise Kafka's. */
  readonly target?: string;
  /** False for a placeholder that the process has not loaded, whose value only a restart shows. */
  readonly hasTarget: boolean;
}

/** Undefined for an option whose value Kafka does not tell. */
export function stateOf({ settings, loaded, wanted }: Configured, name: string): OptionState | undefined {
  const primary = settings.get(name);
  if (!primary || primary.isSensitive) return undefined;
  const from = (read: (option: Option) => string | undefined) =>
    valueOf(
      Object.fromEntries(
        synonymsOf(name)
          .flatMap((each) => settings.get(each) ?? [])
          .map((each) => [each.name, read(each)]),
      ),
      name,
    );
  const [node, cluster, file, fallback] = (['node', 'cluster', 'file', 'default'] as const).map((source) =>
    from(({ sources }) => sources[source]),
  );
  const declared = valueOf(wanted, name);
  const isPlaceholder = hasPlaceholder(declared ?? '');
  return {
    node,
    cluster,
    file,
    default: fallback,
    readOnly: primary.readOnly,
    // A node lists an override that it has refused to take among the sources, so only its value tells.
    inForce: primary.readOnly ? (file ?? fallback) : from(({ value }) => value),
    declared,
    target: isPlaceholder ? file : (declared ?? (file !== undefined && file === TUNING[name] ? file : fallback)),
    hasTarget: !isPlaceholder || synonymsOf(name).every((each) => loaded[each] === wanted[each]),
  };
}

/** The primary names of the options that are or were declared for the node. */
export function managedOn(node: Configured, recorded: readonly Override[]): string[] {
  const inFile = [...node.settings.values()].filter(
    ({ name, sources }) => 'file' in sources && !isReserved(name) && !isReporterOption(name, sources.file),
  );
  const names = [
    ...Object.keys({ ...node.loaded, ...node.wanted }),
    ...[...inFile, ...recorded].map(({ name }) => name),
  ];
  return [...new Set(names.map(primaryName))].filter((name) => reads(node, name)).sort();
}

/**
 * Whether pawl set the cluster's override. One with the value that was declared counts too, as Kafka itself makes one of
 * min.insync.replicas.
 */
export function isOwn({ name, value }: Override, nodes: readonly Configured[], recorded: readonly Override[]): boolean {
  return (
    recorded.some((each) => each.name === name && each.nodeId === undefined && isSameValue(each.value, value)) ||
    nodes.some((node) => {
      const before = valueOf(node.loaded, name);
      return before !== undefined && isSameValue(hasPlaceholder(before) ? stateOf(node, name)?.file : before, value);
    })
  );
}

/** Whether the node's own override of the option is one that a canary has set. */
export function isTrial(node: Configured, name: string, recorded: readonly Override[]): boolean {
  const value = stateOf(node, name)?.node;
  return (
    value !== undefined &&
    recorded.some((each) => each.name === name && each.nodeId === node.id && isSameValue(each.value, value))
  );
}

export function hasForeignOverride(node: Configured, name: string, recorded: readonly Override[]): boolean {
  const { node: own, cluster } = stateOf(node, name) ?? {};
  return (
    (own !== undefined && !isTrial(node, name, recorded)) ||
    (cluster !== undefined && !isOwn({ name, value: cluster }, [node], recorded))
  );
}

/** Someone else's override of an option that is not declared stays, so it is as good as the default. */
export function isSettled(node: Configured, name: string, recorded: readonly Override[]): boolean {
  const state = stateOf(node, name);
  if (!state) return synonymsOf(name).every((each) => node.loaded[each] === node.wanted[each]);
  const { declared, inForce, target, hasTarget } = state;
  // A trial's value was declared once, and hides whatever lies beneath it.
  if (isTrial(node, name, recorded) && !isSameValue(inForce, target)) return false;
  return (
    (declared === undefined && hasForeignOverride(node, name, recorded)) || (hasTarget && isSameValue(inForce, target))
  );
}

/** What the pod's annotation should say, once the options in `live` have been changed too. */
export function loadedBy(node: Configured, recorded: readonly Override[], live: readonly string[] = []): Options {
  const loaded = new Map(Object.entries(node.loaded));
  for (const name of managedOn(node, recorded)) {
    const [state, synonyms] = [stateOf(node, name), synonymsOf(name)];
    const isTaken = live.includes(name) || isSettled(node, name, recorded);
    // A container that restarted in place may have read another file than its pod's annotation says.
    const needsRestart =
      state?.hasTarget &&
      synonyms.every((each) => node.loaded[each] === node.wanted[each]) &&
      !hasPlaceholder(state.declared ?? '') &&
      isSameValue(state.node ?? state.cluster ?? state.target, state.target);
    if (!isTaken && !needsRestart) continue;
    for (const each of synonyms) {
      const value = isTaken ? node.wanted[each] : each === name ? (state?.inForce ?? '') : undefined;
      if (value === undefined) loaded.delete(each);
      else loaded.set(each, value);
    }
  }
  return Object.fromEntries(loaded);
}

/** Each option that the node does not run as declared, in words. */
export function deviationsOf(node: Configured, recorded: readonly Override[]): string[] {
  const options = managedOn(node, recorded)
    .filter((name) => !isSettled(node, name, recorded))
    .map((name) => {
      const state = stateOf(node, name);
      if (!state?.hasTarget) return `${node.name} has not loaded the declared ${name}`;
      const source =
        state.node !== undefined
          ? ' by an override of its own'
          : state.cluster !== undefined
            ? " by the cluster's override"
            : '';
      return `${node.name} runs with ${name}=${state.inForce ?? '(none)'}${source}, and not with ${state.target ?? '(none)'}`;
    });
  return [
    ...options,
    ...(node.otherProtocols ? [`${node.name} runs with other listeners than its pod was made for`] : []),
  ];
}

/** Primary names as the documents spell them. */
export function declaredNames(nodes: readonly Configured[], names: readonly string[]): string[] {
  return names.map((name) => nodes.map(({ wanted }) => decidingName(wanted, name)).find(Boolean) ?? name).sort();
}
