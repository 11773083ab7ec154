// How options get from their old values to their new ones, with no third value in between. Kafka ranks a node's
// override above the cluster's, and that above the file. So an override is set to the new value, or it stays until
// what lies under it has that value.
import { bearsOnDurability } from './durability.ts';
import {
  type Configured,
  isOwn,
  managedOn,
  type OptionState,
  type Override,
  stateOf,
  isTrial,
  hasForeignOverride,
} from './in-force.ts';
import { hasPlaceholder, isSameValue, type Options, reads } from './options.ts';

export interface Alteration {
  readonly name: string;
  /** Undefined removes the override. */
  readonly value?: string;
  /** Without it, for the whole cluster. */
  readonly nodeId?: number;
}

export interface Running {
  readonly nodes: readonly Configured[];
  /** Whether `nodes` are all that have a process. One that is silent may have any file. */
  readonly isComplete: boolean;
  /** The cluster's. */
  readonly overrides: Options;
  readonly recorded: readonly Override[];
}

export interface Reconfiguration {
  /** What to do now. Once the nodes have taken it, there may be more. */
  readonly alterations: Alteration[];
  /** The options that get their declared value without a restart. */
  readonly live: string[];
  /** Those that Kafka could change live, but not to this value, with its reason. */
  readonly deferred: { name: string; reason: string }[];
  /** One whose value Kafka would not start with either. */
  readonly invalid?: { name: string; reason: string };
}

/** Returns Kafka's reason if it would refuse these changes for the whole cluster. */
export type Validate = (alterations: readonly Alteration[]) => Promise<string | undefined>;

/** While it runs, Kafka at most halves or doubles these. */
const THREAD_COUNT = /(^|\.)(threads|fetchers|thread\.pool\.size)(\.per\.data\.dir)?$/;

export async function planReconfiguration(running: Running, askKafka: Validate): Promise<Reconfiguration> {
  const { nodes, recorded } = running;
  const validate: Validate = async (changes) => (await askKafka(changes)) ?? tooFar(running, changes);
  const names = [...new Set(nodes.flatMap((node) => managedOn(node, recorded)))].sort();
  const wanted = names.flatMap((name) => clusterAlteration(running, name) ?? []);
  const result: Reconfiguration = { alterations: [], live: [], deferred: [] };
  const { alterations, live, deferred } = result;

  // Together first, as one option can depend on another. For that reason too, one that is refused is tried again last.
  const areValid = wanted.length === 0 || !(await validate(wanted));
  const refused: Alteration[] = [];
  for (const each of wanted) (areValid || !(await validate([...alterations, each])) ? alterations : refused).push(each);
  live.push(...alterations.map(({ name }) => name));
  for (const alteration of refused) {
    const { name } = alteration;
    const reason = await validate([...alterations, alteration]);
    const way = reason ? await wayAround(running, name, validate) : { alteration, isLive: true };
    if (!way) return { ...result, invalid: { name, reason: reason ?? '' } };
    if (way.alteration) alterations.push(way.alteration);
    if (way.isLive) live.push(name);
    else deferred.push({ name, reason: reason ?? '' });
  }

  const ofNodes = nodes.flatMap((node) =>
    names.flatMap((name) => nodeAlteration(node, name, live.includes(name), isTrial(node, name, recorded)) ?? []),
  );
  return {
    alterations: alterations.length > 0 ? alterations : ofNodes,
    live: [...new Set([...live, ...ofNodes.map(({ name }) => name)])]
      .filter((name) => !deferred.some((each) => each.name === name))
      .sort(),
    deferred,
  };
}

/**
 * The brokers that run with what their sources say come first, as any other refuses every change. Among them, one with
 * overrides of its own comes last, as those hide the value that it is asked about.
 */
export function validatorsAmong<T extends Configured>(nodes: readonly T[]): T[] {
  const follows = (node: T) =>
    [...node.settings.keys()].every((name) => !THREAD_COUNT.test(name) || followsSources(stateOf(node, name)));
  const rank = (node: T) =>
    (follows(node) ? 0 : 2) + Number([...node.settings.values()].some(({ sources }) => 'node' in sources));
  return nodes.filter(({ broker }) => broker).toSorted((a, b) => rank(a) - rank(b));
}

function followsSources(state: OptionState | undefined): boolean {
  return !state || isSameValue(state.inForce, state.node ?? state.cluster ?? state.file ?? state.default);
}

/** Only the broker that is asked validates a change, and others may run with other thread counts. */
function tooFar(running: Running, changes: readonly Alteration[]): string | undefined {
  const isTooFar = ({ name, value }: Alteration) =>
    statesOf(running, name).some((state) => {
      const next = state.node ?? value ?? state.file ?? state.default;
      return followsSources(state) && !isSameValue(towards(Number(state.inForce), Number(next)), next);
    });
  return changes.some((each) => THREAD_COUNT.test(each.name) && isTooFar(each))
    ? 'a running node can at most halve or double a thread count'
    : undefined;
}

function statesOf({ nodes }: Running, name: string): OptionState[] {
  return nodes.flatMap((node) => (reads(node, name) && stateOf(node, name)) || []);
}

