import { statSync } from 'node:fs';
import { basename, dirname } from 'node:path';

const DIRECTORIES = ['faults', 'e2e', 'workflows', 'integration', 'unit'];
const rank = ({ path }) => DIRECTORIES.indexOf(basename(dirname(path)));
const size = ({ path }) => statSync(path).size;

/** Long files first, in the same order every time. The sweeps load the machine most, so they keep each other company. */
export default class Sequencer {
  sort = (files) => files.toSorted((a, b) => rank(a) - rank(b) || size(b) - size(a));
  cacheResults() {}
}
