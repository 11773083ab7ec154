import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { PodDisruptionBudget } from '../../src/clients/kube/apis/policy-v1.ts';
import { budgetObstacle } from '../../src/kafka/budgets.ts';
import {
  allowanceFor,
  asDeclared,
  budgetSelector,
  evictionBlocker,
  evictionPolicyOf,
  judgeEvictions,
} from '../../src/kafka/declared/budget.ts';
import { NOW_MS, pod, snapshotOf } from './clusters.ts';

const labels = { 'pawl.dev/cluster': 'shop' };
const crashing = { ready: false, waiting: 'CrashLoopBackOff', restartCount: 4 };

const membersOf = (options = {}) =>
  [0, 1, 2].map((id) => {
    const { volume = { persistentVolumeClaim: { claimName: 'data' } }, ...more } = options[id] ?? {};
    const each = pod(id, { ...more, metadata: { labels } });
    each.spec.volumes = [{ name: 'data', ...volume }];
    each.spec.containers[0].volumeMounts = [{ name: 'data', mountPath: '/data' }];
    return { name: each.metadata.name, pod: each, owner: {}, oldRevision: false, changes: [] };
  });
const sole = { partition: { replicas: [0], isr: [0] }, minIsr: 1 };

test.each([
  ['all is well', {}, {}, {}, 'safe'],
  ['another is ready, and not yet in sync', { partition: { isr: [0, 2] } }, {}, {}, 'InSyncReplicas'],
  ['another is frozen', { silent: [1] }, {}, {}, 'ControllerQuorum'],
  ['it is frozen itself', { silent: [0] }, {}, {}, 'NodeSilent'],
  ['it is starting', { silent: [0] }, { 0: { ready: false } }, {}, 'NodeDown'],
  ['it keeps crashing', { silent: [0], lagMs: { 0: 9000 } }, { 0: crashing }, {}, 'safe'],
  ['it has a topic of one replica', sole, {}, {}, 'InSyncReplicas'],
  ['the documents let that topic be unavailable', sole, {}, { allowUnavailable: ['orders'] }, 'safe'],
  [
    'that topic would go with the pod',
    sole,
    { 0: { volume: { emptyDir: {} } } },
    { allowUnavailable: ['orders'] },
    'OnlyCopy',
  ],
  ['the documents ask for a spare replica', {}, {}, { isrMargin: 1 }, 'InSyncReplicas'],
  ['the documents call it unresponsive', { silent: [0] }, {}, { replaceUnresponsive: ['kafka-0'] }, 'NodeSilent'],
])('evicting kafka-0 when %s', (_, cluster, pods, declared, expected) => {
  const situation = { members: membersOf(pods), snapshot: snapshotOf(cluster), budgets: [], nowMs: NOW_MS };
  expect(evictionBlocker(situation.members[0], situation, evictionPolicyOf(declared))?.reason ?? 'safe').toBe(expected);
});

test.each([
  ['Running', ['kafka-0'], ['kafka-1', 'kafka-2']],
  ['Pending', ['kafka-1', 'kafka-2'], []],
])('beside a failing pod that is %s, every other is either evictable or named as refused', (phase, ...expected) => {
  const members = membersOf({ 0: crashing });
  members[0].pod.status.phase = phase;
  const snapshot = snapshotOf({ nodes: 6, voters: [3, 4, 5], leader: 3, minIsr: 1, silent: [0], lagMs: { 0: 9000 } });
  const { evictable, refused } = judgeEvictions(
    { members, snapshot, budgets: [], nowMs: NOW_MS },
    evictionPolicyOf({}),
  );
  expect([evictable, refused].map((each) => each.map(({ name }) => name))).toEqual(expected);
});

/** What the API server's eviction handler does with one budget. */
function isEvicted(victim, covered, { minAvailable, allowsUnready }) {
  const healthy = covered.filter(({ ready }) => ready).length;
  if (!victim.ready && (allowsUnready || (healthy >= minAvailable && minAvailable > 0))) return true;
  return healthy > minAvailable;
}

test('whatever the pods, Kubernetes evicts only one that is safe, and then no other that serves', async () => {
  const states = fc.array(fc.record({ ready: fc.boolean(), isSafe: fc.boolean(), isLabelled: fc.boolean() }), {
    minLength: 1,
    maxLength: 7,
  });
  const property = fc.property(states, fc.nat(2), (given, missing) => {
    const all = given.map((state, id) => ({ ...state, name: `kafka-${id}` }));
    const pods = all.map(({ ready, isLabelled }, id) =>
      pod(id, { ready, metadata: { labels: isLabelled ? { 'pawl.dev/unevictable': 'true' } : {} } }),
    );
    const safe = all.filter(({ isSafe }) => isSafe);
    const allowance = allowanceFor(
      pods,
      safe.map(({ name }) => name),
      all.length + missing,
    );
    const isApart = ({ name, isLabelled }) => allowance.unevictable?.includes(name) ?? isLabelled;
    const evictedAmong = (present) => {
      const { true: apart = [], false: main = [] } = Object.groupBy(present, isApart);
      const second = { minAvailable: all.filter(isApart).length };
      return present.filter((each) =>
        isApart(each) ? isEvicted(each, apart, second) : isEvicted(each, main, allowance),
      );
    };

    const first = evictedAmong(all);
    expect(first.filter(({ isSafe }) => !isSafe)).toEqual([]);
    expect(first.length > 0).toBe(safe.length > 0);
    for (const victim of first)
      expect(evictedAmong(all.filter((each) => each !== victim)).filter(({ ready }) => ready)).toEqual([]);
  });
  await fc.assert(property, { seed: 16, numRuns: 2000 });
});

test("a restart is judged by the budget that the documents declare, and by other people's as they are", () => {
  const budget = (name, metadata, selector) =>
    PodDisruptionBudget.schema.parse({
      metadata: { name, generation: 1, ...metadata },
      spec: { selector, minAvailable: 3 },
      status: { observedGeneration: 1, expectedPods: 3, desiredHealthy: 3, disruptionsAllowed: 0 },
    });
  const own = (count) =>
    budget('own', { labels, annotations: { 'pawl.dev/max-unavailable': count } }, budgetSelector('shop'));
  const second = budget('second', { labels }, budgetSelector('shop', 'Exists'));
  const theirs = budget('theirs', {}, { matchLabels: labels });
  const obstacle = (budgets, members = membersOf()) =>
    budgetObstacle([members[0].pod], asDeclared('shop', budgets, members))?.object;

  expect(obstacle([own('1'), second])).toBeUndefined();
  expect(obstacle([own('0')])).toBe('poddisruptionbudget/own');
  expect(obstacle([own('1')], membersOf({ 1: { ready: false } }))).toBe('poddisruptionbudget/own');
  expect(obstacle([own('1'), theirs])).toBe('poddisruptionbudget/theirs');
});
