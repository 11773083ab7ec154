// Declares the fault tests of one kind of operation, each of which compares its outcome with that of an undisturbed run.
import { hash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { onNewInstallation, onStandingInstallation } from './installations.ts';
import { MISHAPS } from './mishaps.ts';
import { observe } from './observe.ts';

const FAULTS = ['killed before', 'killed after', 'reply lost'];
const SEED = Number(process.env.PAWL_SEED ?? 1);

/**
 * `prepare(pawl)` returns a subject. `writes` lists all that the operation makes, renewals aside.
 * All faults and mishaps run with PAWL_FAULTS=all; otherwise those in `always` and `draws` more, chosen by PAWL_SEED.
 * With `sideBySide`, subjects must share nothing, and each has `remove()`.
 */
export function sweep(
  name,
  { prepare, writes, renewalsAfter, pivot, always, undisturbed, draws = 0, sideBySide = false },
) {
  const points = [...writes.map((write) => ({ write })), ...renewalsAfter.map((renewalAfter) => ({ renewalAfter }))];
  const all = [
    ...points.flatMap((point) => FAULTS.map((kind) => ({ ...point, kind }))),
    ...Object.keys(MISHAPS).map((kind) => ({ kind })),
  ];
  const random = (key) => hash('sha256', `${SEED} ${name} ${key}`, 'buffer').readUInt32BE();
  const kinds = FAULTS.toSorted((a, b) => random(`kind ${a}`) - random(`kind ${b}`)).slice(0, draws);
  const sample = [...always, ...kinds.map((kind) => ({ ...points[random(kind) % points.length], kind }))];
  const faults = process.env.PAWL_FAULTS === 'all' ? all : sample;

  const attempt = (disturb, on = onStandingInstallation) =>
    on(async (pawl) => {
      const subject = await prepare(pawl);
      return disturb(subject).finally(() => subject.remove?.());
    });
  let undisturbedRun;
  const baseline = () => (undisturbedRun ??= attempt(observe));
  const title = (text) => `${name}, ${faults.length} of ${all.length} faults, seed ${SEED}: ${text}`;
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
