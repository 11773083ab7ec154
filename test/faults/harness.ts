// Declares the fault tests of one kind of operation, each of which compares its outcome with that of an undisturbed run.
import { expect, test } from '@jest/globals';
import { randomFrom, SEED } from '../support/seed.ts';
import { onNewInstallation, onStandingInstallation } from './installations.ts';
import { MISHAPS } from './mishaps.ts';
import { observe } from './observe.ts';

const FAULTS = ['killed before', 'killed after', 'reply lost'];
/** Each commit has `npm test` sample so many sweeps of each group. The others are marked as extended. */
const GROUPS = [
  [
    2,
    'run bundle',
    'run bundle-upgrade',
    'cleanup',
    'rollback of an install',
    'rollback of an upgrade',
    'reinstall under a conversion webhook',
  ],
  [
    1,
    'kafka roll',
    'kafka roll of a batch',
    'kafka roll under a stand-in for Strimzi',
    'kafka apply of a new cluster',
    'kafka apply of a change',
    'kafka delete',
    'kafka renew',
    'kafka replace-ca',
  ],
  [1, 'kafka apply of topics and users', 'kafka delete-topic', 'kafka delete-user', 'kafka rebalance'],
];

function shuffled(items, ...names) {
  const random = randomFrom(...names);
  return items
    .map((item) => [random(), item])
    .toSorted(([a], [b]) => a - b)
    .map(([, item]) => item);
}

function isSampled(name) {
  const [count, ...names] = GROUPS.find((group) => group.includes(name));
  return shuffled(names, 'sweeps').slice(0, count).includes(name);
}

/**
 * `prepare(pawl)` returns a subject. `writes` lists all that the operation makes, renewals aside. All faults run with
 * PAWL_FAULTS=all. The sample is a kill after the `pivot`, one other fault, and one that lasts.
 * With `sideBySide`, subjects must share nothing, and each has `remove()`.
 */
export function sweep(name, { prepare, writes, renewalsAfter, pivot, undisturbed, sideBySide = false }) {
  const points = [...writes.map((write) => ({ write })), ...renewalsAfter.map((renewalAfter) => ({ renewalAfter }))];
  const brief = points.flatMap((point) => FAULTS.map((kind) => ({ ...point, kind })));
  const lasting = Object.keys(MISHAPS).map((kind) => ({ kind }));
  const all = [...brief, ...lasting];
  const {
    true: [worst],
    false: others,
  } = Object.groupBy(brief, ({ write, kind }) => write === pivot && kind === 'killed after');
  const sample = [worst, shuffled(others, name)[0], shuffled(lasting, name)[0]];
  const faults = process.env.PAWL_FAULTS === 'all' ? all : sample;

  const attempt = (disturb, on = onStandingInstallation) =>
    on(async (pawl) => {
      const subject = await prepare(pawl);
      return disturb(subject).finally(() => subject.remove?.());
    });
  let undisturbedRun;
  const baseline = () => (undisturbedRun ??= attempt(observe));
  const title = (text) =>
    `${isSampled(name) ? '' : '[extended] '}${name}, ${faults.length} of ${all.length} faults, seed ${SEED}: ${text}`;
  const declare = sideBySide ? test.concurrent : test;

  declare(title('an undisturbed run makes just the writes that are swept'), async () => {
    const { labels, outcome } = await baseline();
    expect(labels.toSorted()).toEqual(writes.toSorted());
    expect(outcome).toMatchObject(undisturbed);
  });

  for (const fault of faults) {
    const { kind, renewalAfter, write = renewalAfter ? `the renewal after ${renewalAfter}` : pivot } = fault;
    declare(title(`${kind}: ${write}`), async () => {
      if (kind in MISHAPS)
        return baseline().then(({ outcome }) =>
          attempt((subject) => MISHAPS[kind](subject, pivot, outcome), onNewInstallation),
        );
      const { outcome } = await attempt((subject) => observe(subject, fault));
      expect(outcome).toEqual((await baseline()).outcome);
    });
  }
}
