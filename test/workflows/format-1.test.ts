// Runs that the released pawl left open. Each is a history from that release's replay test, played into Temporal up to some event.
import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { defaultPayloadConverter, mapFromPayloads } from '@temporalio/common';
import { historyFromJSON } from '@temporalio/common/proto-utils';
import { Store } from '../../src/api/store.ts';
import { moveRun } from '../../src/worker/format-1/move.ts';
import { randomFrom, SEED } from '../support/seed.ts';
import { steer } from './operations.ts';
import { playBack } from './play-back.ts';
import { newCluster } from './stand-ins.ts';
import { startTemporal } from './temporal.ts';

const directory = new URL('../histories/format-1/', import.meta.url);
const read = (name) => historyFromJSON(JSON.parse(readFileSync(new URL(`${name}.json`, directory), 'utf8'))).events;
const NAMES = readdirSync(directory)
  .map((file) => file.replace('.json', ''))
  .filter((name) => name !== 'follow-schedule');
const decode = ({ payloads }) => payloads.map((payload) => defaultPayloadConverter.fromPayload(payload));

/** The steps of that release that write, and that a kind calls only once. */
const ONCE =
  'saveRollback createCatalog ensureOperatorGroup createSubscription approveInstallPlan orphanCSVs deleteSubscription deleteCRDs deleteCSVs issueCertificates writeObjects stopNodes deleteObjects'.split(
    ' ',
  );

let [temporal, pawl] = [];
const inherited = new Set();
beforeAll(async () => {
  temporal = await startTemporal();
  pawl = temporal.withKey();
  // A real key lists the runs that are open when it is made, and these are opened one by one.
  pawl.key.inherits = (runId) => inherited.has(runId);
  await temporal.startWorker(pawl, { queue: 'old' });
});
afterAll(() => temporal?.stop());

/** What the released pawl had done by the last of these events. */
function doneIn(events) {
  const memo = Object.assign(
    {},
    ...events.map((event) =>
      mapFromPayloads(defaultPayloadConverter, event.workflowPropertiesModifiedEventAttributes?.upsertedMemo.fields),
    ),
  );
  const steps = events.flatMap(({ activityTaskCompletedEventAttributes: completed }) => {
    const [returned] = completed ? decode(completed.result) : [];
    const scheduled =
      returned?.done && events[Number(completed.scheduledEventId) - 1].activityTaskScheduledEventAttributes;
    return scheduled ? [{ name: scheduled.activityType.name, ...returned.done }] : [];
  });
  const signals = events.flatMap((event) => event.workflowExecutionSignaledEventAttributes?.signalName ?? []);
  return {
    memo,
    steps,
    restarted: steps.flatMap(({ restarted = [] }) => restarted),
    /** That of the rollback which is under way. */
    cause: memo.steps?.find(({ summary }) => summary === 'give up')?.outcome,
    isCancelled: signals.includes('cancel'),
    isPaused: signals.findLast((name) => name === 'pause' || name === 'resume') === 'pause',
  };
}

let queued = Promise.resolve();
let count = 0;

/** Leaves the run as those events have it, and then moves it. One at a time, as they share a task queue. */
function leaveAndMove(events, { isInherited = true, meanwhile } = {}) {
  const id = `old-${++count}`;
  const { steps } = doneIn(events);
  const planned = steps.findLast(({ name }) => name === 'planRoll');
  const pods = planned?.plan.pods.map(({ name }) => name);
  const holdsLock = steps.findLast(({ name }) => name.endsWith('Lock'))?.name === 'acquireLock';
  const cluster = newCluster(id, {
    lock: holdsLock ? 'ours' : undefined,
    ...(pods && { pods, revision: steps.findLast(({ basis }) => basis)?.basis }),
  });
  const work = async () => {
    const runId = await playBack(temporal.plain, { id, queue: 'old' }, events);
    if (isInherited) inherited.add(runId);
    await meanwhile?.(new Store(pawl.client, pawl.key), id);
    await moveRun(pawl, 'old', id, 1);
    return steer(pawl, id, cluster);
  };
  return (queued = queued.then(work, work));
}

/** The points at which a worker can have stopped: after any workflow task with its commands, or after any other event. */
function cutsOf(events) {
  const isFirstOfNext = (event) =>
    event.workflowTaskScheduledEventAttributes ??
    event.activityTaskStartedEventAttributes ??
    event.workflowExecutionSignaledEventAttributes;
  return [...events.keys()].filter((index) => isFirstOfNext(events[index]));
}

