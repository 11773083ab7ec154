import { describe, expect, test } from '@jest/globals';
import { PodDisruptionBudget } from '../../src/clients/kube/apis/policy-v1.ts';
import { orderRestarts } from '../../src/kafka/order.ts';
import { isRecovering, misplacedLeaders, rejoinWait } from '../../src/kafka/rejoin.ts';
import { restartBlocker } from '../../src/kafka/restart.ts';
import { membersOf } from '../../src/kafka/statefulset.ts';
import { NOW_MS, POLICY, pod, snapshotOf, statefulSet } from './clusters.ts';

const healthy = [pod(0), pod(1), pod(2)];
const crashing = { ready: false, waiting: 'CrashLoopBackOff' };
const rolling = (partition) => ({ updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition } } });
const budget = (selector, disruptionsAllowed, observedGeneration = 1) =>
  PodDisruptionBudget.schema.parse({
    metadata: { name: 'b', generation: 1 },
    spec: { selector },
    status: { disruptionsAllowed, observedGeneration },
  });

describe('what a restart of kafka-1 waits for', () => {
  const old = { revision: 'old' };
  const four = { nodes: 4, spec: { replicas: 4 }, pods: [...healthy, pod(3)] };
  test.each([
    ['a healthy set', {}, undefined],
    ['outdated pods under OnDelete', { pods: [pod(0, old), pod(1, old), pod(2)] }, undefined],
    ["Kubernetes' own rollout", { spec: rolling(0), pods: [pod(0, old), pod(1), pod(2)] }, 'StatefulSetBusy'],
    [
      'a rollout that has reached its partition',
      { spec: rolling(2), pods: [pod(0, old), pod(1, old), pod(2)] },
      undefined,
    ],
    ['a change that Kubernetes has not seen', { status: { observedGeneration: 1 } }, 'StatefulSetBusy'],
    ['a scale-down', { spec: { replicas: 2 } }, 'StatefulSetBusy'],
    [
      'OrderedReady, with a lower ordinal unready',
      { spec: { podManagementPolicy: 'OrderedReady' }, pods: [pod(0, { ready: false }), pod(1), pod(2)] },
      'LowerOrdinalUnready',
    ],
    [
      'OrderedReady, with a higher ordinal unready',
      { spec: { podManagementPolicy: 'OrderedReady' }, pods: [pod(0), pod(1), pod(2, { ready: false })] },
      undefined,
    ],
    [
      'an exhausted budget',
      { budgets: [budget({ matchExpressions: [{ key: 'app', operator: 'Exists' }] }, 0)] },
      'DisruptionBudget',
    ],
    ['a budget whose status is stale', { budgets: [budget({}, 1, 0)] }, 'DisruptionBudget'],
    ['a budget with room', { budgets: [budget({}, 1)] }, undefined],
    ["others' budgets", { budgets: [budget({ matchLabels: { app: 'web' } }, 0), budget(null, 0)] }, undefined],
    [
      'itself failing to start, and outdated',
      { pods: [pod(0), pod(1, { ...crashing, ...old }), pod(2)], silent: [1] },
      undefined,
    ],
    [
      'the same, holding up a rollout',
      { spec: rolling(0), pods: [pod(0), pod(1, { ...crashing, ...old }), pod(2)], silent: [1] },
      undefined,
    ],
    [
      'the same, but only for a moment',
      { pods: [pod(0), pod(1, { ...crashing, ...old, sinceMs: 5000 }), pod(2)], silent: [1] },
      'NodeSilent',
    ],
    [
      'itself failing to start on the present template',
      { pods: [pod(0), pod(1, crashing), pod(2)], silent: [1] },
      'Casualty',
    ],
    [
      'itself outdated and merely silent',
      { pods: [pod(0), pod(1, { ready: false, ...old }), pod(2)], silent: [1] },
      'NodeSilent',
    ],
    [
      'itself between two crashes, and outdated',
      { pods: [pod(0), pod(1, { ...old, ready: false, state: { terminated: { exitCode: 1 } } }), pod(2)], silent: [1] },
      undefined,
    ],
    [
      'itself silent, and named as unresponsive',
      { silent: [1], policy: { replaceUnresponsive: ['kafka-1'] } },
      undefined,
    ],
    [
      'the same, but it only turns us away',
      { silent: [1], problem: 'denied', policy: { replaceUnresponsive: ['kafka-1'] } },
      'NodeSilent',
    ],
    [
      'the same, but it still serves and is needed',
      { silent: [1], partition: { isr: [0, 1] }, policy: { replaceUnresponsive: ['kafka-1'] } },
      'InSyncReplicas',
    ],
    [
      'the same, but it is gone for the others too',
      { silent: [1], lagMs: { 1: 9000 }, partition: { isr: [0] }, policy: { replaceUnresponsive: ['kafka-1'] } },
      undefined,
    ],
    [
      'named as unresponsive, but ready and only out of reach',
      { silent: [1], problem: 'no-route', policy: { replaceUnresponsive: ['kafka-1'] } },
      'NodeSilent',
    ],
    [
      'the same, and unready too',
      { silent: [1], down: [1], problem: 'no-route', policy: { replaceUnresponsive: ['kafka-1'] } },
      undefined,
    ],
    ['an exhausted budget that is ignored', { budgets: [budget({}, 0)], policy: { ignorePdb: true } }, undefined],
    ['a stranger to its partitions that is down on the present template', { ...four, down: [3] }, 'Casualty'],
    ['the same, but skipped', { ...four, down: [3], policy: { skip: ['kafka-3'] } }, undefined],
    ['the same, but on the old template', { ...four, down: [3], pods: [...healthy, pod(3, old)] }, undefined],
    ['a spare replica that lags', { ...four, partition: { replicas: [0, 1, 2, 3] } }, undefined],
    [
      'the same, having got the change that is to spread',
      { ...four, partition: { replicas: [0, 1, 2, 3] }, pods: [pod(0), pod(1, old), pod(2), pod(3)] },
      'Casualty',
    ],
  ])('%s', (_, { spec, status, pods = healthy, budgets = [], policy, ...cluster }, reason) => {
    const members = membersOf(statefulSet(spec, status), pods, {});
    const situation = { members, snapshot: snapshotOf(cluster), budgets, nowMs: NOW_MS };
    expect(restartBlocker([members[1]], situation, { ...POLICY, ...policy })?.reason).toBe(reason);
  });
});

