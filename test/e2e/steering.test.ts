import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { forbidRestarts } from '../support/budget.ts';
import { PODS, quickSessions } from '../support/kafka.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { offerHistory, temporal } from '../support/temporal.ts';
import { sleep, until } from '../support/wait.ts';

const kafka = useKafka({ edit: quickSessions });
const roll = (...args) => [...kafka.roll, '--settle', '0', ...args];
const detached = (...args) => roll('--detach', '--request-id', 'roll', ...args);
const inState =
  (wanted) =>
  ({ state }) =>
    state === wanted;
const claims = async () =>
  (await kafka.namespace.list('pods')).flatMap(({ metadata }) => metadata.annotations?.['pawl.dev/claim'] ?? []);

describe('sent while every worker is down', () => {
  /** Kills the only worker in the instant before its second delete, and steers the roll without one. */
  async function steerWithoutWorker(verb) {
    const pawl = installation();
    let server;
    const proxy = await startProxy(async ({ label }) => {
      if (!label.startsWith('DELETE pods') || kafka.deleted().length === 0) return;
      await server.kill();
      return 'drop';
    });
    server = await pawl.serve(['--no-leader-election', '--kubeconfig', proxy.kubeconfig]);
    await pawl.run(detached('--all'));
    await server.ended;

    const direct = installation({}, pawl.stateDir);
    const seen = await direct.until('roll', ({ stalled }) => stalled);
    expect(seen.step).toMatch(/^restart kafka-/);
    expect(await direct.run(['ops', verb, 'roll', '--reason', 'incident 7'])).toExitWith(0);
    return { pawl, server: await pawl.serve() };
  }

  test('[extended] a pause is obeyed, holds no lock, and a resume finishes the roll', async () => {
    const { pawl, server } = await steerWithoutWorker('pause');

    expect(await pawl.until('roll', inState('PAUSED'))).toMatchObject({
      blocker: { message: expect.stringContaining('incident 7') },
    });
    await sleep(3000);
    expect(kafka.deleted()).toHaveLength(1);
    expect([await kafka.namespace.names('leases'), await claims()]).toEqual([[], []]);
    expect(
      await temporal(
        server,
        'workflow',
        'list',
        '--query',
        "PawlState = 'PAUSED' AND PawlBlocker = 'Paused' AND PawlTarget = 'kafka'",
      ),
    ).toContain('RollKafka');

    await pawl.run(['ops', 'resume', 'roll']);
    expect(await pawl.run(['ops', 'watch', 'roll'])).toExitWith(0);
    expect(kafka.deleted().toSorted()).toEqual(PODS);
    await offerHistory(server, 'roll', 'roll-kafka-paused');
  });

  test('[extended] a cancel is obeyed, and says how to go on', async () => {
    const { pawl, server } = await steerWithoutWorker('cancel');

    const { failure } = await pawl.until('roll', inState('CANCELLED'));

    expect(kafka.deleted()).toHaveLength(1);
    expect(failure.nextStep).toContain(`Already replaced: ${kafka.deleted()[0]}.`);
    expect([await kafka.namespace.names('leases'), await claims()]).toEqual([[], []]);
    await offerHistory(server, 'roll', 'roll-kafka-cancelled');
  });
});

test('[extended] a delete that is held up on its way cannot land after a cancel', async () => {
  const pawl = installation();
  let held;
  const proxy = await startProxy(({ label, forward }) => {
    if (!label.startsWith('DELETE pods')) return;
    held = forward;
    return new Promise(() => {});
  });
  await pawl.serve(['--no-leader-election', '--kubeconfig', proxy.kubeconfig]);
  await pawl.run(detached('--all'));
  await until('the delete', () => held);
  await pawl.run(['ops', 'cancel', 'roll']);
  await pawl.until('roll', inState('CANCELLED'));

  expect(await held()).toMatchObject({ status: 409 });
  expect(kafka.deleted()).toEqual([]);
});

