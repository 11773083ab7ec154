// What someone can do who reaches Temporal, and not pawl's API.
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { defaultPayloadConverter } from '@temporalio/common';
import { cleanupRequest } from '../../src/operations/cleanup.ts';
import { SIGNALS, taskQueueOf } from '../../src/operations/protocol.ts';
import { openPage, visit } from '../support/browser.ts';
import { pushBundle } from '../support/bundle.ts';
import { createNamespace } from '../support/kube.ts';
import { olmIn, PATIENT } from '../support/olm.ts';
import { installation } from '../support/pawl.ts';
import { tempDir } from '../support/process.ts';
import { clientOf, offerHistory, temporal } from '../support/temporal.ts';
import { until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

const QUEUE = taskQueueOf('pawl');
const payloadsOf = (...values) => ({ payloads: values.map((value) => defaultPayloadConverter.toPayload(value)) });
const attributesIn = ({ events }, name) => events.flatMap((event) => event[`${name}EventAttributes`] ?? []);
const failureOf = (handle) => handle.result().catch(({ cause }) => cause.message);

async function stranger(server) {
  const client = await clientOf(server);
  const call = (name, request) =>
    client.workflowService[name]({ namespace: 'default', requestId: crypto.randomUUID(), ...request });
  return {
    client,
    call,
    history: (id) => client.workflow.getHandle(id).fetchHistory(),
    signal: (workflowId, signalName, input) =>
      call('signalWorkflowExecution', { workflowExecution: { workflowId }, signalName, input }),
    start: async (workflowId, { workflowType, input, memo }, name = QUEUE) => {
      const { runId } = await call('startWorkflowExecution', {
        workflowId,
        workflowType,
        input,
        memo,
        taskQueue: { name },
      });
      return client.workflow.getHandle(workflowId, runId);
    },
  };
}

test('no forged, copied or scheduled request runs, and no forged step or result counts', async () => {
  const [bundle, namespace] = await Promise.all([pushBundle(), createNamespace()]);
  const pawl = installation();
  const server = await pawl.serve();
  const { client, call, history, signal, start } = await stranger(server);
  const cleanup = (...args) => pawl.run(['cleanup', bundle.name, '-n', namespace.name, ...args]);
  await cleanup('--request-id', 'earlier');
  const earlier = await history('earlier');
  const [admitted] = attributesIn(earlier, 'workflowExecutionStarted');
  expect(await pawl.run(['run', 'bundle', bundle.image, '-n', namespace.name, ...PATIENT])).toExitWith(0);
  const [subscription] = await namespace.names('subscriptions');
  const { operation, signed } = defaultPayloadConverter.fromPayload(admitted.input.payloads[0]);
  const request = cleanupRequest.parse({ package: bundle.name });

  const forged = { ...admitted, input: payloadsOf({ operation: { ...operation, id: 'forged' }, request, signed }) };
  for (const handle of [await start('forged', forged), await start('copied', admitted)])
    expect(await failureOf(handle)).toContain('the request does not bear the signature');

  const again = await start('earlier', admitted);
  await signal('earlier', SIGNALS.confirm, attributesIn(earlier, 'workflowExecutionSignaled')[0].input);
  await pawl.until('earlier', ({ blocker }) => blocker?.reason === 'Unconfirmed');
  await again.terminate();

  // The stranger's own worker runs the workflow, and sends its step to pawl's.
  const own = await start('own', forged, 'own');
  const { taskToken } = await client.withDeadline(Date.now() + 60_000, () =>
    call('pollWorkflowTaskQueue', { taskQueue: { name: 'own' } }),
  );
  const step = {
    activityId: '1',
    activityType: { name: 'deleteSubscription' },
    taskQueue: { name: QUEUE },
    startToCloseTimeout: { seconds: 60 },
    input: payloadsOf(
      { operation, step: 1, signed: { name: 'deleteSubscription', runId: own.runId } },
      { subscription },
    ),
  };
  await call('respondWorkflowTaskCompleted', {
    taskToken,
    commands: [{ commandType: 1, scheduleActivityTaskCommandAttributes: step }],
  });
  const refused = await until('the step', async () => attributesIn(await history('own'), 'activityTaskFailed')[0]);
  expect(refused.failure.message).toContain('does not bear the signature');

  const recurrence = {
    id: 'own',
    operation,
    request: { ...request, window: windowIn(-60, 3600).flags.slice(1) },
    payload: {},
    signed: { timeMs: Date.now() },
  };
  const action = { type: 'startWorkflow', workflowType: 'StartScheduledRun', taskQueue: QUEUE, args: [recurrence] };
  await client.schedule.create({ scheduleId: 'own', spec: {}, action, state: { triggerImmediately: true } });
  await server.says(/the schedule does not bear the signature/);

  // An admitted cleanup queues behind a lock, and the stranger answers that step for it.
  const spec = { holderIdentity: 'other/holder', leaseDurationSeconds: 3600 };
  await namespace.create('leases', { metadata: { name: 'pawl-olm' }, spec });
  await cleanup('--request-id', 'queued', '--detach');
  const queueing = async () => {
    await pawl.until('queued', ({ blocker }) => blocker?.reason === 'Locked');
    const { activityId } = attributesIn(await history('queued'), 'activityTaskScheduled').at(-1);
    return { workflowId: 'queued', activityId };
  };
  const result = payloadsOf({ done: { waited: false }, spentMs: 0, signed: true });
  await call('respondActivityTaskCompletedById', { ...(await queueing()), result });
  await pawl.until('queued', ({ steps }) => steps?.at(-1).outcome.includes('runs again'));
  const retried = await queueing();
  const heartbeat = { spentMs: 1e12, reports: 0, reportedAtMs: 0, counters: {}, signed: 'heartbeat' };
  await call('respondActivityTaskFailedById', {
    ...retried,
    failure: { applicationFailureInfo: {} },
    lastHeartbeatDetails: payloadsOf(heartbeat),
  });
  const carried = await until("the next attempt's heartbeat", async () => {
    const [{ attempt, heartbeatDetails }] = (await client.workflow.getHandle('queued').describe()).raw
      .pendingActivities;
    return attempt > 1 && heartbeatDetails.payloads[0].metadata['pawl-signature'] && heartbeatDetails.payloads[0];
  });
  expect(defaultPayloadConverter.fromPayload(carried).spentMs).toBeLessThan(heartbeat.spentMs);
  const details = payloadsOf({ type: 'TIMED_OUT', message: 'forged', nextStep: 'None' }, { signed: true });
  const failure = { applicationFailureInfo: { type: 'TIMED_OUT', nonRetryable: true, details } };
  await call('respondActivityTaskFailedById', { ...(await queueing()), failure });
  expect((await pawl.until('queued', ({ endTime }) => endTime)).failure.message).toContain('not by a pawl worker');

  expect(await namespace.names('subscriptions')).toEqual([subscription]);
  await olmIn(namespace).expectRunning(bundle);
});

test('[extended] an approval by hand counts only if it is read whole and is for this operation, and nobody vouches for themselves', async () => {
  const [bundle, here, there] = await Promise.all([pushBundle(), createNamespace(), createNamespace()]);
  const pawl = installation();
  const server = await pawl.serve();
  const { history, signal } = await stranger(server);
  const [{ planDigest }, other] = await Promise.all(
    Object.entries({ here, there }).map(async ([id, { name }]) => {
      await pawl.run([
        'run',
        'bundle',
        bundle.image,
        '-n',
        name,
        '--require-approval',
        '--request-id',
        id,
        '--detach',
        ...PATIENT,
      ]);
      return pawl.until(id, (operation) => operation.planDigest);
    }),
  );
  const actionAfter = async (id, send) => {
    const { length } = (await pawl.until(id, () => true)).actions ?? [];
    await send();
    return (await pawl.until(id, ({ actions = [] }) => actions.length > length)).actions.at(-1);
  };

  const page = await openPage();
  const fromUi = (data) =>
    actionAfter('here', async () => {
      const menu = page.getByRole('button', { name: 'More Actions' });
      await visit(page, `${server.ui}/namespaces/default/workflows/here`, menu);
      await menu.click();
      await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
      await page.getByRole('dialog').locator('button:has(#signal-select)').click();
      await page.getByRole('option', { name: 'approve' }).click();
      await page.getByRole('dialog').locator('.cm-content').fill(JSON.stringify(data));
      // The editor lays its text out again on losing the focus, which moves the button.
      await page.getByRole('dialog').locator('.cm-content').blur();
      await page.getByRole('dialog').getByRole('button', { name: 'Submit' }).click();
    });
  expect((await fromUi({ Plan: 'deadbeef' })).verb).toContain('ignored, as it has the field "Plan"');
  await page
    .getByRole('tab', { name: 'User Metadata' })
    .or(page.getByRole('link', { name: 'User Metadata' }))
    .click();
  const shown = async () => (await Promise.all(page.frames().map((frame) => frame.innerText('body')))).join('\n');
  expect(await until('the details', async () => (await shown()).includes('Last signal') && shown())).toMatch(
    /Last signal: .*the field .Plan./,
  );

  const broken = { payloads: [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{"plan": ') }] };
  for (const input of [payloadsOf({ plan: other.planDigest }), payloadsOf(planDigest)])
    expect((await actionAfter('here', () => signal('here', 'approve', input))).verb).toMatch(/^approve \(ignored, as /);
  expect((await actionAfter('there', () => signal('there', 'approve', broken))).verb).toContain('is not JSON');
  expect([await here.names('catalogsources'), await there.names('catalogsources')]).toEqual([[], []]);

  const time = '2020-01-01T00:00:00.000Z';
  const claim = payloadsOf({ by: 'the boss', viaApi: true, time, signed: { verb: 'pause', time, nonce: 'a' } });
  const claimed = await actionAfter('there', () => signal('there', 'pause', claim));
  expect(claimed).toMatchObject({ verb: 'pause', by: 'the boss', unverified: true });
  expect(Date.parse(claimed.time)).toBeGreaterThan(Date.parse(other.createTime));
  await pawl.until('there', ({ state }) => state === 'PAUSED');
  expect((await actionAfter('there', () => pawl.run(['ops', 'resume', 'there']))).unverified).toBeUndefined();
  const { input: resumed } = attributesIn(await history('there'), 'workflowExecutionSignaled').at(-1);
  for (const name of ['resume', 'pause'])
    expect(await actionAfter('there', () => signal('there', name, resumed))).toMatchObject({
      verb: name,
      unverified: true,
    });
  await signal('there', 'cancel', broken);
  await pawl.until('there', ({ state }) => state === 'CANCELLED');
  for (const flags of [[], ['--plan', other.planDigest]])
    expect(await pawl.run(['ops', 'approve', 'there', ...flags])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('waits for no approval'),
    });

  const { events } = await history('there');
  const firstApproval = events.findIndex(
    (event) => event.workflowExecutionSignaledEventAttributes?.signalName === 'approve',
  );
  const { eventId } = events.slice(firstApproval).find((event) => event.workflowTaskCompletedEventAttributes);
  await temporal(
    server,
    'workflow',
    'reset',
    '-w',
    'there',
    '-e',
    String(eventId),
    '--reapply-exclude',
    'All',
    '--reason',
    'again',
  );
  expect((await pawl.run(['ops', 'approve', 'there'])).stderr).toContain('was reset in Temporal, and cannot go on');

  await fromUi({ by: 'on-call', plan: planDigest });
  expect(await pawl.run(['ops', 'watch', 'here'])).toExitWith(0);
  await olmIn(here).expectRunning(bundle);
  await offerHistory(server, 'here', 'run-bundle-signed');
});

test('[extended] a worker applies allow-lists itself: its own to what was admitted, and those of the server to a rollback', async () => {
  const [old, namespace] = await Promise.all([pushBundle(), createNamespace()]);
  const next = await pushBundle({ name: old.name, version: '1.1.0', image: `registry.lab/team/${old.name}:v1.1.0` });
  const host = await installation({ PAWL_TASK_QUEUE: 'unused' }).serve();
  const pawl = installation({ TEMPORAL_ADDRESS: host.temporal, PAWL_KEY_FILE: join(tempDir(), 'key') });
  const startServer = (...flags) =>
    pawl.replica(['server', '--listen', '127.0.0.1:0', '--no-leader-election', ...flags]);
  const on = ({ grpc }, ...args) => pawl.json([...args, '--server', grpc]);
  const n = ['-n', namespace.name, ...PATIENT];
  const open = await startServer();
  expect(await on(open, 'run', 'bundle', old.image, ...n)).toMatchObject({ state: 'SUCCEEDED' });
  await on(open, 'schedule', 'create', 'old', 'run', 'bundle', old.image, ...n, ...windowIn(3600, 7200).flags);
  await open.kill();

  const strict = await startServer('--allow-registry', 'registry.lab/team');
  const { id } = await on(strict, 'schedule', 'trigger', 'old', '--outside-window');
  expect((await on(strict, 'ops', 'watch', id)).failure).toMatchObject({
    type: 'FORBIDDEN',
    message: expect.stringContaining('does not take images from registry.lab/op-'),
  });

  const upgrade = await on(
    strict,
    'run',
    'bundle-upgrade',
    next.image,
    ...n,
    '--rollback-on-failure',
    '--require-approval',
    '--detach',
  );
  await until('its plan', async () => (await on(strict, 'ops', 'get', upgrade.id)).planDigest);
  await strict.kill();
  const listless = await startServer();
  await on(listless, 'ops', 'approve', upgrade.id);
  const { state, steps } = await on(listless, 'ops', 'watch', upgrade.id);
  expect([state, steps.find(({ summary }) => summary.includes('for a rollback')).outcome]).toEqual([
    'SUCCEEDED',
    expect.stringContaining('only its CSV'),
  ]);
});
