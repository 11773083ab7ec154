// A model of how Kafka 4.3 ranks and validates options, written from its source and apart from the rules under test.

/** By name: whether it can change live, and its default. */
export const DEFINED = {
  'log.retention.ms': [true, undefined],
  'log.retention.minutes': [false, undefined],
  'log.retention.hours': [false, '168'],
  'log.roll.ms': [true, undefined],
  'log.roll.hours': [false, '168'],
  'log.retention.bytes': [true, '-1'],
  'log.flush.interval.ms': [true, undefined],
  'min.insync.replicas': [true, '1'],
  'num.io.threads': [true, '8'],
  'principal.builder.class': [true, 'Default'],
  'num.partitions': [false, '1'],
};
export const ENVIRONMENT = { '${env:SMALL}': '2', '${env:LARGE}': '3' };

const GROUPS = [
  ['log.retention.ms', 'log.retention.minutes', 'log.retention.hours'],
  ['log.roll.ms', 'log.roll.hours'],
];
const DEFAULTS = Object.fromEntries(Object.entries(DEFINED).map(([name, [, value]]) => [name, value]));

export const resolved = (options) =>
  Object.fromEntries(Object.entries(options).map(([name, value]) => [name, ENVIRONMENT[value] ?? value]));

/** What the process acts on, given the properties that it has. */
export function behaviourOf(properties) {
  const all = { ...DEFAULTS, ...properties };
  const [ms, minutes, hours] = GROUPS[0].map((name) => all[name] && Number(all[name]));
  const retention = ms ?? (minutes === undefined ? hours * 3_600_000 : minutes * 60_000);
  return {
    ...Object.fromEntries(Object.entries(all).filter(([name]) => !GROUPS.flat().includes(name))),
    'log.retention.ms': String(Math.max(retention, -1)),
    'log.roll.ms': all['log.roll.ms'] ?? String(all['log.roll.hours'] * 3_600_000),
  };
}

function merged(...layers) {
  const result = {};
  for (const [index, layer] of layers.entries())
    for (const [name, value] of Object.entries(layer)) {
      if (index > 0) for (const synonym of GROUPS.find((group) => group.includes(name)) ?? []) delete result[synonym];
      result[name] = value;
    }
  return result;
}

const altered = (overrides, changes) =>
  Object.fromEntries(
    Object.entries({ ...overrides, ...Object.fromEntries(changes.map(({ name, value }) => [name, value])) }).filter(
      ([, value]) => value !== undefined,
    ),
  );

function isTooFar(current, next) {
  const [from, to] = [current, next].map((properties) => Number(behaviourOf(properties)['num.io.threads']));
  return to < Math.floor(from / 2) || to > 2 * from;
}

export class ModelCluster {
  overrides = {};
  nodes = [];

  /** A process starts with its file alone, and then takes the overrides as it would any change. */
  start(id, file) {
    this.nodes[id] = { own: {}, ...this.nodes[id], file: resolved(file), current: resolved(file) };
    this.#publish();
  }

  /** Returns a reason if the broker that is asked refuses. */
  alter(changes, { nodeId, via = 0, validateOnly = false }) {
    const asked = this.nodes[nodeId ?? via];
    const [overrides, own] =
      nodeId === undefined
        ? [altered(this.overrides, changes), asked.own]
        : [this.overrides, altered(asked.own, changes)];
    const isRefused =
      changes.some(({ name }) => !DEFINED[name]?.[0] || name === 'principal.builder.class') ||
      changes.some(
        ({ name, value }) => name === 'min.insync.replicas' && (value === undefined || nodeId !== undefined),
      ) ||
      isTooFar(asked.current, merged(asked.file, overrides, own));
    if (isRefused) return 'refused';
    if (validateOnly) return undefined;
    [this.overrides, asked.own] = [overrides, own];
    this.#publish();
    return undefined;
  }

  /** As the client gives DescribeConfigs. */
  describe(id) {
    const { file, own, current } = this.nodes[id];
    const entries = Object.entries(DEFINED).map(([name, [isDynamic, fallback]]) => {
      const sources = Object.entries({
        node: own[name],
        cluster: this.overrides[name],
        file: file[name],
        default: fallback,
      });
      return [
        name,
        {
          name,
          value: current[name] ?? fallback,
          readOnly: !isDynamic,
          isSensitive: false,
          sources: Object.fromEntries(sources.filter(([, value]) => value !== undefined)),
        },
      ];
    });
    return new Map(entries);
  }

  /** A node that cannot take one change takes none. */
  #publish() {
    for (const node of this.nodes) {
      const next = merged(node.file, this.overrides, node.own);
      if (!isTooFar(node.current, next)) node.current = next;
    }
  }
}