/** Moves the run, lets it end, and returns what it did wrong. */
async function faultsAfter(events) {
  const before = doneIn(events);
  const operation = await leaveAndMove(events);
  const { cluster } = operation;
  const isRestarting = before.memo.progress?.step?.startsWith('restart ');
  const [earlier, last] = before.steps.slice(-2);
  const hasJustChanged = last?.name === 'reviewRoll' && earlier.name === 'reviewRoll' && last.basis !== earlier.basis;

  const { state, failure, dryRun } = await operation.finish((seen) => {
    if (
      before.restarted.length > 0 &&
      !hasJustChanged &&
      seen.blocker.message.includes('has changed') &&
      seen.planDigest !== before.memo.progress.planDigest
    )
      cluster.violations.push('it asked again for what was approved');
    if (seen.state === 'PAUSED' && !isRestarting)
      cluster.violations.push(...cluster.writes.map((write) => `${write} in a pause`));
  });

  const restarted = [...before.restarted, ...cluster.writes.flatMap((write) => write.split(' ').slice(1))];
  const repeated = before.steps.filter(({ name }) => ONCE.includes(name) && cluster.writes.includes(name));
  const isFree = (write) => !isRestarting || !write.startsWith('restartBroker');
  const mayFail =
    before.cause ||
    before.isCancelled ||
    /timeout of/.test(failure?.message) ||
    before.steps.some(({ refusal }) => refusal);
  const hasRolled = state === 'SUCCEEDED' && !dryRun && cluster.calls.includes('restartBroker');
  return [
    ...cluster.violations,
    new Set(restarted).size < restarted.length && `it restarted ${restarted.join()}`,
    before.cause
      ? failure?.message !== before.cause && 'its cause has changed'
      : repeated[0] && `it repeated ${repeated[0].name}`,
    before.isCancelled && cluster.writes.some(isFree) && 'it wrote after a cancel',
    before.isPaused && !before.isCancelled && !operation.holds.includes('Paused') && 'it ignored a pause',
    !mayFail && state !== 'SUCCEEDED' && `it failed: ${failure.message}`,
    hasRolled && cluster.pods.some((pod) => !restarted.includes(pod)) && 'it left out a pod',
  ].filter(Boolean);
}

test.concurrent.each(NAMES)(`%s goes on from a point of seed ${SEED}, and repeats nothing`, async (name) => {
  const events = read(name);
  const cuts = cutsOf(events);

  expect(await faultsAfter(events.slice(0, cuts[Math.floor(randomFrom(name)() * cuts.length)]))).toEqual([]);
});

test.concurrent.each(NAMES)('[extended] %s goes on from every point', async (name) => {
  const events = read(name);
  const faults = [];

  for (const cut of cutsOf(events))
    faults.push(...(await faultsAfter(events.slice(0, cut))).map((fault) => `before event ${cut + 1}: ${fault}`));

  expect(faults).toEqual([]);
});

/** The events up to the first point at which `holds` for what has been done. */
function upTo(name, holds) {
  const events = read(name);
  return events.slice(
    0,
    cutsOf(events).find((cut) => holds(doneIn(events.slice(0, cut)))),
  );
}

test('a pod that was deleted is seen through before a pause that no worker has read', async () => {
  const events = upTo('roll-kafka', ({ memo }) => memo.progress?.blocker?.reason === 'PodRestarting');
  const operation = await leaveAndMove(events, {
    meanwhile: (store, id) => store.signal(id, 'pause', { by: 'on-call' }),
  });

  expect(await operation.rest(({ blocker }) => blocker.reason === 'Paused')).toMatchObject({
    actions: [{ verb: 'pause', unverified: false }],
  });
  expect(operation.cluster.calls).toEqual(['restartBroker', 'releaseLock']);
});

test('a canary that waits keeps its digest, and its approval counts although no worker has read it', async () => {
  const events = upTo('roll-kafka-approved', ({ memo }) => memo.progress?.blocker?.reason === 'Canary');
  const { memo } = doneIn(events);
  const meanwhile = (store, id) => store.signal(id, 'approve', { plan: memo.progress.planDigest });
  const operation = await leaveAndMove(events, { meanwhile });

  const { state, actions } = await operation.rest(({ planDigest }) => planDigest !== memo.progress.planDigest);

  expect([state, actions.at(-1).verb]).toEqual(['SUCCEEDED', `approve ${memo.progress.planDigest}`]);
});

test('a run that is newer than the key is refused, and writes nothing', async () => {
  const operation = await leaveAndMove(
    upTo('cleanup', ({ steps }) => steps.length === 2),
    { isInherited: false },
  );

  expect((await operation.rest()).failure.message).toContain('does not bear the signature');
  expect(operation.cluster.writes).toEqual([]);
});