test.each([
  ['[extended] a pause', ['signal', '--name', 'pause'], 'PAUSED'],
  ['[extended] a cancel', ['cancel'], 'CANCELLED'],
  ['[extended] Terminate', ['terminate'], 'CANCELLED'],
])(
  '%s from Temporal while a broker is down: the lock is held until it is back, and nothing more restarts',
  async (_, command, state) => {
    const pawl = installation();
    const server = await pawl.serve();
    await pawl.run(detached('--all'));
    await until('the first delete', () => kafka.deleted().length > 0, { intervalMs: 20 });

    await temporal(server, 'workflow', ...command, '--workflow-id', 'roll');
    await until('the lock to be released', async () => (await kafka.namespace.names('leases')).length === 0);

    const [pod] = kafka.deleted();
    expect((await kafka.namespace.get('pods', pod)).metadata.deletionTimestamp).toBeUndefined();
    expect((await kafka.partitions(pod)).filter(({ isrNodes }) => isrNodes.length < 3)).toEqual([]);
    await pawl.until('roll', inState(state));
    expect(kafka.deleted()).toEqual([pod]);
  },
);

test('[extended] the timeout counts neither a pause nor time without a worker, and fails with the present blocker', async () => {
  await forbidRestarts(kafka);
  const pawl = installation();
  const first = await pawl.serve();
  await pawl.run(detached('--all', '--timeout', '15s'));
  await pawl.until('roll', inState('WAITING'));
  await first.kill();
  await sleep(16_000);
  await pawl.serve();
  await pawl.until('roll', ({ stalled }) => !stalled);
  await pawl.run(['ops', 'pause', 'roll']);
  await pawl.until('roll', inState('PAUSED'));
  await sleep(16_000);
  await pawl.run(['ops', 'resume', 'roll']);
  await pawl.until('roll', inState('WAITING'));

  const { failure } = await pawl.until('roll', inState('FAILED'));

  expect(failure).toMatchObject({ type: 'TIMED_OUT', object: 'poddisruptionbudget/none' });
  expect([kafka.deleted(), await claims()]).toEqual([[], []]);
});

describe('embedded', () => {
  test('[extended] Ctrl-C finishes the restart, releases the lock and exits with 130; the same command goes on', async () => {
    const pawl = installation();
    const args = roll('--pod', 'kafka-0,kafka-1');
    const command = pawl.start(args);
    await command.says(/a new one starting/);
    command.signal('SIGINT');

    expect(await command.ended).toMatchObject({
      code: 130,
      stderr: expect.stringMatching(/back in sync\n[^]*run the same command/),
    });
    expect([kafka.deleted().length, await kafka.namespace.names('leases')]).toEqual([1, []]);

    expect(await pawl.run(args)).toMatchObject({ code: 0, stderr: expect.stringContaining('Resuming operation') });
    expect(kafka.deleted().toSorted()).toEqual(['kafka-0', 'kafka-1']);
  });

  test('[extended] an abandoned roll is named, not repeated or revived, when the flags differ or an hour has passed', async () => {
    const lift = await forbidRestarts(kafka);
    const pawl = installation();
    const command = pawl.start(roll('--all'));
    const [, id] = await command.says(/Operation (\S+)[^]*waiting: restart/);
    await command.kill();
    await lift();
    const named = { code: 2, stderr: expect.stringContaining(`--request-id ${id}`) };

    expect(await pawl.run(roll('--all', '--timeout', '1h'))).toMatchObject(named);
    const journal = join(pawl.stateDir, 'commands');
    const earlier = new Date(Date.now() - 61 * 60_000);
    for (const entry of readdirSync(journal)) utimesSync(join(journal, entry), earlier, earlier);
    expect(await pawl.run(roll('--all'))).toMatchObject(named);

    expect(await pawl.run(['ops', 'cancel', id])).toMatchObject({ code: 0, stdout: `${id} has ended as CANCELLED\n` });
    expect([kafka.deleted(), await kafka.namespace.names('leases'), await claims()]).toEqual([[], [], []]);
  });
});
