// What the runtime promises beside its holds.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { Stop } from '../../src/activities/step.ts';
import { PawlError } from '../../src/operations/failure.ts';
import { filterForState } from '../../src/operations/protocol.ts';
import { sleep, until } from '../support/wait.ts';
import { SCENARIOS, start } from './operations.ts';
import { BUNDLE, startTemporal } from './temporal.ts';

let [temporal, pawl] = [];
beforeAll(async () => {
  temporal = await startTemporal({ carryOverAfter: 200, isListed: true });
  await temporal.startWorker((pawl = temporal.withKey()));
});
afterAll(() => temporal?.stop());

const ROLL = { kind: 'RollKafka', fields: { name: 'kafka' } };
const handleOf = ({ id }) => pawl.client.workflow.getHandle(id);
const on = (moment, step, act) => (operation) => {
  operation.cluster[moment] = (name, ...rest) => name === step && act(operation, ...rest);
};
const once = (act) => {
  let isDone = false;
  return (...args) => !isDone && (isDone = true) && act(...args);
};
const pauseAfter = (step) =>
  on(
    'after',
    step,
    once((operation) => operation.signal('pause')),
  );

test.concurrent('a leftover pause of Strimzi is ended although the window is closed, if nothing is to restart', async () => {
  const operation = await start(pawl, {
    ...ROLL,
    cluster: { pods: [], strimzi: { name: 'kafka' }, isWindowOpen: false },
  });

  expect(await operation.rest()).toMatchObject({ state: 'SUCCEEDED' });
  expect(operation.cluster.calls).toEqual(['planRoll', 'acquireLock', 'endLeftoverPause', 'releaseLock']);
});

test.concurrent('a paused operation whose release has failed tries again, and shows the pause meanwhile', async () => {
  const prepare = (operation) => {
    pauseAfter('restartBroker')(operation);
    on(
      'before',
      'releaseLock',
      once(() => Promise.reject(new Stop('timed-out'))),
    )(operation);
  };
  const operation = await start(pawl, ROLL, { prepare });

  expect([(await operation.rest()).state, operation.cluster.lock]).toEqual(['PAUSED', 'ours']);
  await until('the lock to be released', () => operation.cluster.lock === undefined);
  expect(await operation.rest()).toMatchObject({ state: 'PAUSED' });
  expect(operation.cluster.writes).toHaveLength(1);
});

test.concurrent.each(['resumeOperator', 'signRecord'])(
  'an error in %s during a pause is only retried',
  async (name) => {
    const pods = Array.from({ length: name === 'signRecord' ? 30 : 1 }, (_, index) => `kafka-${index}`);
    const prepare = (operation) => {
      const fail = once(() => operation.signal('pause').then(() => Promise.reject(new Error('not just now'))));
      operation.cluster.before = (each) => each === name && fail();
    };
    const operation = await start(pawl, { ...ROLL, cluster: { pods, strimzi: { name: 'kafka' } } }, { prepare });

    expect((await operation.finish()).state).toBe('SUCCEEDED');
    expect(operation.cluster).toMatchObject({ calls: expect.arrayContaining([name]), violations: [] });
  },
);

test.concurrent('an apply that holds after verifying its nodes verifies them again before it raises the metadata version', async () => {
  const { kind, fields } = SCENARIOS['an apply with a canary'];
  const prepare = pauseAfter('retirePorts');
  const operation = await start(pawl, { kind, fields, cluster: { pods: [] } }, { prepare, canary: false });

  const { failure } = await operation.finish(() =>
    on('before', 'verifyNodes', () =>
      Promise.reject(new PawlError('INSTALL_FAILED', 'a node is down', { nextStep: 'Mend it' })),
    )(operation),
  );

  expect([failure.message, operation.cluster.writes.at(-1)]).toEqual(['a node is down', 'retirePorts']);
});

test.concurrent('a bug in workflow code undoes nothing and says so, and a corrected release goes on', async () => {
  const code = readFileSync(BUNDLE, 'utf8');
  const broken = code.replace('const verb = isUpgrade ?', 'const verb = isUpgrade.a.b ?');
  expect(broken).not.toBe(code);
  const stop = await temporal.startWorker(pawl, { queue: 'bug', workflowBundle: { code: broken } });
  const { kind, fields } = SCENARIOS['an install that is rolled back'];
  const operation = await start(pawl, { kind, fields }, { queue: 'bug' });

  expect(await operation.rest()).toMatchObject({
    state: 'RUNNING',
    stalled: true,
    blocker: { reason: 'WorkflowTaskFailing', message: expect.stringContaining('Cannot read properties of undefined') },
  });
  await stop();
  await temporal.startWorker(pawl, { queue: 'bug' });

  expect(await operation.rest(() => false)).toMatchObject({ state: 'SUCCEEDED' });
  expect(operation.cluster.writes).toEqual([...new Set(operation.cluster.writes)]);
});

