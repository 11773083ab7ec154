// `npm run bench -- [--runs N] [NAME...]`. Exits with 1 if a target is missed.
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { table } from '../src/operations/lines.ts';
import { cleanUp } from '../test/support/wait.ts';
import { controller } from './controller.ts';
import { entities } from './entities.ts';
import { kafka, racks } from './kafka.ts';
import { list } from './list.ts';
import { moves } from './moves.ts';
import { olm } from './olm.ts';
import { planning } from './planning.ts';
import { quiet } from './quiet.ts';
import { scale } from './scale.ts';
import { stall } from './stall.ts';
import { start } from './start.ts';
import { status } from './status.ts';
import { recovery, waiting } from './worker.ts';

/** Each takes `{ runs }`, which is undefined unless the caller chose it, and returns rows made by `compare`. */
const BENCHMARKS = {
  olm,
  kafka,
  racks,
  quiet,
  moves,
  planning,
  entities,
  scale,
  list,
  controller,
  status,
  recovery,
  waiting,
  stall,
  start,
};

function readArguments() {
  try {
    const options = { runs: { type: 'string' }, check: { type: 'boolean' } } as const;
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    const unknown = positionals.find((name) => !Object.hasOwn(BENCHMARKS, name));
    if (unknown) throw new Error(`there is no benchmark "${unknown}"`);
    if (!/^[1-9]\d*$/.test(values.runs ?? '1')) throw new Error('--runs must be a positive whole number');
    const names = positionals.length > 0 ? positionals : Object.keys(BENCHMARKS);
    return { names, runs: values.runs && Number(values.runs), onlyCheck: values.check };
  } catch (error) {
    console.error(`${error.message}\nusage: npm run bench -- [--runs N] [${Object.keys(BENCHMARKS).join('] [')}]`);
    process.exit(2);
  }
}

const { names, runs, onlyCheck } = readArguments();
if (onlyCheck) process.exit(0);
process.once('SIGINT', () => void cleanUp().finally(() => process.exit(130)));

const load = () => loadavg()[0].toFixed(1);
console.log(`${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`);
let missed = false;
for (const name of names) {
  const loadBefore = load();
  console.error(`\n${name}`);
  const rows = await BENCHMARKS[name]({ runs }).finally(cleanUp);
  const heading = [name, 'pawl: median (range)', 'baseline', 'ratio', 'target'];
  console.log(`\n${table([heading, ...rows.map(({ cells }) => cells)]).join('\n')}`);
  console.log(`Load average: ${loadBefore} before, ${load()} after`);
  missed ||= rows.some((row) => row.missed);
}
process.exit(missed ? 1 : 0);
