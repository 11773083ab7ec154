// State that the released pawl has written goes on with no step by hand. "npm run test:upgrade" builds that release.
import { describe, expect, test } from '@jest/globals';
import { runId } from '../../src/operations/schedule.ts';
import { pushBundle } from '../support/bundle.ts';
import { documentsOf, fileOf, namespaceWithStorage, shopIn } from '../support/declared.ts';
import { createKafka, PODS, quickSessions } from '../support/kafka.ts';
import { createNamespace, watchDeletions } from '../support/kube.ts';
import { olmIn, PATIENT } from '../support/olm.ts';
import { installation } from '../support/pawl.ts';
import { run } from '../support/process.ts';
import { storeRecords } from '../support/records.ts';
import { later, sleep, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

const program = process.env.PAWL_RELEASED;
const TIMEOUT_MS = 1_200_000;
const inState =
  (wanted) =>
  ({ state }) =>
    state === wanted;

async function newInstall() {
  const [bundle, namespace] = await Promise.all([pushBundle(), createNamespace()]);
  return {
    args: ['run', 'bundle', bundle.image, '-n', namespace.name, ...PATIENT],
    expectRunning: () => olmIn(namespace).expectRunning(bundle),
  };
}

/** A declared cluster with records in it, as the released pawl makes it. */
async function declare(old, replicas = 1) {
  const namespace = await namespaceWithStorage();
  later(namespace.remove);
  await run('kubectl', [
    'label',
    'namespace',
    namespace.name,
    '--overwrite',
    'pod-security.kubernetes.io/enforce=privileged',
  ]);
  const documents = documentsOf(replicas);
  // That release sets no security context, and the lab's volumes belong to root.
  documents.kafka.spec.kafka.template = {
    pod: { terminationGracePeriodSeconds: 3, securityContext: { fsGroup: 1000 } },
  };
  const apply = () => [
    'kafka',
    'apply',
    '-f',
    fileOf(documents),
    '-n',
    namespace.name,
    '--settle',
    '0',
    '--allow-quorum-loss',
    '--allow-unavailable',
    'kept',
  ];
  expect(await old.run(apply())).toExitWith(0);
  const records = await storeRecords(shopIn(namespace, replicas), 'kept', { replicas });
  return { namespace, apply, records, config: documents.kafka.spec.kafka.config };
}

/** Leaves an operation in each state, with `begin` as the way to start one and to wait until it is there. */
async function leaveOperations(old, begin) {
  const kafka = await createKafka({ edit: quickSessions });
  const deleted = await watchDeletions(kafka.namespace);
  const roll = (...flags) => [...kafka.roll, '--settle', '0', ...flags];
  const [ended, waiting, paused, shop] = [
    await newInstall(),
    await newInstall(),
    await newInstall(),
    await declare(old),
  ];
  shop.config['log.retention.ms'] = 1_209_600_000;

  expect(await old.run([...ended.args, '--request-id', 'ended'])).toExitWith(0);
  await begin('waiting', [...waiting.args, '--require-approval'], inState('AWAITING_APPROVAL'));
  await begin('paused', paused.args, async ({ steps = [], state }) => {
    if (steps.length > 0) await old.run(['ops', 'pause', 'paused', '--reason', 'incident 7']);
    return state === 'PAUSED';
  });
  await begin('apply', [...shop.apply(), '--require-approval'], inState('AWAITING_APPROVAL'));
  await begin('canary', roll('--pod', PODS.slice(0, 2).join(), '--canary'), inState('AWAITING_APPROVAL'));
  return { kafka, deleted, roll, waiting, paused, shop, before: await old.json(['ops', 'get', 'ended']) };
}

async function expectAllToGoOn(pawl, { kafka, deleted, waiting, paused, shop, before }) {
  const finish = async (verb, id) => {
    expect(await pawl.run(['ops', verb, id])).toExitWith(0);
    expect(await pawl.run(['ops', 'watch', id])).toExitWith(0);
  };
  expect(await pawl.json(['ops', 'get', 'ended'])).toEqual(before);
  const { result } = await pawl.until('killed', ({ endTime }) => endTime);
  expect([result.rollKafka, deleted().length]).toEqual([{ restarted: [PODS[2]] }, 2]);
  expect(await pawl.json(['ops', 'get', 'paused'])).toMatchObject({
    state: 'PAUSED',
    blocker: { message: expect.stringContaining('incident 7') },
  });

  await finish('approve', 'canary');
  await finish('approve', 'waiting');
  await finish('resume', 'paused');
  await Promise.all([waiting.expectRunning(), paused.expectRunning()]);
  expect([deleted().toSorted(), await kafka.namespace.names('leases')]).toEqual([PODS, []]);

  // This release gives pods a security context, so the plan that was waiting has changed.
  const approving = pawl.start(['ops', 'approve', 'apply']);
  await pawl.until('apply', ({ plan, planDigest }) => planDigest && plan.applyKafka.roll.pods);
  await approving.kill();
  await finish('approve', 'apply');
  expect(await shop.records.readBack()).toBe(shop.records.count);
  expect((await pawl.run(shop.apply())).stdout).toContain('Changed no object\nRestarted no pod');
  const { operations } = await pawl.json(['ops', 'list', '--kind', 'RollKafka']);
  expect(operations.map(({ id }) => id).toSorted()).toEqual(['canary', 'killed']);
}

(program ? describe : describe.skip)('[extended] what the released pawl has left', () => {
  test(
    'goes on under a server, with its schedule',
    async () => {
      const old = installation({}, undefined, { program });
      const server = await old.serve();
      const begin = async (id, args, isThere) => {
        await old.run([...args, '--detach', '--request-id', id]);
        await until(id, async () => isThere(await old.until(id, () => true)));
      };
      const left = await leaveOperations(old, begin);
      const [nightly, window] = [await newInstall(), windowIn(40, 3600)];
      expect(await old.run(['schedule', 'create', 'nightly', ...nightly.args, ...window.flags])).toExitWith(0);
      await begin('killed', left.roll('--pod', PODS[2]), () => left.deleted().length === 2);
      await server.kill();
      process.kill(old.temporalPid(), 'SIGKILL');
      await sleep(2000);

      const pawl = installation({}, old.stateDir);
      await pawl.serve();

      await expectAllToGoOn(pawl, left);
      await pawl.until(runId('nightly', window.opensAtMs), inState('SUCCEEDED'));
      await nightly.expectRunning();
      expect((await pawl.json(['schedule', 'describe', 'nightly'])).runs).toHaveLength(1);
    },
    TIMEOUT_MS,
  );

  test(
    'goes on embedded',
    async () => {
      const old = installation({}, undefined, { program });
      const begin = async (id, args, isThere) => {
        const command = old.start([...args, '--request-id', id]);
        await until(id, async () => isThere(await old.json(['ops', 'get', id])));
        await command.kill();
      };
      const left = await leaveOperations(old, begin);
      const killed = left.roll('--pod', PODS[2], '--request-id', 'killed');
      const command = old.start(killed);
      await until('the delete', () => left.deleted().length === 2, { intervalMs: 20 });
      await command.kill();
      process.kill(old.temporalPid(), 'SIGKILL');
      await sleep(2000);

      const pawl = installation({}, old.stateDir);
      expect(await pawl.run(killed)).toExitWith(0);

      await expectAllToGoOn(pawl, left);
    },
    TIMEOUT_MS,
  );

  test('takes one approval for an apply at its canary, however often it is held', async () => {
    const old = installation({}, undefined, { program });
    const server = await old.serve();
    const shop = await declare(old, 3);
    const deleted = await watchDeletions(shop.namespace);
    shop.config['num.partitions'] = 3;
    await old.run([...shop.apply(), '--canary', '--detach', '--request-id', 'apply']);
    await old.until('apply', inState('AWAITING_APPROVAL'));
    await old.run(['ops', 'pause', 'apply']);
    await old.until('apply', inState('PAUSED'));
    await old.run(['ops', 'resume', 'apply']);
    const { planDigest } = await old.until('apply', inState('AWAITING_APPROVAL'));
    await server.kill();
    process.kill(old.temporalPid(), 'SIGKILL');
    await sleep(2000);

    const pawl = installation({}, old.stateDir);
    await pawl.serve();
    expect(await pawl.run(['ops', 'approve', 'apply', '--plan', planDigest])).toExitWith(0);

    const ended = await pawl.until(
      'apply',
      ({ endTime, blocker }) => endTime ?? blocker?.message.includes('has changed'),
    );
    expect([ended.state, deleted().length, await shop.records.readBack()]).toEqual([
      'SUCCEEDED',
      3,
      shop.records.count,
    ]);
  });

  test('stays with a replica of that release until it stops, and restarts no pod twice', async () => {
    const kafka = await createKafka({ edit: quickSessions });
    const deleted = await watchDeletions(kafka.namespace);
    const old = installation({}, undefined, { program });
    const server = await old.serve();
    const pawl = installation({ TEMPORAL_ADDRESS: server.temporal, PAWL_KEY_FILE: `${old.stateDir}/shared-key` });
    await old.run([...kafka.roll, '--all', '--canary', '--settle', '0', '--detach', '--request-id', 'roll']);
    await until('the first delete', () => deleted().length === 1, { intervalMs: 20 });

    const replica = await pawl.replica(['server', '--listen', '127.0.0.1:0', '--no-leader-election']);
    const client = installation({ PAWL_SERVER: replica.grpc });
    await client.until('roll', inState('AWAITING_APPROVAL'));
    expect(await client.run(['ops', 'approve', 'roll'])).toExitWith(0);
    await until('the second delete', () => deleted().length === 2, { intervalMs: 20 });
    expect(replica.stderr).not.toContain('took over');
    await server.kill();

    await replica.says(/took over a workflow of the previous release/);
    const { state, result } = await client.until('roll', ({ endTime }) => endTime);
    expect([state, result.rollKafka.restarted.toSorted(), deleted().toSorted()]).toEqual(['SUCCEEDED', PODS, PODS]);
    expect(await kafka.namespace.names('leases')).toEqual([]);
  });
});
