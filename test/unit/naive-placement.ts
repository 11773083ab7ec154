// The planner's naive twin: a textbook minimum-cost flow over every partition, rack and broker.

const [RACKS, EVENNESS] = [1e9, 1e3];

/** Of all placements that spread each partition most widely and then are most even, the counts and copies of the cheapest. */
export function bestPlacement({ brokers, partitions }, { leaving, replicas }) {
  const staying = brokers.filter(({ id }) => !leaving.includes(id));
  const edges = [];
  const link = (from, to, cost, note) => {
    const [forth, back] = [
      { from, to, cost, free: 1, ...note },
      { from: to, to: from, cost: -cost, free: 0 },
    ];
    edges.push(Object.assign(forth, { twin: back }), Object.assign(back, { twin: forth }));
  };
  let units = 0;
  partitions.forEach((partition, number) => {
    const count = replicas.find(({ topic }) => topic === partition.topic)?.count ?? partition.replicas.length;
    units += count;
    for (let unit = 0; unit < count; unit++) {
      link('source', `partition ${number}`, 0);
      for (const rack of new Set(staying.map((each) => each.rack)))
        link(`partition ${number}`, `${number} in ${String(rack)}`, RACKS * unit);
    }
    for (const { id, rack } of staying) {
      const isCopy = !partition.replicas.includes(id);
      link(`${number} in ${rack}`, `broker ${id}`, Number(isCopy), { id, isCopy });
      link(`broker ${id}`, 'sink', EVENNESS * number);
    }
  });

  for (; units > 0; units--) {
    const [distance, via] = [new Map([['source', 0]]), new Map()];
    for (let hasChanged = true; hasChanged; ) {
      hasChanged = false;
      for (const edge of edges) {
        if (!edge.free || !(distance.get(edge.from) + edge.cost < (distance.get(edge.to) ?? Infinity))) continue;
        distance.set(edge.to, distance.get(edge.from) + edge.cost);
        via.set(edge.to, edge);
        hasChanged = true;
      }
    }
    if (!via.has('sink')) return undefined;
    for (let edge = via.get('sink'); edge; edge = via.get(edge.from)) [edge.free, edge.twin.free] = [0, 1];
  }
  const used = edges.filter(({ id, free }) => id !== undefined && !free);
  return {
    counts: staying.map(({ id }) => used.filter((edge) => edge.id === id).length).sort((a, b) => a - b),
    copies: used.filter(({ isCopy }) => isCopy).length,
  };
}
