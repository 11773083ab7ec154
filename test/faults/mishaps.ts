// Faults that last. Each begins at an operation's `pivot`, its most disruptive write, and is given the outcome of an undisturbed run.
import { expect } from '@jest/globals';
import { startApiServer } from '../support/api-server.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { sleep, until } from '../support/wait.ts';
import { countEffective, expectEnd, launch, nameOf, outcomeOf } from './observe.ts';

const refusal = (status) => ({ status, headers: { 'retry-after': '1' }, body: '{"message":"not just now"}' });

/** Starts the subject. `strike` intercepts the first try of its pivot, and `afterwards` every later request. */
async function runTo(subject, pivot, { strike, afterwards, upstream }) {
  let reached = false;
  const proxy = await startProxy((request) => {
    const isPivot = nameOf(request.label, proxy.writes) === pivot;
    if (reached) return afterwards?.({ ...request, isPivot });
    reached = isPivot;
    return isPivot ? strike({ ...request, isPivot, command, proxy }) : undefined;
  }, upstream);
  const command = launch(subject, proxy);
  await until(pivot, () => reached || !command.running, { timeoutMs: 600_000 });
  if (!reached) throw new Error(`the operation never made the write ${pivot}:\n${command.stderr}`);
  return { proxy, command };
}

/** The worker freezes with its write on the way. `wake` lets the write land, and the worker go on. */
async function freezeAt(subject, pivot, afterwards) {
  const woken = Promise.withResolvers();
  let held;
  const strike = async ({ command, forward }) => {
    command.signal('SIGSTOP');
    held = forward;
    await woken.promise;
  };
  const { proxy, command } = await runTo(subject, pivot, { strike, afterwards });
  const wake = async () => {
    await held();
    woken.resolve();
    command.signal('SIGCONT');
  };
  return { proxy, frozen: command, land: () => held(), wake };
}

export const MISHAPS = {
  async 'frozen until its retry has finished'(subject, pivot, undisturbed) {
    const { proxy, frozen, wake } = await freezeAt(subject, pivot);
    await expectEnd(launch(subject, proxy), subject);

    await wake();

    await expectEnd(frozen, subject);
    expect(await outcomeOf(subject, proxy)).toEqual(undisturbed);
  },

  async 'frozen until its retry is blocked'(subject, pivot, undisturbed) {
    let blocked = true;
    const block = ({ isPivot }) => (blocked && isPivot ? refusal(503) : undefined);
    const { proxy, frozen, wake } = await freezeAt(subject, pivot, block);
    const retry = launch(subject, proxy);
    await retry.says(/not just now/);

    await wake();
    await sleep(3000);
    blocked = false;

    await Promise.all([retry, frozen].map((command) => expectEnd(command, subject)));
    expect(await outcomeOf(subject, proxy)).toEqual(undisturbed);
  },

  async 'frozen until it has been cancelled'(subject, pivot, undisturbed) {
    const { proxy, frozen, land, wake } = await freezeAt(subject, pivot);
    await land();
    const [, id] = await frozen.says(/peration (\S+)/);
    await subject.pawl.run(['ops', 'cancel', id]);
    const { code } = await launch(subject, proxy).ended;
    const from = proxy.writes.length;

    await wake();

    await expectEnd(frozen, { exitCode: code });
    expect(countEffective(subject, proxy.writes.slice(from))).toEqual({});
    expect(await subject.leases()).toEqual([]);
    // A cancel that comes after the last disruptive write has nothing left to stop.
    // One that stops a rollback leaves the operation with its first failure.
    const { state, failure } = await subject.pawl.json(['ops', 'get', id]);
    if (state === 'CANCELLED' || failure?.nextStep.includes('was cancelled')) expect(code).toBe(1);
    else expect(await outcomeOf(subject, proxy)).toEqual(undisturbed);
  },

  async 'Temporal restarts'(subject, pivot, undisturbed) {
    const strike = () => void process.kill(subject.pawl.temporalPid(), 'SIGKILL');
    const { proxy, command } = await runTo(subject, pivot, { strike });

    await expectEnd(command, subject);
    expect(await outcomeOf(subject, proxy)).toEqual(undisturbed);
  },

  async 'the API server restarts'(subject, pivot, undisturbed) {
    const { server, restart, kill } = await startApiServer();
    const strike = async ({ forward, proxy }) => {
      await forward();
      // A write that is beside the pivot could take effect and lose its answer, and the proxy could not count it.
      await proxy.settled();
      await restart();
      return 'drop';
    };
    const { proxy, command } = await runTo(subject, pivot, { strike, upstream: server });

    await expectEnd(command, subject).finally(kill);
    expect(await outcomeOf(subject, proxy)).toEqual(undisturbed);
  },

  async 'bursts of 429 and 500'(subject, pivot, undisturbed) {
    let sinceMs;
    // Of every seven seconds, the first four fail. A write that gets a 500 has taken effect.
    const burst = async ({ isWrite, forward }) => {
      const elapsedMs = Date.now() - (sinceMs ??= Date.now());
      if (elapsedMs > 28_000 || elapsedMs % 7000 >= 4000) return;
      if (elapsedMs % 14_000 >= 7000) return refusal(429);
      if (isWrite) await forward();
      return refusal(500);
    };
    const { proxy, command } = await runTo(subject, pivot, { strike: burst, afterwards: burst });

    await expectEnd(command, subject);
    expect(await outcomeOf(subject, proxy)).toEqual(undisturbed);
  },

  async 'a second installation asks for the same'(subject, pivot, undisturbed) {
    const theirs = await startProxy();
    let isQueued = false;
    let meanwhile;
    const delay = ({ isPivot, label }) => {
      // A rival notes its request and that it waits, and needs no lock for either.
      if (label === 'DELETE leases')
        meanwhile ??= theirs.writes.filter(
          (write) => write.effective && !/^(PUT|PATCH) request leases$/.test(write.label),
        );
      return isPivot && !isQueued ? refusal(503) : undefined;
    };
    const { proxy, command } = await runTo(subject, pivot, { strike: delay, afterwards: delay });
    const rival = launch(subject, theirs, installation());
    await rival.says(/of another pawl installation holds the lock/);
    isQueued = true;

    await Promise.all([command, rival].map((each) => expectEnd(each, subject)));
    expect([meanwhile, await subject.leases()]).toEqual([[], []]);
    expect(countEffective(subject, proxy.writes)).toEqual(undisturbed.effectiveWrites);
  },
};
