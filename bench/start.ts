// What the command costs before it does anything.
import { PAWL } from '../test/support/pawl.ts';
import { run } from '../test/support/process.ts';
import { compare, interleave, median, secondsOf, within } from './measure.ts';

export async function start({ runs = 15 }) {
  const timed = (command, args) => async () => ({ ms: 1000 * (await secondsOf(() => run(command, args))) });
  const { pawl, node } = await interleave(runs, {
    pawl: timed(PAWL, ['--help']),
    node: timed(process.execPath, ['--eval', '']),
  });
  return [
    compare('pawl --help', { pawl: pawl.ms, baseline: node.ms, against: 'bare node', unit: 'ms' }),
    within('the difference', [median(pawl.ms) - median(node.ms)], 200, 'ms'),
  ];
}
