// Disturbs an operation at one write, and compares the outcome with that of an undisturbed run.
import { hash } from 'node:crypto';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { startProxy } from '../support/proxy.ts';
import { cleanUp } from '../support/wait.ts';

const FAULTS = ['killed before', 'killed after', 'reply lost'];
const RENEWAL = 'PATCH leases';
const SEED = Number(process.env.PAWL_SEED ?? 1);

/** Leases, Events and claims on pods are bookkeeping, which a retry may repeat. */
const isBookkeeping = (label) => /^\w+ (leases|events)$|^PATCH pods\//.test(label);

/**
 * Runs `subject` to its end through a proxy, and runs it again if the fault killed it. A subject has
 * `start(kubeconfig)`, which returns a process, and `endState()`. A fault has a `kind`, and either the `write` that
 * it strikes or `renewalAfter`, to strike the first lock renewal after that write.
 */
export async function observe(subject, fault) {
  let child;
  let struck = false;
  const proxy = await startProxy(async ({ label, forward }) => {
    if (!fault || struck || label !== (fault.write ?? RENEWAL)) return;
    if (fault.renewalAfter && !proxy.writes.some((write) => write.label === fault.renewalAfter)) return;
    struck = true;
    if (fault.kind !== 'killed before') await forward();
    if (fault.kind !== 'reply lost') await child.kill();
    return 'drop';
  });

  child = subject.start(proxy.kubeconfig);
  if ((await child.ended).signal === 'SIGKILL') child = subject.start(proxy.kubeconfig);
  const { code, stderr } = await child.ended;
  if (code !== 0) throw new Error(`the operation exited with ${code}:\n${stderr}`);
  if (fault && !struck) throw new Error('the operation never made the write that was to be disturbed');

  const effectiveWrites = {};
  for (const { label } of proxy.writes.filter((write) => write.effective && !isBookkeeping(write.label))) {
    effectiveWrites[label] = (effectiveWrites[label] ?? 0) + 1;
  }
  const labels = [...new Set(proxy.writes.map(({ label }) => label))].filter((label) => label !== RENEWAL);
  return { labels, outcome: { effectiveWrites, endState: await subject.endState() } };
}

/**
 * Declares the tests for one kind of operation. `writes` lists all that it makes, renewals aside. All faults run
 * with PAWL_FAULTS=all; otherwise those in `always` and one of each kind, chosen by PAWL_SEED.
 */
export function sweep(name, { prepare, writes, renewalsAfter, always, undisturbed }) {
  const points = [...writes.map((write) => ({ write })), ...renewalsAfter.map((renewalAfter) => ({ renewalAfter }))];
  const all = points.flatMap((point) => FAULTS.map((kind) => ({ ...point, kind })));
  const draw = (kind) => points[hash('sha256', `${SEED} ${name} ${kind}`, 'buffer').readUInt32BE() % points.length];
  const sample = [...always, ...FAULTS.map((kind) => ({ ...draw(kind), kind }))];
  const faults = process.env.PAWL_FAULTS === 'all' ? all : sample;

  describe(`${name}: ${faults.length} of ${all.length} faults, seed ${SEED}`, () => {
    let baseline;
    beforeAll(async () => {
      baseline = await observe(await prepare()).finally(cleanUp);
    });

    test('an undisturbed run makes just the writes that are swept', () => {
      expect(baseline.labels.toSorted()).toEqual(writes.toSorted());
      expect(baseline.outcome).toMatchObject(undisturbed);
    });

    test.each(
      faults.map((fault) => [`${fault.kind}: ${fault.write ?? `the renewal after ${fault.renewalAfter}`}`, fault]),
    )('%s', async (_, fault) => {
      expect((await observe(await prepare(), fault)).outcome).toEqual(baseline.outcome);
    });
  });
}
