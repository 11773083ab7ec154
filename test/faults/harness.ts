// Disturbs an operation at one write, and compares the outcome with that of an undisturbed run.
import { hash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { startProxy } from '../support/proxy.ts';

const FAULTS = ['killed before', 'killed after', 'reply lost'];
const RENEWAL = 'PATCH leases';
/** How often a PodSet's status is written depends on when its events arrive. */
const STATUS = 'PUT status';
const SEED = Number(process.env.PAWL_SEED ?? 1);

/** Leases, Events, statuses and marks on pods are bookkeeping, which a retry may repeat. */
const isBookkeeping = (label) => /^\w+ (leases|events|status)$|^PATCH pods\//.test(label);

/** Tells apart several effective writes of one label: the second is "POST services #2". */
function nameOf(label, earlier) {
  const count = earlier.filter((write) => write.label === label && write.effective).length;
  return count === 0 || isBookkeeping(label) ? label : `${label} #${count + 1}`;
}

const namesOf = (writes) => writes.map(({ label }, index) => nameOf(label, writes.slice(0, index)));

/**
 * Runs `subject` to its end through a proxy, and runs it again if the fault killed it. A subject has
 * `start(kubeconfig)`, which returns a process, `endState()`, an `exitCode` if it is to fail, and `racing` if
 * Kubernetes may make that write first. A fault has a `kind`,
 * and either the `write` that it strikes or `renewalAfter`, to strike the first lock renewal after that write.
 */
export async function observe(subject, fault) {
  let child;
  let struck = false;
  const proxy = await startProxy(async ({ label, forward }) => {
    if (!fault || struck || nameOf(label, proxy.writes) !== (fault.write ?? RENEWAL)) return;
    if (fault.renewalAfter && !namesOf(proxy.writes).includes(fault.renewalAfter)) return;
    struck = true;
    if (fault.kind !== 'killed before') await forward();
    if (fault.kind !== 'reply lost') await child.kill();
    return 'drop';
  });

  child = subject.start(proxy.kubeconfig);
  if ((await child.ended).signal === 'SIGKILL') child = subject.start(proxy.kubeconfig);
  const { code, stderr } = await child.ended;
  if (code !== (subject.exitCode ?? 0)) throw new Error(`the operation exited with ${code}:\n${stderr}`);
  if (fault && !struck) throw new Error('the operation never made the write that was to be disturbed');

  const writes = proxy.writes.filter(({ label }) => label !== subject.racing);
  const effectiveWrites = {};
  for (const { label } of writes.filter((write) => write.effective && !isBookkeeping(write.label))) {
    effectiveWrites[label] = (effectiveWrites[label] ?? 0) + 1;
  }
  const labels = [...new Set(namesOf(writes))].filter((label) => label !== RENEWAL && label !== STATUS);
  return { labels, outcome: { effectiveWrites, endState: await subject.endState() } };
}

/**
 * Declares the tests for one kind of operation. `writes` lists all that it makes, renewals aside. All faults run
 * with PAWL_FAULTS=all; otherwise those in `always` and `draws` more, each of another kind, chosen by PAWL_SEED.
 * With `sideBySide`, subjects must share nothing, and each has `remove()`.
 */
export function sweep(name, { prepare, writes, renewalsAfter, always, undisturbed, draws = 3, sideBySide = false }) {
  const points = [...writes.map((write) => ({ write })), ...renewalsAfter.map((renewalAfter) => ({ renewalAfter }))];
  const all = points.flatMap((point) => FAULTS.map((kind) => ({ ...point, kind })));
  const random = (key) => hash('sha256', `${SEED} ${name} ${key}`, 'buffer').readUInt32BE();
  const kinds = FAULTS.toSorted((a, b) => random(`kind ${a}`) - random(`kind ${b}`)).slice(0, draws);
  const sample = [...always, ...kinds.map((kind) => ({ ...points[random(kind) % points.length], kind }))];
  const faults = process.env.PAWL_FAULTS === 'all' ? all : sample;

  async function attempt(fault) {
    const subject = await prepare();
    return observe(subject, fault).finally(() => subject.remove?.());
  }
  let undisturbedRun;
  const baseline = () => (undisturbedRun ??= attempt());
  const title = (text) => `${name}, ${faults.length} of ${all.length} faults, seed ${SEED}: ${text}`;
  const declare = sideBySide ? test.concurrent : test;

  declare(title('an undisturbed run makes just the writes that are swept'), async () => {
    const { labels, outcome } = await baseline();
    expect(labels.toSorted()).toEqual(writes.toSorted());
    expect(outcome).toMatchObject(undisturbed);
  });

  for (const fault of faults) {
    declare(title(`${fault.kind}: ${fault.write ?? `the renewal after ${fault.renewalAfter}`}`), async () => {
      const { outcome } = await attempt(fault);
      expect(outcome).toEqual((await baseline()).outcome);
    });
  }
}