test("members follow the set's first ordinal, and leave out pods that only match its selector", () => {
  const members = membersOf(
    statefulSet({ replicas: 2, ordinals: { start: 5 } }),
    [pod(5), pod(6, { metadata: { ownerReferences: [] } })],
    {},
  );
  expect(members.map(({ name, pod }) => [name, pod !== undefined])).toEqual([
    ['kafka-5', true],
    ['kafka-6', false],
  ]);
});

test('the order is: broken, already replaced, controllers with the active one last, brokers', () => {
  const pods = [
    pod(0),
    pod(1),
    pod(2),
    pod(3, { metadata: { uid: 'another' } }),
    pod(4, { ...crashing, revision: 'old' }),
  ];
  const planned = pods.map(({ metadata: { name } }, ordinal) => ({ name, uid: `uid-${ordinal}` }));
  const snapshot = snapshotOf({ nodes: 5, voters: [1, 2, 3], leader: 1, silent: [4] });

  const ordered = orderRestarts(
    planned,
    { members: membersOf(statefulSet({ replicas: 5 }), pods, {}), snapshot, nowMs: NOW_MS },
    POLICY,
  );

  expect(ordered.map(({ name }) => name)).toEqual(['kafka-4', 'kafka-3', 'kafka-2', 'kafka-1', 'kafka-0']);
});

test.each([
  ['in every ISR and caught up', {}, undefined],
  [
    'listed in sync by its peers, but not by itself',
    { views: { 0: { isr: [1, 2] } } },
    'kafka-0 is not yet in sync for orders',
  ],
  [
    "credited only with the old process's last fetch",
    { lagMs: { 0: 1500 } },
    'kafka-0 has not yet caught up with the controller quorum',
  ],
  ['without a quorum leader', { leader: null }, 'no leader of the controller quorum answers'],
  ['silent', { silent: [0] }, 'kafka-0 is silent (it does not answer)'],
])('a replacement that is %s', (_, cluster, wait) => {
  expect(rejoinWait(snapshotOf(cluster), 'kafka-0', NOW_MS - 1000)?.message).toBe(wait);
});

test.each([
  ['led by another', { partition: { leader: 1 } }, [], [1, 1]],
  ['led by its preferred replica', {}, [], [0, 0]],
  ['whose preferred replica restarts later', { partition: { leader: 1 } }, [0], [0, 0]],
  ['whose preferred replica is silent', { partition: { leader: 1 }, silent: [0] }, [], [1, 0]],
  ['whose preferred replica is down', { partition: { leader: 1 }, silent: [0], down: [0] }, [], [0, 0]],
  ['whose preferred replica is catching up', { partition: { leader: 1, isr: [1, 2] } }, [], [1, 0]],
])('a partition %s: misplaced and electable', (_, cluster, later, counts) => {
  const { all, electable } = misplacedLeaders(snapshotOf(cluster), 'kafka-1', later);
  expect([all.length, electable.length]).toEqual(counts);
});

test.each([
  ['follows the quorum and is not registered yet', { fenced: [0] }, {}, true],
  ['is registered, and so past recovery', {}, {}, false],
  ['no longer follows the quorum', { fenced: [0], lagMs: { 0: 20_000 } }, {}, false],
  ['has crashed', { fenced: [0] }, crashing, false],
  ['has never crashed, with no leader to tell', { fenced: [0], leader: null }, {}, true],
  ['has crashed before, with no leader to tell', { fenced: [0], leader: null }, { restartCount: 1 }, false],
])('a silent broker that %s: recovering its logs?', (_, cluster, state, expected) => {
  expect(isRecovering(snapshotOf({ ...cluster, silent: [0] }), pod(0, state), { nodeId: 0 })).toBe(expected);
});
