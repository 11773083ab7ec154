// The key, beside what a release without one has left in Temporal. No cluster answers, which shows that a step ran.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Client } from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import { connect } from '../../src/index.ts';
import { cleanupRequest } from '../../src/operations/cleanup.ts';
import { Key } from '../../src/operations/key.ts';
import { launchOperation } from '../../src/operations/launch.ts';
import { taskQueueOf } from '../../src/operations/protocol.ts';
import { runId } from '../../src/operations/schedule.ts';
import { SigningCodec } from '../../src/operations/signing-codec.ts';
import { offline } from '../support/pawl.ts';
import { tempDir } from '../support/process.ts';
import { clientOf } from '../support/temporal.ts';
import { later, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

const place = { kind: 'Cleanup', context: 'lab', namespace: 'default', target: 'widgets' };
const request = cleanupRequest.parse({ package: 'widgets' });

test('runs and schedules that are older than the key go on, and nothing unsigned that comes after it does', async () => {
  const host = await offline({ PAWL_TASK_QUEUE: 'unused' }).serve();
  const client = await clientOf(host);
  const startUnsigned = (id, taskQueue = 'pawl') =>
    client.workflow.start('Cleanup', {
      workflowId: id,
      taskQueue,
      args: [{ operation: { ...place, id }, request }],
      typedSearchAttributes: [{ key: defineSearchAttributeKey('PawlKind', 'KEYWORD'), value: 'Cleanup' }],
    });
  const failureOf = (handle) => handle.result().catch(({ cause }) => cause.message);
  const { opensAtMs, flags } = windowIn(-60, 3600);
  const recurrence = { id: 'nightly', operation: place, request: { ...request, window: flags.slice(1) }, payload: {} };
  const action = { type: 'startWorkflow', workflowType: 'FollowSchedule', taskQueue: 'pawl', args: [recurrence] };
  const schedule = await client.schedule.create({ scheduleId: 'nightly', spec: {}, action });
  await schedule.trigger();
  const old = await startUnsigned('old');
  await until(
    'the index',
    async () =>
      (await Array.fromAsync(client.schedule.list()))[0].action &&
      (await client.workflow.count("PawlKind = 'Cleanup'")).count,
  );

  const keyFile = join(tempDir(), 'key');
  const pawl = offline({ TEMPORAL_ADDRESS: host.temporal, PAWL_KEY_FILE: keyFile });
  const server = await pawl.replica(['server', '--listen', '127.0.0.1:0', '--no-leader-election']);
  const api = connect(server.grpc);
  later(() => api.close());

  expect(await failureOf(old)).toContain('Kubernetes API server');
  await until('the run', async () =>
    (await api.getOperation({ id: runId('nightly', opensAtMs) })).blocker.message.includes('Kubernetes API server'),
  );
  expect((await api.getSchedule({ id: 'nightly' })).target).toBe('widgets');
  const { action: moved, info } = await schedule.describe();
  expect([moved.workflowType, info.nextActionTimes[0].getTime()]).toEqual([
    'StartScheduledRun',
    opensAtMs + 86_400_000,
  ]);
  await until(
    'its follower to end',
    async () => (await client.workflow.count("ExecutionStatus = 'Running' AND TaskQueue = 'pawl'")).count === 0,
  );
  for (const [id, queue] of [
    ['new', 'pawl'],
    ['old', taskQueueOf('pawl')],
  ])
    expect(await failureOf(await startUnsigned(id, queue))).toContain('does not bear the signature');
  const changed = { ...recurrence, operation: { ...place, namespace: 'other' } };
  await until('the changed schedule to be disowned', async () => {
    await schedule.update((present) => ({ ...present, action: { ...action, args: [changed] } }));
    return api.getSchedule({ id: 'nightly' }).then(
      () => false,
      ({ failure }) => failure.type === 'NOT_FOUND',
    );
  });
  expect(server.stderr).not.toContain(JSON.parse(readFileSync(keyFile, 'utf8')).secret);

  const astray = await pawl.run(['worker', '--no-leader-election'], { env: { PAWL_KEY_FILE: join(tempDir(), 'key') } });
  expect(astray).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/are signed with the key \w+, but .* is missing/),
  });
});

test('documents can be decrypted only with their key, and for their namespace', () => {
  const keyOf = (letter) => new Key({ secret: btoa(letter.repeat(32)), installation: '', inherited: [] });
  const args = { declared: { documents: 'pass: hunter2', image: 'kafka' } };
  const encrypted = keyOf('a').encrypt(args, place);

  expect(encrypted.declared).toEqual({ documents: expect.stringMatching(/^encrypted:[\w-]+$/), image: 'kafka' });
  expect([keyOf('a').decrypt(encrypted, place), keyOf('a').decrypt(args, place)]).toEqual([args, args]);
  expect(() => keyOf('b').decrypt(encrypted, place)).toThrow('another key');
  expect(() => keyOf('a').decrypt(encrypted, { ...place, namespace: 'other' })).toThrow('another key');
});

test('[extended] a run whose server stopped before confirming it waits, and goes on when the request is repeated', async () => {
  const pawl = offline();
  const server = await pawl.serve();
  const api = connect(server.grpc);
  later(() => api.close());
  const key = new Key(JSON.parse(readFileSync(join(pawl.stateDir, 'key'), 'utf8')));
  const { connection } = await clientOf(server);
  const stopping = new Client({
    connection,
    dataConverter: { payloadCodecs: [new SigningCodec(key, 'workflow')] },
    interceptors: { workflow: [{ signal: () => Promise.reject(new Error('stopped')) }] },
  });
  const launch = {
    operation: { ...place, id: 'it' },
    request,
    payload: { package: 'widgets' },
    taskQueue: taskQueueOf('pawl'),
  };
  await expect(launchOperation(stopping, key, launch)).rejects.toThrow('stopped');
  await pawl.until('it', ({ blocker }) => blocker?.reason === 'Unconfirmed');

  await api.cleanup({ package: 'widgets', requestId: 'it' });

  expect((await pawl.until('it', ({ endTime }) => endTime)).failure.message).toContain('Kubernetes API server');
});

test('[extended] a lost key is replaced only with consent, and the old one is refused after that', async () => {
  const pawl = offline();
  const path = join(pawl.stateDir, 'key');
  await pawl.run(['ops', 'list']);
  const old = readFileSync(path);
  rmSync(path);

  const [, PAWL_REPLACE_KEY] = /is missing.*PAWL_REPLACE_KEY=(\w+)/.exec((await pawl.run(['ops', 'list'])).stderr);
  expect(existsSync(path)).toBe(false);
  expect(await pawl.run(['ops', 'list'], { env: { PAWL_REPLACE_KEY } })).toExitWith(0);

  writeFileSync(path, old);
  expect((await pawl.run(['ops', 'list'])).stderr).toContain(`holds the key ${PAWL_REPLACE_KEY}`);
});
