// Every hold at every step of every kind. The workflows, Temporal and the steps' own checks are real.
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { KINDS } from '../../src/operations/kinds.ts';
import { outcomeOf, SCENARIOS, start } from './operations.ts';
import { isOwnStep } from './stand-ins.ts';
import { startTemporal } from './temporal.ts';

let [temporal, pawl] = [];
beforeAll(async () => {
  temporal = await startTemporal();
  await temporal.startWorker((pawl = temporal.withKey()));
});
afterAll(() => temporal?.stop());

/** Calls `act` once for each step, at the given moment. A step that runs again after its hold is then left alone. */
function atEveryStep({ cluster }, moment, act) {
  const struck = new Set();
  cluster[moment] = async (name) => {
    const point = `${name} ${cluster.writes.length}`;
    if (!isOwnStep(name) || struck.has(point)) return;
    struck.add(point);
    await act(name);
  };
}

test('every kind has a scenario', () => {
  expect(new Set(Object.values(SCENARIOS).map(({ kind }) => kind))).toEqual(new Set(KINDS.map(({ name }) => name)));
});

// A rollback is the longest way through, and the interleavings take it too.
const cases = Object.entries(SCENARIOS).map(([name, scenario]) => [
  scenario.cluster?.failAt ? `[extended] ${name}` : name,
  scenario,
]);

describe.each(cases)('%s', (_, scenario) => {
  let plain;
  const undisturbed = () =>
    (plain ??= start(pawl, scenario).then(async (operation) => outcomeOf(operation, await operation.finish())));
  const run = async (options, onHold) => {
    const operation = await start(pawl, scenario, options);
    const outcome = outcomeOf(operation, await operation.finish((seen) => onHold?.(operation, seen)));
    expect(outcome).toEqual({ ...(await undisturbed()), violations: [] });
    return operation;
  };

  test.concurrent('is paused at each step, and writes nothing until it is resumed', async () => {
    const prepare = (operation) => {
      const { cluster } = operation;
      cluster.onWrite = (name) => cluster.isPaused && cluster.violations.push(`${name} ran during a pause`);
      atEveryStep(operation, 'before', async () => {
        await operation.signal('pause');
        cluster.isPaused = true;
      });
    };

    const { holds, cluster } = await run({ prepare }, ({ cluster }) => (cluster.isPaused = false));

    expect(holds.filter((reason) => reason === 'Paused').length).toBeGreaterThanOrEqual(cluster.writes.length - 1);
  });

  test.concurrent('finds its window closed at each step, and disrupts only to finish what it must', async () => {
    const outside = [];
    const prepare = (operation) => {
      const { cluster } = operation;
      cluster.onWrite = (name, disruptive) => disruptive && !cluster.isWindowOpen && outside.push(name);
      atEveryStep(operation, 'before', () => (cluster.isWindowOpen = false));
    };

    const { holds, cluster } = await run({ prepare });

    expect(holds).toContain('WindowClosed');
    // An operator that has lost its CSV, or that has failed, cannot be left until the next window.
    const mustFinish = cluster.failAt
      ? cluster.writes.slice(cluster.writes.indexOf('approveInstallPlan') + 1)
      : cluster.strategy
        ? ['approveInstallPlan']
        : [];
    expect(outside.filter((name) => !mustFinish.includes(name))).toEqual([]);
  });

  test.concurrent('loses its lock at each step, and takes it again before it writes', async () => {
    const prepare = (operation) => atEveryStep(operation, 'before', () => (operation.cluster.lock &&= 'theirs'));

    const { cluster } = await run({ prepare });

    expect(cluster.calls.filter((name) => name === 'acquireLock').length).toBeGreaterThan(cluster.writes.length / 2);
  });

  test.concurrent('has its plan changed in a pause after each step, and goes on only with what is approved', async () => {
    // These work towards what they find, a renewal only in its restarts. The others keep their plan from the first write on.
    const follows = ['RollKafka', 'ApplyKafka', 'RenewKafka', 'RebalanceKafka'].includes(scenario.kind);
    const followsAt = (name) => follows && (scenario.kind !== 'RenewKafka' || name === 'restartBroker');
    let approved;
    const prepare = (operation) => {
      const { cluster } = operation;
      cluster.onWrite = (name) => {
        if (cluster.isPaused) cluster.violations.push(`${name} ran during a pause`);
        if (approved !== cluster.revision && (followsAt(name) || cluster.writes.length === 0))
          cluster.violations.push(`${name} was not approved`);
      };
      atEveryStep(operation, 'after', () => operation.signal('pause').then(() => (cluster.isPaused = true)));
    };

    const { holds, cluster } = await run(
      { prepare, requireApproval: true },
      ({ cluster }, { state, plan, blocker }) => {
        cluster.isPaused = false;
        if (state === 'PAUSED') cluster.revision++;
        else approved = cluster.revision;
        if (state !== 'PAUSED' && cluster.writes.length > 0 && !follows && !blocker.message.includes('every client'))
          cluster.violations.push(`asked again with ${plan.kind.case}`);
      },
    );

    expect(holds.filter((reason) => reason !== 'Paused').length).toBeGreaterThanOrEqual(
      follows ? cluster.pods.length : 1,
    );
  });

  test.concurrent('is cancelled at each write, and does nothing more', async () => {
    const { writes } = await undisturbed();
    const cancelAt = async (count) => {
      const prepare = (operation) => {
        operation.cluster.before = async (name) =>
          isOwnStep(name) && operation.cluster.writes.length >= count && operation.signal('cancel');
      };
      const operation = await start(pawl, scenario, { prepare });
      const { state, failure } = await operation.finish();
      const { status } = await pawl.client.workflow.getHandle(operation.id).describe();
      const isUndoing = failure.nextStep.startsWith('The rollback did not finish either: the operation was cancelled');

      expect([state, status.name]).toEqual(isUndoing ? ['FAILED', 'FAILED'] : ['CANCELLED', 'CANCELLED']);
      expect(operation.cluster).toMatchObject({ writes: writes.slice(0, count), violations: [] });
    };
    const size = scenario.fields.maxParallel ?? 1;

    await Promise.all([...writes.keys()].filter((count) => count % size === 0).map(cancelAt));
  });
});