// Topics and users are superseded one by one, inside the step that writes them.
test.concurrent.each(
  Object.keys(SCENARIOS).filter((name) => !/^a (roll|renewal|replacement|rebalance)|topic|user/.test(name)),
)('%s that is superseded during a hold writes nothing more, and waits for no window to say so', async (name) => {
  const prepare = (operation) => {
    operation.cluster.after = () =>
      operation.cluster.writes.length === 1 && !operation.holds.length && operation.signal('pause');
  };
  const operation = await start(pawl, SCENARIOS[name], { prepare });
  await operation.rest();
  operation.holds.push('Paused');
  Object.assign(operation.cluster, { isSuperseded: true, isWindowOpen: false });

  await operation.signal('resume');

  expect((await operation.rest(() => false)).failure).toMatchObject({ message: 'a later operation has taken over' });
  expect([operation.cluster.writes.length, operation.cluster.lock]).toEqual([1, undefined]);
});

test.concurrent('the timeout counts only the time in steps, over all runs, and names the blocker', async () => {
  const pods = Array.from({ length: 30 }, (_, index) => `kafka-${index}`);
  const wait = async ({ cluster }, step) => {
    cluster.budgets = [...(cluster.budgets ?? []), cluster.call.budgetMs];
    if (cluster.writes.length < pods.length - 1) return;
    await step.explain({ reason: 'DisruptionBudget', message: 'a budget forbids it', object: 'pdb/none' });
    throw new Stop('timed-out');
  };
  const operation = await start(
    pawl,
    { ...ROLL, cluster: { pods } },
    { timeout: '1h', prepare: on('before', 'restartBroker', wait) },
  );

  const { failure } = await operation.rest(() => false);

  expect(failure).toMatchObject({
    object: 'pdb/none',
    message: expect.stringMatching(/passed at "restart kafka-29.*forbids it/),
  });
  expect(failure.nextStep).toContain(`Already replaced: ${pods.slice(0, -1).join(', ')}.`);
  const { budgets } = operation.cluster;
  expect(budgets).toEqual([...new Set(budgets)].toSorted((a, b) => b - a));
  expect((await handleOf(operation).describe()).historyLength).toBeLessThan(300);
});

test.concurrent('a long pause among many signals keeps its history short, its start, and one row in the list', async () => {
  const operation = await start(pawl, ROLL, { prepare: pauseAfter('restartBroker') });
  const { createTime } = await operation.rest();
  const { runId } = await handleOf(operation).describe();

  await until('a new run', async () => {
    for (let sent = 0; sent < 20; sent++) await operation.signal('hello');
    await sleep(200);
    return (await handleOf(operation).describe()).runId !== runId;
  });

  expect(await operation.rest()).toMatchObject({ state: 'PAUSED', createTime: { seconds: createTime.seconds } });
  expect(operation.cluster.writes).toHaveLength(1);
  expect(await operation.finish()).toMatchObject({ state: 'SUCCEEDED' });
  const count = async (state) =>
    (await pawl.client.workflow.count(`WorkflowId = '${operation.id}' AND ${filterForState(state)}`)).count;
  await until('the index', () => count('SUCCEEDED'));
  expect([await count('PAUSED'), await count('RUNNING')]).toEqual([0, 0]);
  expect((await operation.store.list({ pageSize: 10 }, `WorkflowId = '${operation.id}'`)).items).toHaveLength(1);
});

test.concurrent('a step that waits through very many events is handed to a new run', async () => {
  const flap = once(async (operation, step) => {
    for (;;) {
      await Promise.all(Array.from({ length: 50 }, () => operation.signal('waits: again')));
      await step.checkStop(0);
    }
  });
  const operation = await start(pawl, ROLL, { prepare: on('before', 'restartBroker', flap) });

  expect(await operation.rest(() => false)).toMatchObject({ state: 'SUCCEEDED' });
  expect(operation.cluster.calls).toContain('signRecord');
  expect(operation.cluster.writes).toHaveLength(3);
});

test.concurrent('the record that one run hands to the next starts no other', async () => {
  const pods = Array.from({ length: 30 }, (_, index) => `kafka-${index}`);
  const operation = await start(pawl, { ...ROLL, cluster: { pods } });
  await operation.rest(() => false);
  const [{ workflowExecutionStartedEventAttributes: started }] = (
    await temporal.plain.workflow.getHandle(operation.id).fetchHistory()
  ).events;
  expect(started.continuedExecutionRunId).not.toBe('');
  const { workflowType, taskQueue, input, memo } = started;

  await temporal.plain.workflowService.startWorkflowExecution({
    namespace: 'default',
    requestId: 'copy',
    workflowId: operation.id,
    workflowType,
    taskQueue,
    input,
    memo,
  });

  expect((await operation.rest(() => false)).failure.message).toContain('does not bear the signature');
  expect(operation.cluster.writes).toHaveLength(pods.length);
});

test.concurrent('a signal of another name is recorded as ignored, a resume ends an interruption, and only four signals are offered', async () => {
  const operation = await start(pawl, ROLL, {
    prepare: on(
      'after',
      'restartBroker',
      once((each) => each.signal('suspend')),
    ),
  });
  expect((await operation.rest()).blocker.reason).toBe('Interrupted');
  const byHand = temporal.plain.workflow.getHandle(operation.id);

  for (const name of ['aprove', 'Cancel']) await byHand.signal(name, { by: 'on-call' });
  const { currentDetails, definition } = await byHand.query('__temporal_workflow_metadata');
  await byHand.signal('resume');

  expect(definition.signalDefinitions.map(({ name }) => name).toSorted()).toEqual([
    'approve',
    'cancel',
    'pause',
    'resume',
  ]);
  expect(currentDetails).toContain(
    '**Last signal:** "Cancel" (ignored, as the signals are approve, pause, resume, cancel)',
  );
  const { state, actions } = await operation.rest(() => false);
  expect([state, ...actions.map(({ verb }) => verb.split(' (')[0])]).toEqual([
    'SUCCEEDED',
    '"aprove"',
    '"Cancel"',
    'resume',
  ]);
});

test.concurrent("a failure to hand back to Strimzi is told beside the roll's own", async () => {
  const fail = (message) => Promise.reject(new PawlError('FORBIDDEN', message, { nextStep: 'Grant it' }));
  const before = (name) =>
    (name === 'restartBroker' && fail('no delete')) || (name === 'resumeOperator' && fail('Strimzi stays paused'));
  const operation = await start(pawl, { ...ROLL, cluster: { strimzi: { name: 'kafka' }, before } });

  expect((await operation.rest()).failure).toMatchObject({
    message: 'no delete',
    nextStep: expect.stringContaining('Strimzi stays paused'),
  });
  expect(operation.cluster.lock).toBeUndefined();
});

test.concurrent('one workflow can roll twice, with an approval and new runs in between', async () => {
  const workflowsPath = fileURLToPath(new URL('two-rolls.js', import.meta.url));
  const workflowBundle = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') });
  await temporal.startWorker(pawl, { queue: 'twice', workflowBundle });
  const pods = Array.from({ length: 25 }, (_, index) => `kafka-${index}`);
  const operation = await start(pawl, { ...ROLL, cluster: { pods } }, { queue: 'twice' });

  const { state, steps } = await operation.finish(() => expect(operation.cluster.writes).toHaveLength(pods.length));

  expect([state, operation.holds]).toEqual(['SUCCEEDED', ['Canary']]);
  expect(operation.cluster.writes).toEqual([...pods, ...pods].map((pod) => `restartBroker ${pod}`));
  expect(steps.at(-1).summary).toBe('second roll: restart kafka-24: requested');
  expect(operation.cluster.calls.filter((name) => name === 'signRecord').length).toBeGreaterThan(1);
});

test.concurrent("a held operation that pawl supersedes ends at once and says so, and a stranger's word is only a cancel", async () => {
  const endAfter = async (send) => {
    const operation = await start(pawl, { ...ROLL, cluster: { isWindowOpen: false } });
    await operation.rest();
    await send(operation, { supersededBy: 'later' });
    const { state, failure } = await operation.rest(() => false);
    return [state, failure.message, operation.cluster.writes];
  };

  expect(await endAfter((operation, steering) => operation.signal('cancel', steering))).toEqual([
    'FAILED',
    'the later operation later has taken its place',
    [],
  ]);
  expect(
    await endAfter(({ id }, steering) => temporal.plain.workflow.getHandle(id).signal('cancel', steering)),
  ).toEqual(['CANCELLED', expect.not.stringContaining('later'), []]);
});