function clusterAlteration(running: Running, name: string): Alteration | undefined {
  const { nodes, overrides, recorded, isComplete } = running;
  const [states, override] = [statesOf(running, name), overrides[name]];
  const [first] = states;
  if (!first || states.some(({ readOnly, hasTarget }) => readOnly || !hasTarget)) return undefined;
  if (first.declared === undefined && override !== undefined && !isOwn({ name, value: override }, nodes, recorded))
    return undefined;
  const holds = (over?: string) => states.every((each) => isSameValue(over ?? each.file ?? each.default, each.target));
  if (holds(override)) return undefined;

  // Kafka refuses to be left without a min.insync.replicas.
  const isRemovable = override !== undefined && name !== 'min.insync.replicas';
  const isPlaceholder = hasPlaceholder(first.declared ?? '');
  // An override of this one would hide the declared interval of the scheduler.
  const hidesAnother =
    name === 'log.flush.interval.ms' && nodes.some(({ wanted }) => 'log.flush.scheduler.interval.ms' in wanted);
  const isLiteral = first.declared !== undefined && !isPlaceholder && !hidesAnother;
  if (!isLiteral && isRemovable && isComplete && holds()) return { name };
  if (hidesAnother || (isPlaceholder && isRemovable)) return undefined;
  // A process falls back on the file that it started with, so only naming the default undoes an option in there.
  return first.target !== undefined && holds(first.target) ? { name, value: first.target } : undefined;
}

/** For a change that Kafka refuses. Undefined if that is for the value itself, so that a restart would not help. */
async function wayAround(
  running: Running,
  name: string,
  validate: Validate,
): Promise<{ alteration?: Alteration; isLive: boolean } | undefined> {
  const [states, override] = [statesOf(running, name), running.overrides[name]];
  const { target, inForce = '' } = states[0] ?? {};
  if (!THREAD_COUNT.test(name) || !(Number(target) >= 1)) {
    // If Kafka refuses even the present value, it is one that cannot be set for the whole cluster.
    const isNeverLive = override === undefined && (await validate([{ name, value: inForce }]));
    return isNeverLive ? { isLive: false } : undefined;
  }
  if (override === undefined) return { isLive: false };
  if (running.isComplete && states.every((each) => isSameValue(each.node ?? each.file ?? each.default, each.inForce)))
    return { alteration: { name }, isLive: false };
  // A node that starts with a file too far from the override ignores all of the cluster's overrides, and without the
  // override the running ones would fall back on an older value. So this one case passes through values in between.
  const alteration = { name, value: towards(Number(override), Number(target)) };
  return (await validate([alteration])) ? undefined : { alteration, isLive: true };
}

/** `isLive` says that the cluster's override is about to get the declared value. A canary's override goes even if it is right. */
function nodeAlteration(node: Configured, name: string, isLive: boolean, isOfCanary: boolean): Alteration | undefined {
  const state = stateOf(node, name);
  if (!node.broker || state?.node === undefined || !state.hasTarget) return undefined;
  if (!isOfCanary && (state.declared === undefined || isSameValue(state.node, state.target))) return undefined;
  const isOthers = state.declared === undefined && state.cluster !== undefined && !isLive;
  const target = isOthers ? state.cluster : state.target;
  const isBeneath = isLive || isSameValue(state.cluster ?? state.file ?? state.default, target);
  const value = THREAD_COUNT.test(name) ? towards(Number(state.node), Number(target)) : undefined;
  if (isBeneath && (value === undefined || isSameValue(value, target))) return { name, nodeId: node.id };
  return value === undefined || isSameValue(value, state.node) ? undefined : { name, value, nodeId: node.id };
}

/**
 * What gives one broker, by overrides of its own, the values that the options in `live` are about to get everywhere.
 * Those that bear on durability are left out, as followers delete what their leader has, and a controller's own
 * override holds for every topic.
 */
export function trialOn(
  node: Configured,
  live: readonly string[],
  recorded: readonly Override[],
): (Alteration & Override)[] {
  return live.flatMap((name) => {
    const state = reads(node, name) && !bearsOnDurability(name) ? stateOf(node, name) : undefined;
    if (!state?.hasTarget || state.target === undefined || hasPlaceholder(state.declared ?? '')) return [];
    const isOthers = state.declared === undefined && hasForeignOverride(node, name, recorded);
    return isOthers ? [] : [{ name, value: state.target, nodeId: node.id }];
  });
}

function towards(from: number, to: number): string {
  return String(Math.min(Math.max(to, Math.floor(from / 2)), 2 * from));
}

/** Whether the node shows the alteration, and runs with what then ranks highest. */
export function hasTaken(node: Configured, { name, value, nodeId }: Alteration): boolean {
  const state = reads(node, name) && (nodeId ?? node.id) === node.id ? stateOf(node, name) : undefined;
  if (!state) return true;
  return isSameValue(nodeId === undefined ? state.cluster : state.node, value) && followsSources(state);
}

/** The record with what is about to be set, and without what is no longer there. It is written before Kafka is told. */
export function recordFor({ nodes, overrides, recorded }: Running, alterations: readonly Alteration[]): Override[] {
  const present = Object.entries(overrides)
    .map(([name, value]) => ({ name, value }))
    .filter((each) => isOwn(each, nodes, recorded));
  const coming = alterations.flatMap(({ name, value, nodeId }) =>
    value === undefined || nodeId !== undefined ? [] : [{ name, value }],
  );
  const trials = recorded.flatMap((trial) => {
    if (trial.nodeId === undefined) return [];
    const node = nodes.find(({ id }) => id === trial.nodeId);
    // A broker that does not answer may still have it.
    if (!node) return [trial];
    if (!isTrial(node, trial.name, [trial])) return [];
    const next = alterations.find(({ name, nodeId }) => name === trial.name && nodeId === trial.nodeId)?.value;
    return next === undefined ? [trial] : [trial, { ...trial, value: next }];
  });
  return [...present, ...coming, ...trials].sort((a, b) => a.name.localeCompare(b.name));
}
