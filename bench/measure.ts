// What benchmarks share: timing, taking turns, and the rows that they return.

/** How many seconds `work` takes. */
export async function secondsOf(work) {
  const startedMs = performance.now();
  await work();
  return (performance.now() - startedMs) / 1000;
}

/**
 * Runs each contestant once a round, a different one first each time, so that a change of load hits all alike.
 * A contestant returns figures by name, and the result has a list in place of each: `result.pawl.install`.
 */
export async function interleave(runs, contestants) {
  const names = Object.keys(contestants);
  const samples = Object.fromEntries(names.map((name) => [name, {}]));
  for (let round = 0; round < runs; round++) {
    for (const turn of names.keys()) {
      const name = names[(round + turn) % names.length];
      const figures = Object.entries(await contestants[name]());
      for (const [figure, value] of figures) (samples[name][figure] ??= []).push(value);
      const said = figures.map(([figure, value]) => `${figure} ${value.toFixed(1)}`).join(', ');
      console.error(`  round ${round + 1} of ${runs}, ${name}: ${said}`);
    }
  }
  return samples;
}

/** One row of the report. `target` is the highest ratio of the medians that meets it, and may be left out. */
export function compare(what, { pawl, baseline, against, target, unit = 's' }) {
  const ratio = median(pawl) / median(baseline);
  const missed = target !== undefined && !(ratio <= target);
  const spread = (values) =>
    `${median(values).toFixed(1)} ${unit} (${Math.min(...values).toFixed(1)} to ${Math.max(...values).toFixed(1)})`;
  const verdict = target === undefined ? '' : `${target.toFixed(2)}x ${missed ? 'MISSED' : 'met'}`;
  return { missed, cells: [what, spread(pawl), `${spread(baseline)} ${against}`, `${ratio.toFixed(2)}x`, verdict] };
}

/** A row for a figure that has a limit of its own in place of a baseline. */
export function within(what, values, limit, unit) {
  return compare(what, { pawl: values, baseline: [limit], against: 'limit', target: 1, unit });
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}
