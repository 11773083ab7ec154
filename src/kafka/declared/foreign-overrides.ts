// Overrides that people have set with Kafka's own tools.
import { weakens } from './durability.ts';
import { type Configured, isOwn, managedOn, type Override, stateOf, isTrial } from './in-force.ts';
import { isSameValue } from './options.ts';
import type { Running } from './reconfiguration.ts';
import type { Objection } from './refusals.ts';

/** An override that someone else has set, and that differs from what is declared or would be the default. */
export interface Foreign extends Override {
  /** Of the node, if it is for one alone. */
  readonly node?: Configured;
  readonly target?: string;
  readonly isDeclared: boolean;
}

export function foreignOverrides({ nodes, overrides, recorded }: Running): Foreign[] {
  const all = nodes.flatMap((node) =>
    managedOn(node, recorded).flatMap((name): Foreign[] => {
      const state = stateOf(node, name);
      if (!state) return [];
      const rest = {
        name,
        target: state.hasTarget ? state.target : undefined,
        isDeclared: state.declared !== undefined,
      };
      const cluster = overrides[name];
      return [
        ...(cluster === undefined || isOwn({ name, value: cluster }, nodes, recorded)
          ? []
          : [{ ...rest, value: cluster }]),
        ...(state.node === undefined || isTrial(node, name, recorded) ? [] : [{ ...rest, value: state.node, node }]),
      ];
    }),
  );
  const distinct = new Map(all.map((each) => [`${each.name} ${each.node?.id}`, each]));
  return [...distinct.values()].filter(({ value, target }) => !isSameValue(value, target));
}

export function formatOverride({ name, value, node }: Foreign): string {
  return `${name}=${value} of ${node ? `broker ${node.id} (${node.name})` : 'the whole cluster'}`;
}

/** An override gives way to the declared value, unless it may be all that keeps some records. */
export function overrideObjection(foreign: readonly Foreign[]): Objection | undefined {
  const declared = foreign.filter(({ isDeclared }) => isDeclared);
  const protective = declared.find(({ name, value, target }) => target !== undefined && weakens(name, value, target));
  const stuck = protective ?? declared.find(({ node }) => node?.broker === false);
  if (!stuck) return undefined;
  const entity = stuck.node ? `--entity-name ${stuck.node.id}` : '--entity-default';
  return {
    message: `someone has set the override ${formatOverride(stuck)}, and ${protective ? `the declared ${stuck.target} would keep records less safely` : "pawl cannot remove a controller's"}`,
    nextStep: `Declare ${stuck.name}: ${stuck.value} to keep it. To give it up, first change it with "kafka-configs.sh --alter --entity-type brokers ${entity}"`,
    object: stuck.node && `pod/${stuck.node.name}`,
  };
}
