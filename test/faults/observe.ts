// Runs an operation through a proxy, disturbs it at one write, and says what came of it.
import { startProxy } from '../support/proxy.ts';

const RENEWAL = 'PATCH leases';
/** How often a PodSet's status is written depends on when its events arrive. */
const STATUS = 'PUT status';

/** Leases, Events, statuses and marks on pods are bookkeeping, which a retry may repeat. */
const isBookkeeping = (label) => /^\w+ ((request |moves )?leases|events|status)$|^PATCH pods\//.test(label);

/** Tells apart several effective writes of one label: the second is "POST services #2". */
export function nameOf(label, earlier) {
  const count = earlier.filter((write) => write.label === label && write.effective).length;
  // Each update of the record of moves is another point of a batch.
  const isRepeat = isBookkeeping(label) && label !== 'PUT moves leases';
  return count === 0 || isRepeat ? label : `${label} #${count + 1}`;
}

const namesOf = (writes) => writes.map(({ label }, index) => nameOf(label, writes.slice(0, index)));

/** Writes of one label that are sent together would all be named the first, so each waits for the one before it. */
function inTurn(intercept) {
  const latest = new Map();
  return (request) => {
    const { isWrite, label, forward } = request;
    if (!isWrite || isBookkeeping(label)) return intercept(request);
    const take = async () => (await intercept(request)) ?? forward();
    latest.set(label, Promise.resolve(latest.get(label)).then(take, take));
    return latest.get(label);
  };
}

export function countEffective(subject, writes) {
  const counts = {};
  for (const { label, effective } of writes)
    if (effective && !subject.racing?.includes(label) && !subject.repeatable?.includes(label) && !isBookkeeping(label))
      counts[label] = (counts[label] ?? 0) + 1;
  return counts;
}

export async function outcomeOf(subject, { writes }) {
  return { effectiveWrites: countEffective(subject, writes), endState: await subject.endState() };
}

/** Embedded, so that killing the command kills the worker. */
export function launch(subject, { kubeconfig }, pawl = subject.pawl) {
  return subject.start?.(kubeconfig) ?? pawl.start([...subject.args, '--kubeconfig', kubeconfig]);
}

export async function expectEnd(command, { exitCode = 0 }) {
  const { code, stderr } = await command.ended;
  if (code !== exitCode) throw new Error(`the operation exited with ${code}:\n${stderr}`);
}

/**
 * Runs `subject` to its end, and again if the fault killed it. A subject has an installation `pawl` and its `args`,
 * or else `start(kubeconfig)`; `endState()`; an `exitCode` if it is to fail; `racing`, the writes that only
 * some runs need; and `repeatable`, those that a retry may need once more. A fault has a `kind`, and either the `write` that it strikes or `renewalAfter`, to strike the first
 * lock renewal after that write.
 */
export async function observe(subject, fault) {
  let child;
  let struck = false;
  const strike = async ({ label, forward }) => {
    if (!fault || struck || nameOf(label, proxy.writes) !== (fault.write ?? RENEWAL)) return;
    if (fault.renewalAfter && !namesOf(proxy.writes).includes(fault.renewalAfter)) return;
    struck = true;
    if (fault.kind !== 'killed before') await forward();
    if (fault.kind !== 'reply lost') await child.kill();
    return 'drop';
  };
  const proxy = await startProxy(inTurn(strike));

  child = launch(subject, proxy);
  if ((await child.ended).signal === 'SIGKILL') child = launch(subject, proxy);
  await expectEnd(child, subject);
  if (fault && !struck) throw new Error('the operation never made the write that was to be disturbed');

  const names = namesOf(proxy.writes.filter(({ label }) => !subject.racing?.includes(label)));
  const labels = [...new Set(names)].filter((label) => label !== RENEWAL && label !== STATUS);
  return { labels, outcome: await outcomeOf(subject, proxy) };
}
